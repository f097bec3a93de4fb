//! One simple command: its words and redirections, what it wraps, and what it does to the shell.

use super::state::State;
use super::statement::{children, is_redirect};
use super::{DEEPEST_NESTING, Projector, Step, word};
use crate::effects::{Access, Effects, Manner, Started, Trait, Use, Word, program_name};
use crate::path::{Canonical, Last, Lexical};
use bstr::ByteSlice;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use tree_sitter::Node;

/// A command of such a name means that the tree has lost its way.
const RESERVED_WORDS: [&str; 15] =
    ["{", "}", "!", "if", "then", "else", "fi", "for", "while", "until", "do", "done", "case", "esac", "coproc"];

/// Joins the nodes of words that the tree has split. `None` if it has run two lines together or dropped something.
fn word_spans(nodes: &[Node], text: &[u8]) -> Option<Vec<Range<usize>>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut previous: Option<&Node> = None;
    for node in nodes {
        let gap = previous.map(|previous| text[previous.end_byte()..node.start_byte()].replace("\\\n", ""));
        if text[node.start_byte()..].starts_with(b"\n")
            || gap.as_ref().is_some_and(|gap| gap.find_byteset("\n\\").is_some())
        {
            return None;
        }
        let touches_word = gap.is_some_and(|gap| gap.is_empty()) && previous.is_some_and(is_word);
        match spans.last_mut() {
            Some(last) if touches_word && is_word(node) => last.end = node.end_byte(),
            // In `0<f` and `{fd}>f` the tree takes the descriptor for an argument.
            Some(last) if touches_word && text[last.clone()].iter().all(u8::is_ascii_digit) => _ = spans.pop(),
            _ if is_word(node) => spans.push(node.byte_range()),
            _ => {}
        }
        previous = Some(node);
    }
    Some(spans)
}

fn is_word(node: &Node) -> bool {
    (node.is_named() || ["$", "==", "=~"].contains(&node.kind()))
        && !["file_descriptor", "variable_assignment"].contains(&node.kind())
}

/// The nodes on a command's line, in order, with redirections opened up. Each target follows its operator.
fn flatten<'tree>(nodes: &[Node<'tree>], flat: &mut Vec<Node<'tree>>) {
    for &node in nodes {
        match is_redirect(&node) {
            true => flatten(&children(node).into_iter().take_while(|part| !ends_line(part)).collect::<Vec<_>>(), flat),
            false => flat.push(node),
        }
    }
}

