//! Preflight, for the text or script that the caller gave.

use super::advance;
use super::script::{find_script, open_regular, read_ahead};
use crate::approval::{Pass, as_typed};
use crate::effects::Access;
use crate::invocation::{Invocation, Source};
use crate::judge::{Finding, Judge, Subject};
use crate::path::Canonical;
use crate::policy::{Actor, Layer, Policy, Query, Verdict};
use crate::text::shell_line;
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;

const MOST_NEW_FILES: usize = 64;

/// What is known of a run before it starts.
#[derive(Default)]
pub struct Preview {
    /// What the caller asked for, as prompts and the log show it.
    pub command: String,
    /// The script that the caller named, if it may be read.
    pub script: Option<Canonical>,
    /// The text is one simple command, so nothing comes before its refusal.
    pub is_one_command: bool,
    /// The first program that the guard will be asked about.
    pub first_program: Option<String>,
    pub new_files: Vec<Canonical>,
    pub pass: Option<Pass>,
    /// Those that are not allowed.
    pub findings: Vec<Finding>,
}

impl Preview {
    pub fn new(
        policy: &Policy,
        folder: Option<&Canonical>,
        arguments: &[OsString],
        how: &Invocation,
        is_interactive: bool,
    ) -> Self {
        let mut this = Self::default();
        let text = match how.source {
            Source::Text(index) => Some(this.open_text(policy, arguments[index + 1].as_bytes())),
            Source::File(index) => this.open_script(policy, &arguments[index + 1], folder),
            Source::Stdin => {
                std::io::stdin().as_fd().try_clone_to_owned().ok().and_then(|stdin| read_ahead(stdin.into()))
            }
        };
        if !matches!(how.source, Source::Text(_)) {
            this.command = shell_line(arguments);
        }
        if let Some(text) = text.filter(|_| !how.runs_nothing && !is_interactive) {
            this.judge(policy, &text, folder, how);
        }
        this
    }

    /// An agent's wrapper is left to the gate: it is long, always the same, and hides the folder from preflight.
    fn open_text(&mut self, policy: &Policy, text: &[u8]) -> Vec<u8> {
        let whole = String::from_utf8_lossy(text);
        self.command = as_typed(&whole);
        self.pass = Pass::take(policy.places(), &whole, &self.command);
        let is_wrapped = self.command != whole && whole.as_bytes() == text;
        self.is_one_command = !text.iter().any(|byte| b";&|(`\n>".contains(byte)) && !text.starts_with(b"eval");
        if is_wrapped { self.command.as_bytes() } else { text }.into()
    }

    /// The caller named the script, so it may be read unless a rule says otherwise.
    fn open_script(&mut self, policy: &Policy, name: &OsString, folder: Option<&Canonical>) -> Option<Vec<u8>> {
        let script = find_script(name, folder)?;
        let finding = Judge(policy).access(&Query::new(Access::Read, &script, &Actor::shell()));
        if finding.verdict() != Verdict::Allow && finding.ruling.layer != Layer::Fallback {
            self.findings.push(finding);
            return None;
        }
        read_ahead(open_regular(self.script.insert(script.canonical().clone()))?)
    }

    fn judge(&mut self, policy: &Policy, text: &[u8], folder: Option<&Canonical>, how: &Invocation) {
        let report = Judge(policy).text(text, folder, how);
        let external =
            report.steps.iter().filter(|step| !step.effects.uses.is_empty() || step.effects.entry.is_empty());
        let mut programs = external.filter(|step| !advance::is_listed(&step.effects.entry));
        self.first_program = programs.find_map(|step| step.words.first()?.value()?.to_str()).map(String::from);
        let written = report.findings.iter().filter_map(|finding| match &finding.subject {
            Subject::Path { access: Access::Write, path, .. } => Some(path.canonical()),
            _ => None,
        });
        self.new_files = written.take(MOST_NEW_FILES).filter(|path| !path.exists()).cloned().collect();
        self.findings.extend(report.findings.into_iter().filter(|finding| finding.verdict() != Verdict::Allow));
    }
}
