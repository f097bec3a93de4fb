//! The policy: which rule decides a path or a command.

mod cache;
mod command;
mod condition;
pub mod config;
mod granted;
pub mod grants;
mod layers;
mod owners;
mod pattern;
mod profile;
mod rule;
mod settings;
mod standing;

use crate::context::{Caller, Places, Workspace};
use crate::effects::{Access, Manner, Table};
use crate::path::Canonical;
use command::CommandRule;
use grants::{Grant, Scope};
use pattern::Anchors;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, RwLock};

pub use command::{Reach, reach};
pub use condition::{Condition, is_dotenv};
pub use config::Mode;
pub use layers::{Situation, WORKSPACE_FILE};
pub use pattern::Pattern;
pub use profile::{CACHES, CREDENTIALS, DOTENV, FOLDERS_MADE_FOR, Profile, TEMP_FOLDERS};
pub use rule::{Actor, Layer, PathRule, Query, Ruling, Verdict};
pub use settings::{MODE_VARIABLE, Settings};

pub struct Policy {
    pub caller: Caller,
    pub settings: Settings,
    pub table: Table,
    /// Each config file that was looked for, and whether it was there.
    pub files: Vec<(PathBuf, bool)>,
    /// The grants that the shell's fence is opened for.
    pub newest_grants: Vec<Scope>,
    anchors: Anchors,
    paths: Vec<PathRule>,
    commands: Vec<CommandRule>,
    /// Each with its place in the file. They are read when the first one is needed.
    grants: RwLock<Option<Vec<(usize, Grant)>>>,
    session: OnceLock<String>,
    fallback: Arc<Ruling>,
}

/// Applies the layers to the rules that match, which come last first.
fn decide<'a, Rule>(
    rules: &'a [Rule],
    ruling: impl Fn(&'a Rule) -> &'a Arc<Ruling>,
    matches: impl Fn(&Rule) -> bool,
) -> [Option<&'a Rule>; 2] {
    let (mut base, mut system, mut workspace, mut fixed) = (None, None, None, None);
    for rule in rules.iter().rev() {
        let last = match ruling(rule).layer {
            Layer::Fixed => &mut fixed,
            Layer::Workspace => &mut workspace,
            Layer::System => &mut system,
            _ if system.is_some() => continue,
            _ => &mut base,
        };
        *last = last.or_else(|| Some(rule).filter(|rule| matches(rule)));
    }
    let system_deny = system.filter(|rule| ruling(rule).verdict == Verdict::Deny);
    [system_deny.or(base).or(system), workspace.into_iter().chain(fixed).max_by_key(|rule| ruling(rule).verdict)]
}

impl Policy {
    pub fn places(&self) -> &Places {
        &self.anchors.places
    }

    pub fn workspace(&self) -> &Workspace {
        &self.anchors.workspace
    }

    pub fn session(&self) -> &str {
        self.session.get_or_init(|| self.caller.session())
    }

    pub fn path_rules(&self) -> &[PathRule] {
        &self.paths
    }

