//! The audit log: one JSON line for each thing that was asked about or refused.

mod mask;
mod reader;

use crate::context::{Places, lock_folder};
use crate::judge::{Finding, Subject};
use crate::policy::grants::Scope;
use crate::policy::{Policy, Verdict};
use crate::text::{complain, escaped, shortened};
use crate::wire::GATE_VARIABLE;
use anyhow::Result;
use nix::fcntl::{FallocateFlags, fallocate};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

pub use mask::mask_secrets;
pub use reader::Reader;

pub const VERSION: u32 = 1;
/// The log is this size at most, and so is the one older file that is kept.
const LARGEST_FILE: u64 = 4 << 20;
/// Kept ready past the end of the log, for when the disk has filled up.
const RESERVE: i64 = 128 << 10;
const LONGEST_COMMAND: usize = 2000;
const MOST_ENTRIES_AT_ONCE: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Allowed,
    Refused,
    /// Audit mode let it through.
    Audited,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Entry {
    pub version: u32,
    pub time: jiff::Timestamp,
    pub session: String,
    pub agent: Option<String>,
    pub workspace: Option<String>,
    pub command: String,
    pub program: String,
    pub access: String,
    pub typed: Option<String>,
    pub resolved: Option<String>,
    /// The whole of it in words.
    pub what: String,
    pub rule: String,
    pub source: String,
    pub verdict: Verdict,
    pub outcome: Outcome,
    /// `tty`, `desk`, `rule`, `timeout`, `nobody` or `audit`.
    pub answered_by: String,
    pub answer: Option<String>,
    /// The Landlock ABI in force, or zero.
    pub fence: i32,
    /// What would have to be allowed for it to pass. Missing if nothing lasting can be.
    pub scope: Option<Scope>,
}

/// How a set of findings was settled.
pub struct Record<'a> {
    pub command: &'a str,
    pub outcome: Outcome,
    pub answered_by: &'a str,
    pub answer: Option<&'a str>,
    pub fence: i32,
}

/// The older file, then the current one.
fn files(places: &Places) -> [PathBuf; 2] {
    ["log.1.jsonl", "log.jsonl"].map(|name| places.state.as_path().join(name))
}

/// A disk that is full or read-only stops nothing. What a refusal does not say itself then goes to stderr.
pub fn record(policy: &Policy, findings: &[Finding], record: &Record) {
    let command = shortened(&mask_secrets(record.command), LONGEST_COMMAND);
    let entry = |finding: &Finding| {
        let what = mask_secrets(&finding.sentence());
        let holds_secret = what != finding.sentence() && matches!(finding.subject, Subject::Command { .. });
        let can_last = finding.verdict() == Verdict::Ask && finding.lasting_scope(policy).is_some() && !holds_secret;
        let is_veiled = matches!(finding.subject, Subject::Path { veil: Some(_), .. });
        Entry {
            version: VERSION,
            time: jiff::Timestamp::now(),
            session: policy.session().into(),
            agent: policy.caller.agent.clone(),
            workspace: policy.workspace().main_folder().map(escaped),
            command: command.clone(),
            program: finding.actor.name.clone(),
            access: finding.kind(),
            typed: finding.shown_path().map(|path| escaped(path.typed().as_os_str())),
            resolved: finding.shown_path().map(|path| escaped(path.canonical())),
            what,
            rule: finding.ruling.name.to_string(),
            source: finding.ruling.source(),
            verdict: finding.verdict(),
            outcome: record.outcome,
            answered_by: record.answered_by.into(),
            answer: record.answer.map(mask_secrets),
            fence: record.fence,
            scope: if is_veiled { finding.lasting_scope(policy) } else { finding.own_scope() }.filter(|_| can_last),
        }
    };
    let lines =
        findings.iter().take(MOST_ENTRIES_AT_ONCE).filter_map(|finding| serde_json::to_string(&entry(finding)).ok());
    let lines: String = lines.map(|line| line + "\n").collect();
    // Inside another guard the log is out of reach by design.
    if !lines.is_empty()
        && let Err(error) = append(policy.places(), &lines)
        && std::env::var_os(GATE_VARIABLE).is_none()
    {
        let entries = if record.outcome == Outcome::Refused { "" } else { &lines };
        complain(&format!("guarded-bash: what follows cannot be logged: {error:#}\n{entries}"));
    }
}

fn append(places: &Places, lines: &str) -> Result<()> {
    let [older, current] = files(places);
    places.in_state(&current)?;
    let _lock = lock_folder(&places.state)?;
    if current.metadata().is_ok_and(|file| file.len() + lines.len() as u64 > LARGEST_FILE) {
        fs::rename(&current, older)?;
    }
    let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(current)?;
    let length = file.metadata()?.len();
    // Half a line would spoil the next one too.
    let mut last = [b'\n'];
    _ = file.read_at(&mut last, length.saturating_sub(1));
    let start = if last == [b'\n'] { "" } else { "\n" };
    file.write_all([start, lines].concat().as_bytes()).inspect_err(|_| _ = file.set_len(length))?;
    _ = fallocate(&file, FallocateFlags::FALLOC_FL_KEEP_SIZE, (length + lines.len() as u64) as i64, RESERVE);
    Ok(())
}
