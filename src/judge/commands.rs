//! The finding on a step as a whole command.

use super::{Finding, Judge, Subject};
use crate::effects::{Started, Word};
use crate::path::{Canonical, Last};
use crate::policy::{self, Actor, Verdict};
use crate::preflight::Step;
use std::ffi::OsStr;
use std::path::Path;

impl Judge<'_> {
    pub(super) fn command_finding(self, step: &Step) -> Option<Finding> {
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
        let spellings: &[&[_]] = if plain == words { &[&words] } else { &[&words, &plain] };
        let ruling = self.0.rule_on_command(spellings, step.is_installed)?;
        if ruling.is_built_in() && self.configures_elsewhere(step) {
            return None;
        }
        let actor = Actor::with_effects(&words[0].to_string_lossy(), effects);
        Some(Finding::new(actor, Subject::Command { words: words.iter().map(Into::into).collect(), reach }, ruling))
    }

    /// Whether a built-in rule objects to a name that leads to the project's own script, as in tests.
    pub(super) fn names_a_stub(self, finding: &Finding) -> bool {
        let found = || crate::context::programs_on_path(&finding.actor.name).next();
        finding.ruling.is_built_in()
            && finding.verdict() != Verdict::Allow
            && found().is_some_and(|program| !self.0.is_installed(&program))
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
}
