//! One simple command: its program, and what that wraps.

use super::limits::DEEPEST_NESTING;
use super::state::{Changes, State};
use super::statement::children;
use super::{Projector, Step};
use crate::effects::{Access, Effects, Manner, Started, Trait, Use, Word, program_name};
use crate::path::{Canonical, Last, Lexical};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use tree_sitter::Node;

/// A command of such a name means that the tree has lost its way.
const RESERVED_WORDS: [&str; 15] =
    ["{", "}", "!", "if", "then", "else", "fi", "for", "while", "until", "do", "done", "case", "esac", "coproc"];

impl Projector<'_> {
    pub(super) fn simple_command(
        &mut self,
        node: Node,
        text: &[u8],
        redirects: &[Node],
        state: &mut State,
    ) -> Option<State> {
        let parts = [&children(node), redirects].concat();
        let was_sure = state.is_sure();
        let words = self.redirections(&parts, text, state);
        let assignments = parts.iter().filter(|part| part.kind() == "variable_assignment");
        let names: Vec<_> = assignments.filter_map(|part| part.child_by_field_name("name")).collect();
        names.iter().for_each(|name| state.assign(&text[name.byte_range()]));

        let steps = self.projection.steps.len();
        let succeeded = self.command(&words, state, true);
        let is_probe = parts
            .iter()
            .any(|part| matches!(&text[part.byte_range()], b"2>/dev/null" | b"2> /dev/null" | b"&>/dev/null"));
        self.projection.steps[steps..].iter_mut().for_each(|step| step.is_probe = is_probe);
        let is_incomplete =
            |step: &Step| step.effects.is_incomplete || step.folder.is_none() && !step.effects.uses.is_empty();
        if !was_sure {
            self.defer(&text[node.byte_range()], "it may not run");
        } else if self.projection.steps[steps..].iter().any(is_incomplete)
            || words.first().is_some_and(|w| w.value().is_none())
        {
            self.defer(&text[node.byte_range()], "a value or the folder is known only then");
        }
        self.after_heredocs(&parts, succeeded, text, state)
    }

    /// `in_shell` is false behind a wrapper, where builtins and functions do not apply.
    fn command(&mut self, words: &[Word], state: &mut State, in_shell: bool) -> Option<State> {
        let program = words.first()?.value().map(OsStr::as_bytes);
        let Some(program) = program.filter(|name| !in_shell || !state.functions.contains(*name)) else {
            state.forget();
            return Some(state.conditional());
        };
        if RESERVED_WORDS.iter().any(|word| word.as_bytes() == program) {
            self.give_up(program, "the parser misreads it", state);
            return None;
        }
        let path = OsStr::from_bytes(program);
        let base =
            state.folder.as_ref().map(|folder| folder.real.clone()).or(program.starts_with(b"/").then(Canonical::root));
        let is_listed = !program.contains(&b'/')
            || program.ends_with(b"/configure")
            || base.is_some_and(|base| (self.context.is_installed)(&base.resolve(path, Last::Follow)));
        if program.contains(&b'/') {
            let uses = vec![Use::new(Access::Read, path, Manner::Execute)];
            self.push_step(&[], Effects { uses, ..Effects::default() }, state);
        }
        let name = if program == b"." { "." } else { program_name(path) };
        let succeeded = self.program(is_listed.then_some(name), words, state);
        if in_shell { self.builtin(program, &words[1..], state).or(succeeded) } else { succeeded }
    }

    pub(super) fn program(&mut self, name: Option<&str>, words: &[Word], state: &mut State) -> Option<State> {
        let effects = self.context.table.effects(name, words);
        let (started, within) = (effects.started.clone(), effects.within.clone());
        let mut is_test = effects.has(Trait::Test);
        let outer = self.wrapper;
        let changes = changes_after(&effects, state);
        let index = self.push_step(words, effects, state);
        index.inspect(|&index| self.projection.steps[index].is_installed = name.is_some() && !state.has_own_path);
        self.wrapper = index.or(outer);
        state.changes = changes;
        let stays_in_shell = matches!(name, Some("command" | "builtin" | "eval" | "time"));
        let mut succeeded = None;
        for started in started {
            let run = |this: &mut Self, state: &mut State| this.start(&started, words, state, stays_in_shell);
            if stays_in_shell {
                succeeded = run(self, state);
                continue;
            }
            is_test |= self.subshell(state, |this, inner| {
                if within.as_ref().is_none_or(|within| !within.as_os_str().is_empty()) {
                    inner.folder = within.as_ref().and_then(|within| inner.destination(within.as_os_str(), true));
                }
                if words
                    .iter()
                    .filter_map(Word::value)
                    .any(|word| word.as_bytes().starts_with(b"HOME=") || word == "-i")
                {
                    inner.home = None;
                }
                inner.functions = Default::default();
                run(this, inner)
            });
        }
        self.wrapper = outer;
        succeeded.or_else(|| is_test.then(|| state.conditional()))
    }

    fn start(&mut self, started: &Started, words: &[Word], state: &mut State, in_shell: bool) -> Option<State> {
        self.depth += 1;
        let succeeded = match started {
            Started::Command(range) if self.depth < DEEPEST_NESTING => {
                self.command(&words[range.clone()], state, in_shell)
            }
            Started::Script(Some(text)) if self.reads_scripts && self.nested_texts < 8 => {
                self.nested_texts += 1;
                let succeeded = self.text(text.as_bytes(), state);
                self.nested_texts -= 1;
                succeeded
            }
            _ => {
                if let Some(wrapper) = self.wrapper.filter(|_| state.is_sure()) {
                    self.projection.steps[wrapper].effects.is_incomplete = true;
                }
                state.forget();
                Some(state.conditional())
            }
        };
        self.depth -= 1;
        succeeded
    }

    pub(super) fn push_step(&mut self, words: &[Word], effects: Effects, state: &State) -> Option<usize> {
        state.is_sure().then(|| {
            let folder = state.folder.as_ref().map(|folder| folder.real.clone());
            let (words, earlier) = (words.to_vec(), state.changes.clone());
            self.projection.steps.push(Step {
                words,
                effects,
                is_installed: false,
                is_probe: false,
                folder,
                earlier,
                wrapper: self.wrapper,
                line: self.line,
            });
            self.projection.steps.len() - 1
        })
    }
}

fn changes_after(effects: &Effects, state: &State) -> Changes {
    let mut changes = state.changes.clone();
    let runs_code = [Trait::Interpreter, Trait::WorksHere].iter().any(|&kind| effects.has(kind))
        || effects.entry.is_empty()
        || effects.has(Trait::Shell) && effects.started.is_empty();
    changes.anywhere |= runs_code || effects.is_incomplete && !effects.has(Trait::Test);
    let relinks = |used: &&Use| {
        used.access == Access::Delete
            || used.access == Access::Write && (used.recursive || used.manner == Manner::Plant)
    };
    for used in effects.uses.iter().filter(relinks) {
        match &state.folder {
            Some(folder) => changes.note(Lexical::new(&used.within.join(&used.path), folder.real.as_path())),
            None => changes.anywhere = true,
        }
    }
    changes
}
