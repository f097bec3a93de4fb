//! A command's line: its words, redirections and here-documents, put back together where the tree misplaces them.

use super::state::State;
use super::statement::{children, is_redirect};
use super::{Projector, word};
use crate::effects::{Access, Effects, Manner, Use, Word};
use bstr::ByteSlice;
use std::ops::Range;
use tree_sitter::Node;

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
}
