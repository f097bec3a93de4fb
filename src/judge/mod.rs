//! The one judge. Preflight, the gate, the fence's denials and `check` all get their findings here.

mod finding;
mod uses;

use crate::effects::{Access, Effects, Manner, Started, Trait, Use, Word};
use crate::invocation::Invocation;
use crate::path::{Canonical, Last, PathValue};
use crate::policy::{self, Actor, Layer, Policy, Query, Ruling, Verdict};
use crate::preflight::{Context, Deferred, Projection, Step};
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use uses::is_real_access;

pub use finding::{Finding, Subject, worst};
pub use uses::{removes_everything, targets};

pub const SHELL: &str = "the shell";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// Before the text runs.
    Preflight,
    /// As the command is exec'd.
    Gate,
}

#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub steps: Vec<Step>,
    pub deferred: Vec<Deferred>,
}

#[derive(Clone, Copy)]
pub struct Judge<'a>(pub &'a Policy);

impl Actor {
    pub fn with_effects(name: &str, effects: &Effects) -> Self {
        Self {
            name: name.to_owned(),
            is_shell: effects.has(Trait::Shell),
            is_reader: effects.has(Trait::Reader),
            is_searcher: effects.has(Trait::Searcher),
            replaces: effects.has(Trait::Replaces),
            ..Self::default()
        }
    }

    pub fn shell() -> Self {
        Self { name: SHELL.into(), is_shell: true, is_reader: true, ..Self::default() }
    }
}

