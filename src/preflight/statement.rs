//! Walks lists, pipelines and compound commands, keeping track of what is sure to run and where.

use super::Projector;
use super::limits::{DEEPEST_NESTING, TOO_LARGE};
use super::state::State;
use tree_sitter::Node;

pub fn children<'tree>(node: Node<'tree>) -> Vec<Node<'tree>> {
    node.children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

pub fn is_redirect(node: &Node) -> bool {
    node.kind().ends_with("_redirect")
}

impl Projector<'_> {
    /// Leaves in `state` what holds however the statement ends, and returns what holds if it succeeds, if that differs.
    ///
    /// The tree hangs the last command's redirections on a whole list or pipeline, so they are passed down.
    pub(super) fn statement(
        &mut self,
        node: Node,
        text: &[u8],
        redirects: &[Node],
        state: &mut State,
    ) -> Option<State> {
        if self.nested_texts == 0 {
            self.line = node.start_position().row + 1;
        }
        if self.budget.is_spent() {
            if !state.may_have_exited {
                self.give_up(&text[node.byte_range()], TOO_LARGE, state);
            }
            return None;
        }
        if self.depth == DEEPEST_NESTING {
            self.give_up(&text[node.byte_range()], "it is nested too deeply", state);
            return None;
        }
        self.depth += 1;
        let succeeded = self.by_kind(node, text, redirects, state);
        self.depth -= 1;
        let has_own_status = ["command", "test_command", "subshell", "pipeline", "variable_assignment"]
            .contains(&node.kind())
            || text[node.byte_range()].starts_with(b"((");
        let is_test = succeeded.as_ref().is_some_and(|succeeded| succeeded.is_conditional);
        state.may_have_exited |= state.exits_on_error && !self.is_tested && has_own_status && is_test;
        succeeded
    }

    /// A statement whose failure does not count under `set -e`.
    fn tested(&mut self, node: Node, text: &[u8], redirects: &[Node], state: &mut State) -> Option<State> {
        let outer = std::mem::replace(&mut self.is_tested, true);
        let succeeded = self.statement(node, text, redirects, state);
        self.is_tested = outer;
        succeeded
    }

    fn by_kind(&mut self, node: Node, text: &[u8], redirects: &[Node], state: &mut State) -> Option<State> {
        let parts = children(node);
        match (node.kind(), &parts[..]) {
            ("redirected_statement", [body, own @ ..]) if !is_redirect(body) => {
                self.statement(*body, text, &[own, redirects].concat(), state)
            }
            ("list", [left, operator, right]) => {
                let succeeded = self.tested(*left, text, &[], state);
                self.and_or(operator.kind(), succeeded, (*right, redirects), text, state)
            }
            ("pipeline", [stages @ .., last]) => {
                let mut is_test = false;
                for (stage, redirects) in stages.iter().map(|stage| (stage, &[][..])).chain([(last, redirects)]) {
                    is_test = stage.is_named()
                        && self.subshell(state, |this, inner| this.statement(*stage, text, redirects, inner));
                }
                is_test.then(|| state.conditional())
            }
            ("negated_command", [_, negated]) => {
                self.tested(*negated, text, redirects, state);
                Some(state.conditional())
            }
            ("command" | "redirected_statement", _) => self.simple_command(node, text, redirects, state),
            _ => {
                self.redirections(redirects, text, state);
                let succeeded = self.compound(node, &parts, text, state);
                self.after_heredocs(redirects, succeeded, text, state)
            }
        }
    }

    fn compound(&mut self, node: Node, parts: &[Node], text: &[u8], state: &mut State) -> Option<State> {
        match node.kind() {
            "compound_statement" if text[node.byte_range()].starts_with(b"((") => Some(state.conditional()),
            "program" | "compound_statement" | "variable_assignments" => self.sequence(parts, text, state),
            "subshell" => {
                self.subshell(state, |this, inner| this.sequence(parts, text, inner)).then(|| state.conditional())
            }
            "function_definition" => {
                state.define(node.child_by_field_name("name").map(|name| text[name.byte_range()].to_vec()));
                self.defer(&text[node.byte_range()], "a function runs only when it is called");
                None
            }
            "variable_assignment" | "declaration_command" | "unset_command" => {
                self.substitutions(node, text, state);
                let is_separator = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"_${".contains(byte);
                text[node.byte_range()].split(is_separator).for_each(|name| state.assign(name));
                has_substitution(node, text).then(|| state.conditional())
            }
            "test_command" => Some(state.conditional()),
            "if_statement" if parts.len() > 2 => {
                let then = parts.iter().position(|part| part.kind() == "then").unwrap_or(1);
                self.sequence(&parts[..then], text, state);
                self.branch(node, &parts[then..], text, state)
            }
            _ => self.branch(node, parts, text, state),
        }
    }

    /// Code that may not run. It is read only to see what it could change.
    fn branch(&mut self, node: Node, parts: &[Node], text: &[u8], state: &mut State) -> Option<State> {
        if state.is_sure() {
            self.defer(&text[node.byte_range()], "it may not run");
        }
        let mut inner = state.conditional();
        if let Some(variable) = node.child_by_field_name("variable") {
            inner.assign(&text[variable.byte_range()]);
        }
        self.sequence(parts, text, &mut inner);
        state.merge(inner);
        Some(state.conditional())
    }

    pub(super) fn sequence(&mut self, parts: &[Node], text: &[u8], state: &mut State) -> Option<State> {
        let (mut succeeded, mut is_condition) = (None, false);
        for (index, part) in parts.iter().enumerate() {
            is_condition = match part.kind() {
                "if" | "elif" | "while" | "until" => true,
                "then" | "do_group" => false,
                _ => is_condition,
            };
            succeeded = match parts.get(index + 1) {
                _ if !part.is_named() => continue,
                Some(next) if next.kind() == "&" => {
                    self.subshell(state, |this, inner| this.statement(*part, text, &[], inner));
                    None
                }
                _ if is_condition => self.tested(*part, text, &[], state),
                _ => self.statement(*part, text, &[], state),
            };
        }
        succeeded
    }

    pub(super) fn and_or(
        &mut self,
        operator: &str,
        left_succeeded: Option<State>,
        (right, redirects): (Node, &[Node]),
        text: &[u8],
        state: &mut State,
    ) -> Option<State> {
        let is_and = operator == "&&";
        let left_is_test = left_succeeded.as_ref().is_some_and(|succeeded| succeeded.is_conditional);
        let mut inner = if is_and { left_succeeded.unwrap_or_else(|| state.clone()) } else { state.conditional() };
        let succeeded = self.statement(right, text, redirects, &mut inner);
        let right_is_test = succeeded.as_ref().is_some_and(|succeeded| succeeded.is_conditional);
        let succeeded = is_and.then(|| succeeded.unwrap_or_else(|| inner.clone()));
        state.merge(inner);
        let never_fails = matches!(&text[right.byte_range()], b"true" | b":");
        succeeded.or_else(|| (left_is_test && right_is_test && !never_fails).then(|| state.conditional()))
    }

    /// Returns whether the subshell's exit status is the answer of a test.
    pub(super) fn subshell(
        &mut self,
        state: &mut State,
        run: impl FnOnce(&mut Self, &mut State) -> Option<State>,
    ) -> bool {
        let mut inner = state.clone();
        let succeeded = run(self, &mut inner);
        state.take_changes(&inner);
        inner.may_have_exited || succeeded.is_some_and(|succeeded| succeeded.is_conditional)
    }

    /// The commands in `$(…)` and `<(…)`. Those inside `${…}` may not run.
    pub(super) fn substitutions(&mut self, node: Node, text: &[u8], state: &mut State) {
        if node.kind().ends_with("_substitution") {
            self.subshell(state, |this, inner| this.sequence(&children(node), text, inner));
        } else if node.kind() != "expansion" && self.depth < DEEPEST_NESTING && has_substitution(node, text) {
            self.depth += 1;
            children(node).into_iter().for_each(|child| self.substitutions(child, text, state));
            self.depth -= 1;
        }
    }
}

fn has_substitution(node: Node, text: &[u8]) -> bool {
    text[node.byte_range()].iter().any(|byte| b"(`".contains(byte))
}
