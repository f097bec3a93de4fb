//! What follows from the rules about places and programs, for the fence and the guard.

use super::{
    Actor, CACHES, Condition, Layer, PathRule, Pattern, Policy, Profile, Query, TEMP_FOLDERS, Verdict, profile,
};
use crate::effects::Access;
use crate::path::Canonical;

impl Policy {
    /// Those of these system programs that no rule or entry of the user's could concern.
    pub fn unconditional_programs<'a>(&self, names: &[&'a str]) -> Vec<&'a str> {
        let folders = ["/usr/bin", "/bin"].map(Canonical::from_kernel);
        let concerns = |pattern: &Pattern| {
            folders.iter().any(|folder| folder.is_within(&pattern.root) || pattern.root.is_within(folder))
        };
        let is_concerned = self
            .paths
            .iter()
            .filter(|rule| !rule.ruling.is_built_in())
            .any(|rule| self.patterns(rule).iter().any(concerns));
        let is_free = |name: &&str| {
            !self.table.is_users(name)
                && !self.commands.iter().any(|rule| !rule.ruling.is_built_in() && rule.could_match(name))
        };
        let applies = !is_concerned
            && self.settings.profile != Profile::Container
            && !folders.iter().any(|folder| self.workspace().contains(folder));
        names.iter().copied().filter(|name| applies && is_free(name)).collect()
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
            rule.ruling.verdict == Verdict::Allow
                && rule.accesses.contains(&Access::Write)
                && rule.condition.holds_throughout(actor)
        };
        self.paths
            .iter()
            .filter(opens)
            .flat_map(|rule| self.patterns(rule))
            .any(|pattern| pattern.root.is_within(folder))
    }
}
