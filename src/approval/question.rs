//! What a person is asked, at the terminal or the desk, and what they can answer.

use crate::judge::Finding;
use crate::policy::{Layer, Policy};
use crate::text::{escaped, shortened};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

const MOST_COMMAND_LINES: usize = 6;

/// All of its text has been escaped.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Question {
    pub agent: Option<String>,
    pub workspace: Option<String>,
    pub command: Vec<String>,
    pub items: Vec<Item>,
    /// What "session" and "always" would allow. Empty if they are not offered.
    pub remembers: Vec<String>,
    pub seconds: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Item {
    pub what: String,
    pub rule: String,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Once,
    Session,
    Always,
    No(Option<String>),
}

pub fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

impl Question {
    pub fn new(policy: &Policy, command: &str, findings: &[Finding]) -> Self {
        let item = |finding: &Finding| Item {
            what: finding.sentence(),
            rule: if finding.ruling.layer == Layer::Fallback {
                finding.ruling.name.to_string()
            } else {
                finding.ruling.to_string()
            },
            reason: finding.ruling.reason.as_deref().map(escaped),
        };
        let scopes: Option<Vec<_>> = findings.iter().map(|finding| finding.lasting_scope(policy)).collect();
        let mut lines = command.trim().lines();
        let mut command: Vec<_> =
            lines.by_ref().take(MOST_COMMAND_LINES).map(|line| shortened(&escaped(line), 300)).collect();
        command.extend(
            Some(lines.count())
                .filter(|&more| more > 0)
                .map(|more| format!("… and {}", crate::text::counted(more, "more line"))),
        );
        Self {
            agent: policy.caller.agent.as_deref().map(escaped),
            workspace: policy.workspace().main_folder().map(escaped),
            command,
            items: distinct(findings.iter().map(item)),
            remembers: distinct(scopes.into_iter().flatten().map(|scope| scope.describe(policy.places()))),
            seconds: policy.settings.prompt_timeout.as_secs(),
        }
    }

    /// The question as lines of at most `width` columns. Each is marked true if it is one of the things asked for.
    pub fn lines(&self, width: usize) -> Vec<(String, bool)> {
        let mut lines = Vec::new();
        let mut push = |first: &str, text: &str, is_item: bool| {
            let indent = " ".repeat(first.chars().count().max(4));
            let options = textwrap::Options::new(width).initial_indent(first).subsequent_indent(&indent);
            let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
            lines.extend(textwrap::wrap(text, options).into_iter().map(|line| (line.into_owned(), is_item)));
        };
        for (index, line) in self.command.iter().enumerate() {
            push(if index == 0 { "  $ " } else { "    " }, line, false);
        }
        for (index, item) in self.items.iter().enumerate() {
            match item.what.find(" (resolves to ").filter(|_| item.what.chars().count() + 2 > width) {
                Some(at) => [("  ", &item.what[..at]), ("    ", &item.what[at + 1..])]
                    .iter()
                    .for_each(|(first, part)| push(first, part, true)),
                None => push("  ", &item.what, true),
            }
            if self.items.get(index + 1).is_none_or(|next| next.rule != item.rule) {
                push("    rule: ", &item.rule, false);
                item.reason.iter().for_each(|reason| push("    reason: ", reason, false));
            }
        }
        push("  workspace: ", self.workspace.as_deref().unwrap_or("none"), false);
        for (index, scope) in self.remembers.iter().enumerate() {
            push(
                if index == 0 { "  session and always allow: " } else { "                            " },
                scope,
                false,
            );
        }
        lines
    }

    pub fn choices(&self) -> &'static str {
        match self.remembers.is_empty() {
            true => "[y] once  [n] no  [r] no, with a reason",
            false => "[y] once  [s] this session  [a] always  [n] no  [r] no, with a reason",
        }
    }

    /// The yes that a word stands for, if it is on offer.
    pub fn yes_for(&self, word: &str) -> Option<Answer> {
        match word.to_lowercase().as_str() {
            "y" | "yes" | "o" | "once" => Some(Answer::Once),
            "s" | "session" if !self.remembers.is_empty() => Some(Answer::Session),
            "a" | "always" if !self.remembers.is_empty() => Some(Answer::Always),
            _ => None,
        }
    }
}
