//! Reads shell text and projects the steps that are sure to run. All else is left to the gate.
//!
//! A wrong tree can therefore cost a needless prompt but never a missed one, so wherever the tree is in doubt the
//! projection gives up.

mod builtin;
mod command;
mod expand;
mod limits;
mod line;
mod state;
mod statement;
mod word;

use crate::effects::{Effects, Table, Word};
use crate::invocation::Invocation;
use crate::path::Canonical;
use bstr::ByteSlice;
use serde::Serialize;
use std::path::Path;

pub use limits::LONGEST_TEXT;
use limits::{Budget, TOO_LARGE};
pub use state::Changes;
use state::State;

pub struct Context<'a> {
    pub table: &'a Table,
    pub home: &'a Path,
    /// Whether a program is one that the table may speak for, and not a script of the same name.
    pub is_installed: &'a dyn Fn(&Canonical) -> bool,
}

/// One simple command, or one file that the shell itself opens.
#[derive(Debug)]
pub struct Step {
    /// Empty for the shell itself.
    pub words: Vec<Word>,
    pub effects: Effects,
    /// False for a script that only shares a tool's name, or might.
    pub is_installed: bool,
    /// Its errors are thrown away, so it expects that a file may be missing.
    pub is_probe: bool,
    pub folder: Option<Canonical>,
    /// What the steps before it may have done to the files.
    pub earlier: Changes,
    /// The index of the step that starts this one, as `sudo` does.
    pub wrapper: Option<usize>,
    pub line: usize,
}

/// Something that is left to run time.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Deferred {
    pub line: usize,
    pub text: String,
    pub why: &'static str,
}

#[derive(Debug, Default)]
pub struct Projection {
    pub steps: Vec<Step>,
    pub deferred: Vec<Deferred>,
}

struct Projector<'a> {
    context: &'a Context<'a>,
    projection: Projection,
    budget: Budget,
    depth: usize,
    /// The line of the outermost text that is being read.
    line: usize,
    nested_texts: usize,
    /// In a condition, where a failure does not count under `set -e`.
    is_tested: bool,
    wrapper: Option<usize>,
    reads_scripts: bool,
}

impl Context<'_> {
    /// `logical` is the shell's `$PWD`, which `cd ..` works on.
    pub fn project_text(
        &self,
        text: &[u8],
        folder: Option<&Canonical>,
        logical: &Path,
        how: &Invocation,
    ) -> Projection {
        let mut state = State::new(folder, logical, self.home);
        state.exits_on_error = how.exits_on_error;
        state.may_have_exited = how.is_restricted;
        state.expands_plainly = !how.changes_expansion;
        let mut projector = Projector::new(self, true);
        projector.text(text, &mut state);
        projector.projection
    }

    /// A command that is about to be exec'd, and those that it wraps.
    pub fn project_command(
        &self,
        name: Option<&str>,
        words: &[Word],
        folder: &Canonical,
        with_scripts: bool,
    ) -> Projection {
        let mut projector = Projector::new(self, with_scripts);
        projector.program(name, words, &mut State::new(Some(folder), folder.as_path(), self.home));
        projector.projection
    }
}

impl<'a> Projector<'a> {
    fn new(context: &'a Context<'a>, reads_scripts: bool) -> Self {
        Self {
            context,
            projection: Projection::default(),
            budget: Budget::default(),
            depth: 0,
            line: 1,
            nested_texts: 0,
            is_tested: false,
            wrapper: None,
            reads_scripts,
        }
    }

    fn text(&mut self, text: &[u8], state: &mut State) -> Option<State> {
        // The parser does not end `$'…\\'` there, and from then on takes what is quoted for what is not.
        let is_misread = text.split_once_str("$'").is_some_and(|(_, rest)| rest.contains_str(r"\\'"));
        match self.budget.parse(text) {
            Some(_) if is_misread => self.give_up(text, "the parser misreads it", state),
            Some(tree) if !tree.root_node().has_error() => return self.statement(tree.root_node(), text, &[], state),
            Some(_) => self.give_up(text, "the parser cannot read it", state),
            None => self.give_up(text, TOO_LARGE, state),
        }
        None
    }

    fn give_up(&mut self, text: &[u8], why: &'static str, state: &mut State) {
        self.defer(text, why);
        state.forget();
        state.may_have_exited = true;
    }

    fn defer(&mut self, text: &[u8], why: &'static str) {
        let first_line = text.trim_ascii().split(|&byte| byte == b'\n').next().unwrap_or_default();
        let text = String::from_utf8_lossy(&first_line[..first_line.len().min(200)]).into_owned();
        self.projection.deferred.push(Deferred { line: self.line, text, why });
    }
}
