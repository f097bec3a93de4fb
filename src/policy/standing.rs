//! What follows from the rules about places and programs, for the fence and the guard.

use super::{
    Actor, CACHES, Condition, Layer, PathRule, Pattern, Policy, Profile, Query, TEMP_FOLDERS, Verdict, profile,
};
use crate::effects::Access;
use crate::path::Canonical;
use bstr::ByteSlice;

impl Policy {
    /// Those of these programs in a folder that no rule or entry of the user's could concern.
    pub fn unconditional_programs<'a>(&self, folder: &Canonical, names: &[&'a str]) -> Vec<&'a str> {
        let paths: Vec<_> = names.iter().flat_map(|name| [folder.as_bytes(), b"/", name.as_bytes()]).collect();
        let (paths, usual_link) = (paths.concat(), Canonical::from_kernel("/bin"));
        let concerns = |pattern: &Pattern| {
            [folder, &usual_link].iter().any(|folder| folder.is_within(&pattern.root) || pattern.root.is_within(folder))
                && pattern.glob.as_ref().is_none_or(|glob| paths.contains_str(glob.fragment()))
        };
        let users_rules = self.paths.iter().filter(|rule| !rule.ruling.is_built_in());
        if users_rules.flat_map(|rule| self.patterns(rule)).any(concerns)
            || self.settings.profile == Profile::Container
            || self.workspace().contains(folder)
        {
            return Vec::new();
        }
        let mut names: Vec<_> = names.iter().copied().filter(|name| !self.table.is_users(name)).collect();
        self.commands.iter().filter(|rule| !rule.ruling.is_built_in()).for_each(|rule| rule.strike_from(&mut names));
        names
    }

    /// Whether a program or script lies where guarded commands cannot have put it.
    pub fn is_installed(&self, program: &Canonical) -> bool {
        let ruling = self.ruling_without_grants(&Query::new(Access::Write, &program.clone().into(), &Actor::default()));
        let is_system = ruling.name == profile::WRITABLE_SYSTEM
            || !self.settings.wants_fence() && program.as_path().starts_with("/usr");
        ruling.verdict != Verdict::Allow || is_system
    }

    pub fn installed_on_path(&self, name: &str) -> impl Iterator<Item = Canonical> {
        crate::context::programs_on_path(name).filter(|program| self.is_installed(program))
    }

    /// Whether nothing there is worth keeping: a temp folder or a cache.
    pub fn is_scratch(&self, path: &Canonical) -> bool {
        let value = path.clone().into();
        let actor = Actor::default();
        let is_about_places = |rule: &&PathRule| {
            [TEMP_FOLDERS, CACHES].contains(&&*rule.ruling.name) || rule.ruling.layer == Layer::Fallback
        };
        let last = self
            .paths
            .iter()
            .rev()
            .filter(is_about_places)
            .find(|rule| rule.matches(&Query::new(Access::Write, &value, &actor), &self.anchors));
        !self.workspace().contains(path) && last.is_some_and(|rule| rule.ruling.verdict == Verdict::Allow)
    }

    /// The fixed prefixes, below a folder, of rules that ask or deny.
    pub fn guarded_below<'a>(&'a self, folder: &'a Canonical, access: Access) -> impl Iterator<Item = &'a Canonical> {
        let is_guard = move |rule: &&PathRule| {
            rule.ruling.verdict != Verdict::Allow
                && rule.condition == Condition::Always
                && rule.accesses.contains(&access)
        };
        let patterns = self.paths.iter().filter(is_guard).flat_map(|rule| self.patterns(rule));
        patterns
            .filter(|pattern| pattern.glob.is_none() && pattern.may_exist)
            .map(|pattern| &pattern.root)
            .filter(move |root| *root != folder && root.is_within(folder))
    }

    /// Whether a folder has to be made for something that may be written below it, as `~/.m2` for its repository.
    pub fn leads_to_writable(&self, folder: &Canonical, actor: &Actor) -> bool {
        let opens = |rule: &&PathRule| {
            rule.ruling.opens() && rule.accesses.contains(&Access::Write) && rule.condition.holds_throughout(actor)
        };
        self.paths
            .iter()
            .filter(opens)
            .flat_map(|rule| self.patterns(rule))
            .any(|pattern| pattern.root.is_within(folder))
    }
}
