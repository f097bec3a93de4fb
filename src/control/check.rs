//! `check`: the judge's findings on a text, which is not run.

use super::{load_policy, say};
use crate::approval::distinct;
use crate::fence::Strength;
use crate::invocation::Invocation;
use crate::judge::{Finding, Judge, Report, worst};
use crate::path::Canonical;
use crate::policy::{Policy, Verdict};
use crate::text::{escaped, quoted};
use crate::work::{Assessor, Stake};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::ExitCode;

const LONGEST_FILE: u64 = 16 << 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("text").required(true))]
pub struct Arguments {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Judge as a shell in this workspace would
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The command to judge
    #[arg(short, group = "text", allow_hyphen_values = true)]
    command: Option<OsString>,
    /// The script to judge, or - for standard input
    #[arg(group = "text")]
    file: Option<PathBuf>,
}

/// All that can be said of a text now, with the work that it would discard as things stand.
pub fn judge_text(policy: &Policy, text: &[u8], folder: Option<&Canonical>) -> Report {
    let mut report = Judge(policy).text(text, folder, &Invocation::default());
    let assessor = Assessor::new(policy, Strength::of_kernel(), None);
    let environment: Vec<_> = std::env::vars_os().map(|(name, value)| [name, value].join("=".as_ref())).collect();
    // After a step that changes things, only the gate can tell what is at stake.
    for step in report.steps.iter().filter(|step| step.earlier.is_empty()) {
        let mut stake = Stake::default();
        assessor.step(step, &environment, &|| false, &mut stake);
        let losses = stake.findings(&step.effects.entry, || policy.settings.undo_bytes);
        report.findings.extend(losses.into_iter().map(|loss| Finding { line: Some(step.line), ..loss }));
    }
    report
}

fn read(arguments: &Arguments) -> Result<Vec<u8>> {
    let Some(file) = &arguments.file else { return Ok(arguments.command.clone().unwrap_or_default().into_vec()) };
    let mut text = Vec::new();
    let opened = std::fs::File::open(if file.as_os_str() == "-" { "/dev/stdin".as_ref() } else { file.as_path() });
    opened
        .and_then(|opened| opened.take(LONGEST_FILE + 1).read_to_end(&mut text))
        .with_context(|| format!("cannot read {}", quoted(file)))?;
    ensure!(text.len() as u64 <= LONGEST_FILE, "{} is larger than {} MiB", quoted(file), LONGEST_FILE >> 20);
    ensure!(!text.contains(&0), "{} holds a NUL byte: it is binary or UTF-16, and bash would not run it", quoted(file));
    let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let windows_mark = if text.starts_with("\u{feff}".as_bytes()) { "a byte order mark" } else { "CRLF line ends" };
    ensure!(
        !text.starts_with("\u{feff}".as_bytes()) && !first_line.ends_with(b"\r"),
        "{} has {windows_mark}, which bash takes as part of a word: convert it with dos2unix",
        quoted(file)
    );
    Ok(text)
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let text = read(arguments)?;
    let (policy, folder) = load_policy(arguments.workspace.as_deref())?;
    let report = judge_text(&policy, &text, folder.as_ref());
    let verdict = worst(&report.findings);
    if arguments.json {
        let access = |finding: &Finding| {
            json!({
                "line": finding.line,
                "program": finding.actor.name,
                "access": finding.kind(),
                "path": finding.shown_path().map(|path| escaped(path.typed().as_os_str())),
                "resolved": finding.shown_path().map(|path| escaped(path.canonical())),
                "what": finding.sentence(),
                "verdict": finding.verdict(),
                "rule": finding.ruling.name,
                "source": finding.ruling.source(),
                "reason": finding.ruling.reason,
            })
        };
        let accesses = distinct(report.findings.iter().map(access));
        let workspace: Vec<_> = policy.workspace().folders.iter().map(escaped).collect();
        say!(
            "{}",
            json!({ "verdict": verdict, "workspace": workspace, "accesses": accesses, "deferred": report.deferred })
        );
    } else {
        let line = |finding: &Finding| {
            let reason =
                finding.ruling.reason.as_deref().map(|reason| format!(": {}", escaped(reason))).unwrap_or_default();
            format!(
                "{:5}  line {}: {}\n       rule: {}{reason}",
                finding.verdict(),
                finding.line.unwrap_or(1),
                finding.sentence(),
                finding.ruling
            )
        };
        // The worst comes last, where it is seen.
        let mut findings: Vec<_> = report.findings.iter().collect();
        findings.sort_by_key(|finding| finding.verdict());
        for line in distinct(findings.into_iter().map(line)) {
            say!("{line}");
        }
        for deferred in &report.deferred {
            say!(
                "later  line {}: {}\n       left to run time: {}",
                deferred.line,
                escaped(&deferred.text),
                deferred.why
            );
        }
        say!("verdict: {verdict}");
    }
    Ok(ExitCode::from(u8::from(verdict != Verdict::Allow)))
}