    pub fn patterns<'a>(&self, rule: &'a PathRule) -> &'a [Pattern] {
        rule.patterns(&self.anchors)
    }

    /// The paths that built-in patterns, separated by spaces, stand for.
    pub fn expand(&self, patterns: &str) -> Vec<Canonical> {
        let mut expanded = Vec::new();
        patterns.split(' ').for_each(|text| self.anchors.expand(text, &mut expanded));
        expanded.into_iter().map(|pattern| pattern.root).collect()
    }

    /// The ruling of the rules alone, before any grant.
    pub fn ruling_without_grants(&self, query: &Query) -> Arc<Ruling> {
        let (path, home) = (query.path.canonical(), &self.places().home);
        if query.access == Access::Delete && query.is_whole_tree && home.is_within(path) {
            return Arc::new(Ruling::built_in(Verdict::Deny, Layer::Fixed, "wiping / or the home"));
        }
        let [base, tightening] = decide(&self.paths, |rule| &rule.ruling, |rule| rule.matches(query, &self.anchors));
        let base = base.map_or(&self.fallback, |rule| &rule.ruling);
        let ruling = tightening
            .map(|rule| &rule.ruling)
            .filter(|own| own.verdict > Verdict::Allow && own.verdict >= base.verdict)
            .unwrap_or(base);
        let is_shared_device =
            || path.parent().is_some_and(|parent| parent.as_bytes() == b"/dev") && query.actor.name != "touch";
        if query.manner == Manner::Metadata && ruling.name == profile::DEVICES && is_shared_device() {
            // Programs restore the owner and mode of a file that they have written, be it /dev/null.
            return Arc::new(Ruling {
                is_quiet: true,
                ..Ruling::built_in(Verdict::Ask, Layer::Fallback, "outside the workspace")
            });
        }
        // A link in the place of a cache would open up whatever it points to on the next run.
        let is_root = |rule: &PathRule| {
            Arc::ptr_eq(&rule.ruling, ruling) && self.patterns(rule).iter().any(|pattern| pattern.root == *path)
        };
        let plants_root = query.manner == Manner::Plant
            && ruling.is_built_in()
            && ruling.verdict == Verdict::Allow
            && !path.is_folder();
        if plants_root
            && self.paths.iter().any(|rule| rule.condition == Condition::Always && is_root(rule))
            && self.settings.wants_fence()
        {
            return self.fallback.clone();
        }
        ruling.clone()
    }

    pub fn rule_on_path(&self, query: &Query) -> Arc<Ruling> {
        let ruling = self.ruling_without_grants(query);
        if !ruling.can_be_granted() {
            return ruling;
        }
        let by_other_access = || {
            let others =
                query.implied_by().iter().map(|&access| self.ruling_without_grants(&Query { access, ..*query }));
            others.into_iter().find(|other| {
                other.verdict == Verdict::Allow && !other.is_built_in() && ruling.layer == Layer::Fallback
            })
        };
        self.grant_where(|scope| self.scope_covers(scope, query, &ruling)).or_else(by_other_access).unwrap_or(ruling)
    }

    /// A yes for a folder lifts the question that was asked, and not a stricter one about something inside it.
    pub fn scope_covers(&self, scope: &Scope, query: &Query, asked: &Arc<Ruling>) -> bool {
        let Scope::Path { access, path: root, below } = scope else { return false };
        let path = query.path.canonical();
        if crate::path::below(path.as_bytes(), root.as_bytes()).is_none() {
            return false;
        }
        let root = root.to_canonical();
        let implied = access.0 == query.access
            || (*below || query.access != Access::Read) && query.implied_by().contains(&access.0);
        let is_same_question = || {
            let at_root =
                self.ruling_without_grants(&Query { path: &root.clone().into(), is_whole_tree: false, ..*query });
            asked.layer == Layer::Fallback || asked.is_quiet || Arc::ptr_eq(&at_root, asked)
        };
        implied
            && if *path == root {
                *below || !query.is_whole_tree || !path.is_folder()
            } else {
                *below && is_same_question()
            }
    }

    /// `None` if no rule speaks of this command. `spellings` are its words, and those without wrappers' options.
    pub fn rule_on_command(&self, spellings: &[&[&OsStr]], is_installed: bool) -> Option<Arc<Ruling>> {
        let matches = |rule: &CommandRule| {
            (is_installed || !rule.ruling.is_built_in()) && spellings.iter().any(|words| rule.matches(words))
        };
        let reach = reach(spellings[0]).filter(|_| is_installed);
        let [base, tightening] =
            decide(&self.commands, |rule| &rule.ruling, matches).map(|rule| rule.map(|rule| rule.ruling.clone()));
        let base = base.or_else(|| reach.map(|_| Arc::new(command::outside_the_fence())));
        let ruling = base
            .into_iter()
            .chain(tightening.filter(|own| own.verdict > Verdict::Allow))
            .max_by_key(|ruling| ruling.verdict)?;
        let granted = || self.grant_where(|scope| *scope == Scope::command(spellings[0]));
        Some(ruling.can_be_granted().then(granted).flatten().unwrap_or(ruling))
    }

    /// The ruling for a program that has no special standing.
    pub fn plain_ruling(&self, access: Access, path: &Canonical) -> Arc<Ruling> {
        self.rule_on_path(&Query::new(access, &path.clone().into(), &Actor::default()))
    }
}
