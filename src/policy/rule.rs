//! Rules, the questions put to them, and the rulings they give.

use super::condition::Condition;
use super::pattern::{Anchors, Pattern};
use crate::effects::{Access, Manner};
use crate::path::{Canonical, PathValue};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(["allow", "ask", "deny"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    /// No rule matched.
    Fallback,
    BuiltIn,
    System,
    User,
    Grant,
    Workspace,
    /// No rule or grant changes it.
    Fixed,
}

/// A verdict and the rule that gave it.
#[derive(Debug)]
pub struct Ruling {
    pub verdict: Verdict,
    pub layer: Layer,
    /// A built-in rule's title, or the pattern of a user's.
    pub name: Cow<'static, str>,
    pub file: Cow<'static, str>,
    pub line: usize,
    pub reason: Option<Cow<'static, str>>,
    /// A program that is denied this was only probing: nobody is asked or told.
    pub is_quiet: bool,
}

impl Ruling {
    #[track_caller]
    pub const fn built_in(verdict: Verdict, layer: Layer, name: &'static str) -> Self {
        let place = std::panic::Location::caller();
        let (name, file, line) = (Cow::Borrowed(name), Cow::Borrowed(place.file()), place.line() as usize);
        Self { verdict, layer, name, file, line, reason: None, is_quiet: false }
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self.layer, Layer::Fallback | Layer::BuiltIn | Layer::Fixed)
    }

    /// A workspace's `allow` only lifts that file's own rules.
    pub fn opens(&self) -> bool {
        self.verdict == Verdict::Allow && self.layer != Layer::Workspace
    }

    pub fn can_be_granted(&self) -> bool {
        self.verdict == Verdict::Ask && self.layer != Layer::Fixed
    }

    pub fn source(&self) -> String {
        match self.is_built_in() {
            true => format!("built-in {}:{}", self.file.rsplit("src/").next().unwrap_or_default(), self.line),
            false => format!("{}:{}", crate::text::escaped(&*self.file), self.line),
        }
    }
}

impl fmt::Display for Ruling {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({})", crate::text::quoted(&*self.name), self.source())
    }
}

/// Who makes an access.
#[derive(Clone, Debug, Default)]
pub struct Actor {
    pub name: String,
    pub is_shell: bool,
    /// It shows or copies what it reads.
    pub is_reader: bool,
    pub is_searcher: bool,
    /// It saves by way of a temporary file.
    pub replaces: bool,
    /// Set for an installed tool that opens a file of its own accord: its name and arguments, joined by spaces.
    pub tool: Option<Arc<str>>,
    /// The installed tools that it runs under.
    pub under: Vec<String>,
}

impl Actor {
    pub fn tool_name(&self) -> Option<&str> {
        self.tool.as_deref()?.split(' ').next()
    }
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub access: Access,
    pub path: &'a PathValue,
    pub manner: Manner,
    /// The path goes with all that is below it.
    pub is_whole_tree: bool,
    pub actor: &'a Actor,
    /// The actor's working folder.
    pub folder: Option<&'a Canonical>,
}

impl<'a> Query<'a> {
    pub fn new(access: Access, path: &'a PathValue, actor: &'a Actor) -> Self {
        Self { access, path, manner: Manner::Plain, is_whole_tree: false, actor, folder: None }
    }

    /// Starting the program at this path.
    pub fn run(path: &'a PathValue, actor: &'a Actor) -> Self {
        Self { manner: Manner::Execute, ..Self::new(Access::Read, path, actor) }
    }

    /// The accesses that include this one. Filling or emptying a folder needs its listing, and some tools write a
    /// file by replacing it.
    pub fn implied_by(&self) -> &'static [Access] {
        let is_tool = self.actor.tool.is_some() && !self.actor.is_shell;
        match self.access {
            Access::Read if is_tool && self.path.canonical().is_folder() => &[Access::Write, Access::Delete],
            Access::Delete if is_tool && self.actor.replaces && !self.path.canonical().is_folder() => &[Access::Write],
            Access::Connect => &[Access::Write],
            _ => &[],
        }
    }
}

pub struct PathRule {
    pub ruling: Arc<Ruling>,
    pub accesses: Cow<'static, [Access]>,
    pub condition: Condition,
    /// Patterns, separated by white space in a built-in rule.
    pub text: Cow<'static, str>,
    pub patterns: OnceLock<Vec<Pattern>>,
}

impl PathRule {
    pub fn patterns(&self, anchors: &Anchors) -> &[Pattern] {
        self.patterns.get_or_init(|| {
            let mut patterns = Vec::new();
            match self.ruling.is_built_in() {
                true => self.text.split_ascii_whitespace().for_each(|text| anchors.expand(text, &mut patterns)),
                false => anchors.expand(&self.text, &mut patterns),
            }
            patterns
        })
    }

    pub fn matches(&self, query: &Query, anchors: &Anchors) -> bool {
        let is_match = |pattern: &Pattern| match (self.ruling.verdict, &self.condition) {
            (_, Condition::Exactly) => pattern.root == *query.path.canonical(),
            (_, Condition::StartedFromPath) => {
                query.path.lexical().as_path().parent().is_some_and(|at| pattern.prefixes().any(|p| p == at))
            }
            (Verdict::Allow, _) | (_, Condition::ByCanonicalForm) => pattern.matches_canonical(query.path.canonical()),
            _ => pattern.matches_any_form(query.path),
        };
        self.accesses.contains(&query.access)
            && self.condition.holds(query, anchors)
            && self.patterns(anchors).iter().any(is_match)
    }
}
