//! The one judge. Preflight, the gate, the fence's denials and `check` all get their findings here.

mod commands;
mod finding;
mod paths;
mod uses;

use crate::effects::{Access, Effects, Manner, Trait, Word};
use crate::invocation::Invocation;
use crate::path::Canonical;
use crate::policy::{self, Actor, Layer, Policy, Query, Ruling, Verdict};
use crate::preflight::{Context, Deferred, Projection, Step};
use std::ffi::{OsStr, OsString};
use std::sync::Arc;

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
            let is_for_stub = |finding: &Finding| moment == Moment::Preflight && self.names_a_stub(finding);
            findings
                .extend(self.command_finding(step).filter(|finding| !is_premature(finding) && !is_for_stub(finding)));
            self.path_findings(step, moment, &mut findings, &mut deferred);
            findings[first..].iter_mut().for_each(|finding| finding.line = Some(step.line));
        }
        deferred.sort_by_key(|deferred| deferred.line);
        Report { findings, steps, deferred }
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
}
