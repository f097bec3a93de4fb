//! One thing that a command would do, with the ruling on it.

use crate::effects::{Access, Manner};
use crate::path::PathValue;
use crate::policy::grants::Scope;
use crate::policy::{Actor, Layer, Policy, Query, Reach, Ruling, Verdict};
use crate::text::{escaped, quoted, shell_line, shortened};
use std::ffi::OsString;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub enum Subject {
    Path {
        access: Access,
        path: PathValue,
        manner: Manner,
        /// It may reach what is below the path.
        recursive: bool,
        /// It is sure to.
        is_whole_tree: bool,
        /// Shown in place of the path, whose name is private.
        veil: Option<PathValue>,
    },
    Command {
        words: Vec<OsString>,
        reach: Option<Reach>,
    },
    /// Work that would be lost, such as "discards edits to 3 files: …".
    Loss(String),
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub actor: Actor,
    pub subject: Subject,
    pub ruling: Arc<Ruling>,
    pub line: Option<usize>,
}

pub fn worst(findings: &[Finding]) -> Verdict {
    findings.iter().map(Finding::verdict).max().unwrap_or(Verdict::Allow)
}

impl Finding {
    pub fn new(actor: Actor, subject: Subject, ruling: Arc<Ruling>) -> Self {
        Self { actor, subject, ruling, line: None }
    }

    pub fn verdict(&self) -> Verdict {
        self.ruling.verdict
    }

    pub(super) fn set_recursive(&mut self, value: bool) {
        if let Subject::Path { recursive, .. } = &mut self.subject {
            *recursive = value;
        }
    }

    pub(super) fn set_veil(&mut self, glob: PathValue) {
        if let Subject::Path { veil, .. } = &mut self.subject {
            *veil = Some(glob);
        }
    }

    /// The path as it may be shown.
    pub fn shown_path(&self) -> Option<&PathValue> {
        match &self.subject {
            Subject::Path { path, veil, .. } => veil.as_ref().or(Some(path)),
            _ => None,
        }
    }

    /// One word for what is done.
    pub fn kind(&self) -> String {
        match &self.subject {
            Subject::Path { manner: Manner::Execute, .. } => "execute".into(),
            Subject::Path { access: Access::Connect, .. } => "connect".into(),
            Subject::Path { access, .. } => access.to_string(),
            Subject::Command { .. } => "run".into(),
            Subject::Loss(_) => "discard".into(),
        }
    }

    /// `read 'link' (resolves to '…')`, to follow "would".
    pub fn action(&self) -> String {
        match &self.subject {
            Subject::Path { access, path, manner, recursive, veil, .. } => {
                let verb = if *manner == Manner::Execute { "execute".into() } else { access.to_string() };
                let tail = if *recursive && veil.is_none() && path.canonical().is_folder() {
                    " and what is below it"
                } else {
                    ""
                };
                format!("{verb} {}{tail}", veil.as_ref().unwrap_or(path))
            }
            Subject::Command { words, .. } => format!("run `{}`", shortened(&shell_line(words), 2000)),
            Subject::Loss(what) => what.clone(),
        }
    }

    /// `cat would read 'x'`.
    pub fn sentence(&self) -> String {
        match self.subject {
            Subject::Command { .. } => format!("this would {}", self.action()),
            Subject::Loss(_) => format!("{} {}", escaped(&self.actor.name), self.action()),
            Subject::Path { .. } => format!("{} would {}", escaped(&self.actor.name), self.action()),
        }
    }

    /// `which is outside the workspace '…'`.
    pub fn because(&self, policy: &Policy) -> String {
        let is_outside = self.shown_path().is_some_and(|path| !policy.workspace().contains(path.canonical()));
        let outside = match policy.workspace().main_folder() {
            Some(folder) => format!("which is outside the workspace {}", quoted(folder)),
            None => "and this shell has no workspace".into(),
        };
        match (self.verdict(), self.ruling.layer) {
            (Verdict::Deny, _) => format!("which is denied by the rule {}", self.ruling),
            (_, Layer::Fallback) => outside,
            _ if is_outside && self.ruling.is_built_in() => format!("{outside} (rule: {})", self.ruling.name),
            _ => format!("which needs a yes under the rule {}", self.ruling),
        }
    }

    pub fn is_covered_by(&self, scope: &Scope, policy: &Policy) -> bool {
        match &self.subject {
            &Subject::Path { access, ref path, manner, is_whole_tree, .. } => policy.scope_covers(
                scope,
                &Query { manner, is_whole_tree, ..Query::new(access, path, &self.actor) },
                &self.ruling,
            ),
            _ => self.own_scope().as_ref() == Some(scope),
        }
    }

    /// Exactly what was shown.
    pub fn own_scope(&self) -> Option<Scope> {
        match &self.subject {
            Subject::Path { access, path, recursive, .. } => Some(Scope::path(*access, path.canonical(), *recursive)),
            Subject::Command { words, .. } => Some(Scope::command(words)),
            Subject::Loss(_) => None,
        }
    }

    /// What "this session" and "always" would remember. `None` if each time needs its own yes.
    pub fn lasting_scope(&self, policy: &Policy) -> Option<Scope> {
        let Subject::Path { access, path, recursive, veil, .. } = &self.subject else {
            return self.own_scope().filter(|_| self.ruling.layer != Layer::Fixed);
        };
        let path = path.canonical();
        let is_ordinary = |folder: &crate::path::Canonical| {
            !policy.places().holds_home(folder) && policy.guarded_below(folder, Access::Read).next().is_none()
        };
        let widens = self.ruling.layer == Layer::Fallback && [Access::Read, Access::Write].contains(access);
        let folder = if path.is_folder() && veil.is_none() { Some(path.clone()) } else { path.parent() };
        match folder.filter(|folder| widens && is_ordinary(folder)) {
            _ if self.ruling.layer == Layer::Fixed => None,
            Some(folder) => Some(Scope::path(*access, &folder, true)),
            None => veil.is_none().then(|| Scope::path(*access, path, *recursive)),
        }
    }
}
