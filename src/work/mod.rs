//! What a command would take that git could not bring back, judged from the files as they are at that moment.

mod clean;
mod commits;
mod discard;
mod git;
mod history;
mod ignored;
mod push;
mod removal;
mod revision;
mod status;

use crate::effects::{Effects, Trait};
use crate::fence::Strength;
use crate::judge::{Finding, Subject};
use crate::path::Canonical;
use crate::policy::{Actor, Layer, Policy, Ruling, Verdict};
use crate::preflight::Step;
use crate::text::{counted, first_few, quoted};
use std::cell::Cell;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use removal::Snapshots;
pub use revision::{REVISION_PRINTERS, prints_revision};

const MOST_FILES_KEPT: usize = 200_000;
const CLOCK_TICK: Duration = Duration::from_millis(10);
const SCRATCH_AGE: Duration = Duration::from_secs(60);

/// What is about to go.
#[derive(Default)]
pub struct Stake {
    /// Each needs a person's yes.
    pub losses: Vec<String>,
    /// Files, links and folders to keep, each folder before its content.
    pub paths: Vec<Canonical>,
    /// The files may live on, under another name or with other content, so a link to them would keep nothing.
    pub needs_copies: bool,
    /// How to bring back commits.
    pub notes: Vec<String>,
    bytes: u64,
}

pub struct Assessor<'a> {
    policy: &'a Policy,
    strength: Strength,
    /// Set in a non-interactive run. What it has just made is its own scratch.
    run: Option<&'a RunStart>,
    /// git was needed and could not be run.
    is_blind: Cell<bool>,
}

pub struct RunStart {
    pub time: SystemTime,
    /// What the text writes that was not there. File times are too coarse to place the first milliseconds' files.
    pub new_files: Vec<Canonical>,
}

impl Stake {
    fn lose(&mut self, verb: &str, files: &[Canonical], noun: &str, shown_from: &Canonical) {
        let name = |file: &Canonical| quoted(file.as_path().strip_prefix(shown_from).unwrap_or(file.as_path()));
        if !files.is_empty() {
            self.losses.push(format!(
                "{verb} {}: {}",
                counted(files.len(), noun),
                first_few(files.iter().map(name), 5)
            ));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.notes.is_empty()
    }

    /// The questions to ask. What is too large for the store becomes one, and is not kept.
    pub fn findings(&mut self, program: &str, room: impl FnOnce() -> u64) -> Vec<Finding> {
        if self.bytes > 0 && self.bytes > room() || self.paths.len() > MOST_FILES_KEPT {
            let first = self.paths.first().map(quoted).unwrap_or_default();
            self.losses.push(format!("deletes {} MiB or more, too much to keep for undo: {first}", self.bytes >> 20));
            self.paths.clear();
        }
        let finding = |loss| {
            let ruling = Arc::new(Ruling::built_in(Verdict::Ask, Layer::BuiltIn, "unsaved work"));
            Finding::new(Actor { name: program.into(), ..Actor::default() }, Subject::Loss(loss), ruling)
        };
        self.losses.drain(..).map(finding).collect()
    }
}

impl<'a> Assessor<'a> {
    pub fn new(policy: &'a Policy, strength: Strength, run: Option<&'a RunStart>) -> Self {
        Self { policy, strength, run, is_blind: Cell::new(false) }
    }

    /// `environment` is the command's own. `is_sweep` says whether `find` or `xargs` chose its files.
    pub fn step(&self, step: &Step, environment: &[OsString], is_sweep: &dyn Fn() -> bool, stake: &mut Stake) {
        match &step.folder {
            Some(folder) if step.effects.entry.starts_with("git ") => {
                self.git_command(step, folder, environment, stake)
            }
            Some(folder) => self.removals(&step.effects, folder, is_sweep, stake),
            None => {}
        }
        if self.is_blind.take() {
            stake.losses.push("may discard work: the guard could not run git to find out".into());
        }
    }

    fn git_command(&self, step: &Step, folder: &Canonical, environment: &[OsString], stake: &mut Stake) {
        let Effects { entry, is_incomplete: false, .. } = &step.effects else { return };
        let git = || git::Git::for_command(self, &step.effects, folder, environment);
        match &entry["git ".len()..] {
            "stash drop" | "stash clear" | "branch" | "update-ref" | "reflog" | "push" => {
                history::assess(&step.effects, &git, stake)
            }
            _ => discard::assess(&step.effects, folder, &git, stake),
        };
    }

    /// The arguments that a git alias stands for. Aliases for shell commands reach the gate by themselves.
    pub fn expand_alias(&self, step: &Step, environment: &[OsString]) -> Option<Vec<OsString>> {
        let name =
            step.effects.entry.strip_prefix("git ").filter(|name| !name.contains(' ') && !git::is_built_in(name))?;
        let git = git::Git::for_command(self, &step.effects, step.folder.as_ref()?, environment)?;
        let expansion = shlex::split(
            &git.line(["config", "--get", &format!("alias.{name}")]).filter(|text| !text.starts_with('!'))?,
        )?;
        let mut words: Vec<OsString> =
            step.words.iter().map(|word| word.value().map(Into::into)).collect::<Option<_>>()?;
        let at = step.effects.own_arguments - 1;
        words.splice(at..=at, expansion.into_iter().map(Into::into));
        Some(words)
    }

    fn is_own_scratch(&self, path: &Canonical, file: &std::fs::Metadata) -> bool {
        let Some(run) = self.run else { return false };
        let start = if run.new_files.contains(path) { run.time - CLOCK_TICK } else { run.time };
        let is_fresh = |time: SystemTime| time >= start && time.elapsed().is_ok_and(|age| age < SCRATCH_AGE);
        file.created().is_ok_and(is_fresh) && file.modified().is_ok_and(is_fresh)
    }
}

/// Whether a program's removals are all named in its arguments, so that nothing need be reported as it runs.
pub fn names_its_removals(effects: &Effects) -> bool {
    ![Trait::Removes, Trait::Reverts, Trait::Interpreter].iter().any(|&kind| effects.has(kind))
        && !effects.entry.is_empty()
}