/// In a here-document's node: the start of the next command, or of the document.
fn ends_line(node: &Node) -> bool {
    ["pipeline", "&&", "||", "heredoc_body", "heredoc_end"].contains(&node.kind())
}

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

    /// Projects the redirections and substitutions among these nodes, and returns the words that are left.
    pub(super) fn redirections(&mut self, nodes: &[Node], text: &[u8], state: &mut State) -> Vec<Word> {
        let mut flat = Vec::new();
        flatten(nodes, &mut flat);
        let Some(spans) = word_spans(&flat, text) else {
            self.give_up(&text[flat[0].byte_range()], "the parser misreads it", state);
            return Vec::new();
        };
        flat.iter().for_each(|node| self.substitutions(*node, text, state));

        let mut words = Vec::new();
        for span in spans {
            let before = flat.partition_point(|node| node.start_byte() < span.start).checked_sub(1);
            let accesses: &[_] = match before.map_or("", |before| flat[before].kind()) {
                "<" => &[(Access::Read, Manner::Plain)],
                ">" | ">|" | "&>" => &[(Access::Write, Manner::Plain)],
                ">>" | "&>>" => &[(Access::Write, Manner::Append)],
                ">&" if !text[span.clone()].iter().all(|byte| b"0123456789-".contains(byte)) => {
                    &[(Access::Write, Manner::Plain)]
                }
                ">&" | "<&" | "<<" | "<<-" | "<<<" => continue,
                _ => {
                    words.extend(word::expand(&text[span], state));
                    continue;
                }
            };
            match &word::expand(&text[span.clone()], state)[..] {
                [Word::Known(path)] => {
                    let uses = accesses.iter().map(|&(access, manner)| Use::new(access, path, manner)).collect();
                    self.push_step(&[], Effects { uses, ..Effects::default() }, state);
                }
                _ if state.is_sure() => self.defer(&text[span], "the file of this redirection is known only then"),
                _ => {}
            }
        }
        words
    }

    /// A here-document's node also holds the document and whatever else stood on its line.
    pub(super) fn after_heredocs(
        &mut self,
        nodes: &[Node],
        mut succeeded: Option<State>,
        text: &[u8],
        state: &mut State,
    ) -> Option<State> {
        for heredoc in nodes.iter().filter(|node| node.kind() == "heredoc_redirect") {
            let parts = children(*heredoc);
            for (index, part) in parts.iter().enumerate() {
                match (part.kind(), parts.get(index + 1)) {
                    ("pipeline", _) => succeeded = self.statement(*part, text, &[], state),
                    (operator @ ("&&" | "||"), Some(right)) => {
                        succeeded = self.and_or(operator, succeeded, (*right, &[]), text, state);
                    }
                    ("heredoc_body", _) => self.substitutions(*part, text, state),
                    ("heredoc_end", _) => {
                        let strips_tabs = parts.iter().any(|part| part.kind() == "<<-");
                        let before = text[..part.start_byte()].trim_end_with(|letter| strips_tabs && letter == '\t');
                        if !before.ends_with(b"\n")
                            || text.get(part.end_byte()).is_some_and(|byte| !b"\n)".contains(byte))
                        {
                            self.give_up(&text[heredoc.byte_range()], "the parser misreads it", state);
                            succeeded = None;
                        }
                    }
                    _ => {}
                }
            }
        }
        succeeded
    }

    /// `in_shell` is false behind a wrapper, where builtins and functions do not apply.
    fn command(&mut self, words: &[Word], state: &mut State, in_shell: bool) -> Option<State> {
        let program = words.first()?.value().map(OsStr::as_bytes);
        let Some(program) = program.filter(|name| !in_shell || !state.functions.iter().any(|own| own == name)) else {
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
        let changes = effects.clone();
        let index = self.push_step(words, effects, state);
        index.inspect(|&index| self.projection.steps[index].is_installed = name.is_some());
        self.wrapper = index.or(outer);
        note_changes(&changes, state);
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
                inner.functions.clear();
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

    fn push_step(&mut self, words: &[Word], effects: Effects, state: &State) -> Option<usize> {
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

    /// Follows the builtins that move or change the shell.
    fn builtin(&mut self, name: &[u8], arguments: &[Word], state: &mut State) -> Option<State> {
        let values: Vec<_> = arguments.iter().map(|word| word.value().map(OsStr::as_bytes)).collect();
        let is_flag = |value: &&Option<&[u8]>| matches!(value, Some(b"-P" | b"-L" | b"-e" | b"--"));
        let operands: Vec<_> = values.iter().skip_while(is_flag).copied().collect();
        let has = |wanted: &dyn Fn(&[u8]) -> bool| values.iter().any(|value| value.is_none_or(wanted));
        let destination = |target: &[u8]| state.destination(OsStr::from_bytes(target), values.contains(&Some(b"-P")));
        match (name, &operands[..]) {
            (b"cd", []) => return state.enter(state.home.as_ref().and_then(|home| destination(home.as_bytes()))),
            (b"cd", [Some(b"-")]) => return state.enter(state.previous.clone()),
            (b"cd", [Some(target)]) => return state.enter(destination(target)),
            (b"pushd", [Some(target)]) if target.find_byteset("+-") != Some(0) => {
                let destination = destination(target);
                state.stack.push(state.folder.clone());
                return state.enter(destination);
            }
            (b"popd", []) => {
                let destination = state.stack.pop().flatten();
                return state.enter(destination);
            }
            (b"cd", _) => return state.enter(None),
            (b"pushd" | b"popd" | b"dirs", _) => {
                state.stack.clear();
                return if name == b"dirs" { None } else { state.enter(None) };
            }
            (b"exit" | b"return" | b"logout" | b"break" | b"continue", _) | (b"exec", [_, ..]) => {
                state.may_have_exited = true
            }
            // An agent's snapshot of the user's shell does not move it.
            (b"source" | b".", [Some(file)])
                if file.contains_str("/shell-snapshots/") || file.contains_str("/shell_snapshots/") => {}
            (b"source" | b"." | b"enable", _) => state.forget(),
            (b"alias", _) => {
                state.functions.extend(values.iter().flatten().filter_map(|v| v.split_str("=").next()).map(Vec::from))
            }
            (b"read" | b"mapfile" | b"printf", _) => values.iter().flatten().for_each(|name| state.assign(name)),
            (b"shopt", _) => state.expands_plainly &= values.first() == Some(&Some(b"-u")),
            (b"set", _) => {
                let has_letter = |letters| {
                    has(&|value| value.find_byteset("-+") == Some(0) && value.find_byteset(letters).is_some())
                };
                state.exits_on_error |= has_letter("e") || has(&|value| value == b"errexit");
                state.expands_plainly &= !has_letter("fBPk") && !has(&|value| matches!(value, b"noglob" | b"physical"));
                state.may_have_exited |= has_letter("n");
            }
            _ => {}
        }
        None
    }
}

fn note_changes(effects: &Effects, state: &mut State) {
    let runs_code = [Trait::Interpreter, Trait::WorksHere].iter().any(|&kind| effects.has(kind))
        || effects.entry.is_empty()
        || effects.has(Trait::Shell) && effects.started.is_empty();
    state.changes.anywhere |= runs_code || effects.is_incomplete && !effects.has(Trait::Test);
    let relinks = |used: &&Use| {
        used.access == Access::Delete
            || used.access == Access::Write && (used.recursive || used.manner == Manner::Plant)
    };
    for used in effects.uses.iter().filter(relinks) {
        match &state.folder {
            Some(folder) => state.changes.note(Lexical::new(&used.within.join(&used.path), folder.real.as_path())),
            None => state.changes.anywhere = true,
        }
    }
}