impl Judge<'_> {
    fn with_context<T>(self, project: impl FnOnce(&Context) -> T) -> T {
        let is_installed = |program: &Canonical| self.0.is_installed(program);
        project(&Context { table: &self.0.table, home: &self.0.places().home_as_typed, is_installed: &is_installed })
    }

    /// Judges what a shell text is sure to do.
    pub fn text(self, text: &[u8], folder: Option<&Canonical>, how: &Invocation) -> Report {
        let logical = folder.map(crate::context::logical_folder).unwrap_or_default();
        self.projection(
            self.with_context(|context| context.project_text(text, folder, &logical, how)),
            Moment::Preflight,
        )
    }

    /// Judges a command with its real arguments. `name` is the table's name for the program, if it is installed.
    pub fn command(self, name: Option<&str>, arguments: &[OsString], folder: &Canonical) -> Report {
        let words: Vec<_> = arguments.iter().cloned().map(Word::Known).collect();
        // The gate will not see what runs outside the fence, so its shell text is read now.
        let leaves = name.is_some_and(|name| policy::reach(&[OsStr::new(name)]).is_some());
        self.projection(
            self.with_context(|context| context.project_command(name, &words, folder, leaves)),
            Moment::Gate,
        )
    }

    fn projection(self, Projection { steps, mut deferred }: Projection, moment: Moment) -> Report {
        let mut findings = Vec::new();
        for step in &steps {
            let first = findings.len();
            // Whether a wrapped program is the installed one is known only when it is exec'd in its turn.
            let is_premature =
                |finding: &Finding| moment == Moment::Gate && step.wrapper.is_some() && finding.ruling.is_built_in();
            findings.extend(self.command_finding(step).filter(|finding| !is_premature(finding)));
            self.path_findings(step, moment, &mut findings, &mut deferred);
            findings[first..].iter_mut().for_each(|finding| finding.line = Some(step.line));
        }
        deferred.sort_by_key(|deferred| deferred.line);
        Report { findings, steps, deferred }
    }

    fn command_finding(self, step: &Step) -> Option<Finding> {
        let mut words: Vec<_> = step.words.iter().map(Word::value).collect::<Option<_>>()?;
        words[0] = Path::new(*words.first()?).file_name()?;
        let effects = &step.effects;
        // Without the options of `git -C dir push` or `sudo -E apt-get`, and with git's keys in one case.
        let own_start = effects
            .started
            .iter()
            .find_map(|started| if let Started::Command(range) = started { Some(range.start) } else { None });
        let head: Vec<_> = if effects.entry.is_empty() {
            words[..1].to_vec()
        } else {
            effects.entry.split(' ').map(OsStr::new).collect()
        };
        let rest = words.get(own_start.unwrap_or(effects.own_arguments)..).unwrap_or_default();
        let lowered: Vec<_> =
            rest.iter().filter(|_| effects.entry == "git config").map(|word| word.to_ascii_lowercase()).collect();
        let plain: Vec<_> = head
            .into_iter()
            .chain(if lowered.is_empty() { rest.to_vec() } else { lowered.iter().map(|word| &**word).collect() })
            .collect();
        let reach = policy::reach(&words).filter(|_| step.is_installed);
        let ruling = self.0.rule_on_command(&[&words, &plain], step.is_installed)?;
        if ruling.is_built_in() && self.configures_elsewhere(step) {
            return None;
        }
        let actor = Actor::with_effects(&words[0].to_string_lossy(), effects);
        Some(Finding::new(actor, Subject::Command { words: words.iter().map(Into::into).collect(), reach }, ruling))
    }

    /// Whether it is `git config` on a scratch repository, or on the user's own file, which path rules guard.
    fn configures_elsewhere(self, step: &Step) -> bool {
        let effects = &step.effects;
        if effects.entry != "git config" || effects.has_option("--git-dir -f --file") {
            return false;
        }
        let folder = step
            .folder
            .as_ref()
            .zip(effects.within.as_ref())
            .map(|(folder, within)| folder.resolve(within, Last::Follow));
        let git_folder =
            folder.and_then(|folder| folder.ancestors().map(|top| top.entry(".git")).find(Canonical::exists));
        // After other steps, only the gate can tell which repository it is.
        effects.has_option("--global --system")
            || !step.earlier.is_empty()
            || git_folder.is_some_and(|git| git.is_folder() && self.0.is_scratch(&git))
    }

    fn path_findings(self, step: &Step, moment: Moment, findings: &mut Vec<Finding>, deferred: &mut Vec<Deferred>) {
        let name = step
            .words
            .first()
            .and_then(Word::value)
            .and_then(|program| Path::new(program).file_name().or(Some(program)));
        let actor = name.map_or_else(Actor::shell, |name| Actor::with_effects(&name.to_string_lossy(), &step.effects));
        let mut emptied: HashMap<Canonical, HashSet<OsString>> = HashMap::new();
        for used in &step.effects.uses {
            let Some(base) =
                step.folder.clone().or_else(|| used.within.join(&used.path).is_absolute().then(Canonical::root))
            else {
                continue;
            };
            for path in targets(used, &base) {
                if step.earlier.may_redirect(&path, &base) {
                    deferred.push(Deferred {
                        line: step.line,
                        text: path.to_string(),
                        why: "an earlier step may relink it",
                    });
                    continue;
                }
                let is_whole_tree =
                    used.recursive && (used.access != Access::Delete || removes_everything(&step.effects, used));
                let query = Query {
                    manner: used.manner,
                    is_whole_tree,
                    folder: Some(&base),
                    ..Query::new(used.access, &path, &actor)
                };
                if is_whole_tree && used.access == Access::Delete && used.manner == Manner::Plain {
                    emptied
                        .entry(path.canonical().parent().unwrap_or_else(Canonical::root))
                        .or_default()
                        .insert(path.canonical().name().into());
                }
                let mut finding = self.access(&query);
                finding.set_recursive(used.recursive);
                // `grep -r word *` names a link only by chance. The fence has the search pass over it.
                let is_crossed_link = || {
                    actor.is_searcher
                        && used.recursive
                        && step.effects.uses.len() > 2
                        && self.0.settings.wants_fence()
                        && path.goes_through_link()
                        && !self.0.workspace().contains(path.canonical())
                        && self.0.workspace().contains(&base.resolve(&used.path, Last::Keep))
                };
                let is_idle_look = || {
                    step.is_probe
                        && used.access == Access::Read
                        && finding.ruling.layer == Layer::Fallback
                        && !path.canonical().exists()
                };
                if finding.verdict() != Verdict::Allow
                    && (is_idle_look() || is_crossed_link() || !is_real_access(&query, &finding.ruling, moment))
                {
                    continue;
                }
                self.veil(&mut finding, used, &base, findings);
                findings.push(finding);
                findings.extend(self.guarded_inside(&query));
            }
        }
        findings.extend(emptied.into_iter().filter_map(|(folder, names)| self.wipe(&folder, &names, &actor)));
    }

    /// Judges one access.
    pub fn access(self, query: &Query) -> Finding {
        let mut ruling = self.0.rule_on_path(query);
        let path = query.path.canonical();
        if ruling.layer == Layer::Fallback
            && query.manner == Manner::MakeFolder
            && self.0.leads_to_writable(path, query.actor)
        {
            ruling =
                Arc::new(Ruling::built_in(Verdict::Allow, Layer::BuiltIn, "a folder above one that may be written"));
        }
        let Query { access, manner, is_whole_tree, .. } = *query;
        let subject = Subject::Path {
            access,
            path: query.path.clone(),
            manner,
            recursive: is_whole_tree,
            is_whole_tree,
            veil: None,
        };
        Finding::new(query.actor.clone(), subject, ruling)
    }

    /// What a stricter rule guards inside a folder that is deleted, moved or given new modes.
    pub fn guarded_inside(self, query: &Query) -> Vec<Finding> {
        if !query.is_whole_tree
            || query.access == Access::Read && query.manner != Manner::MoveAway
            || query.manner == Manner::Plain && query.access == Access::Write
        {
            return Vec::new();
        }
        let inside = self.0.guarded_below(query.path.canonical(), query.access).filter(|inner| inner.exists());
        let findings = inside.map(|inner| self.access(&Query { path: &inner.clone().into(), ..*query }));
        findings.filter(|finding| finding.verdict() != Verdict::Allow).collect()
    }

    /// `rm -rf ~/*` names everything in the home, which is to wipe it.
    fn wipe(self, folder: &Canonical, names: &HashSet<OsString>, actor: &Actor) -> Option<Finding> {
        if !self.0.places().holds_home(folder) {
            return None;
        }
        let entries = || std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let is_all = names.len() > 1
            && entries().filter(|name| !name.as_bytes().starts_with(b".")).all(|name| names.contains(&name))
            && folder.exists();
        let path = folder.clone().into();
        (is_all || names.contains(OsStr::new("*")))
            .then(|| self.access(&Query { is_whole_tree: true, ..Query::new(Access::Delete, &path, actor) }))
    }

    /// A glob reads the folder it looks in. If that is private, so are the names it matched.
    fn veil(self, finding: &mut Finding, used: &Use, base: &Canonical, findings: &mut Vec<Finding>) {
        let Some(glob) = &used.glob else { return };
        let is_fixed = |part: &&Path| !part.as_os_str().as_bytes().iter().any(|byte| b"*?[".contains(byte));
        let listed = Path::new(glob)
            .ancestors()
            .find(is_fixed)
            .filter(|part| !part.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let listing =
            self.access(&Query::new(Access::Read, &PathValue::new(listed, base, Last::Follow), &Actor::shell()));
        if listing.verdict() != Verdict::Allow {
            finding.set_veil(PathValue::new(glob, base, Last::Keep));
            findings.push(listing);
        }
    }
}
