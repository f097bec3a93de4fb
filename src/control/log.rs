//! `log`: shows, filters and follows the audit log.

use super::undo::local_time;
use super::{resolve, say};
use crate::audit::{self, Entry, Outcome};
use crate::context::Places;
use crate::text::{escaped, shortened};
use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Filter {
    /// Only this workspace
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Only this agent
    #[arg(long)]
    agent: Option<String>,
    /// Only this session
    #[arg(long)]
    session: Option<String>,
    /// Only what ended this way
    #[arg(long)]
    outcome: Option<Outcome>,
    /// Only what is younger than this, such as 30m or 2h
    #[arg(long, value_name = "AGE")]
    since: Option<jiff::SignedDuration>,
    /// Only what mentions this text
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    filter: Filter,
    /// Show the newest N entries; 0 shows all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    last: usize,
    /// Go on printing entries as they come
    #[arg(short, long)]
    follow: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Filter {
    pub fn select(&self, mut entries: Vec<Entry>) -> Vec<Entry> {
        let workspace = self.workspace.as_deref().map(|folder| escaped(resolve(folder)));
        let now = jiff::Timestamp::now();
        entries.retain(|entry| {
            let mentions = |text: &String| {
                [&entry.what, &entry.command].into_iter().chain(&entry.resolved).any(|own| own.contains(text))
            };
            (workspace.is_none() || workspace == entry.workspace)
                && (self.agent.is_none() || self.agent == entry.agent)
                && self.session.as_ref().is_none_or(|session| *session == entry.session)
                && self.outcome.is_none_or(|outcome| outcome == entry.outcome)
                && self.since.is_none_or(|age| now.duration_since(entry.time) <= age)
                && self.grep.as_ref().is_none_or(mentions)
        });
        entries
    }
}

fn show(entries: &[Entry], as_json: bool) -> Result<()> {
    for entry in entries {
        if as_json {
            say!("{}", serde_json::to_string(entry)?);
            continue;
        }
        let outcome = serde_json::to_value(entry.outcome)?;
        let answer = entry.answer.as_ref().map(|answer| format!(": {answer}")).unwrap_or_default();
        let agent = entry.agent.as_ref().map(|agent| format!("  [{agent}]")).unwrap_or_default();
        let heading = format!(
            "{}  {} ({}{answer}){agent}",
            local_time(entry.time),
            outcome.as_str().unwrap_or_default(),
            entry.answered_by
        );
        let lines = [
            heading,
            format!("  {}", entry.what),
            format!("  rule: {} ({})", entry.rule, entry.source),
            format!("  $ {}", shortened(&entry.command, 200)),
        ];
        say!("{}", lines.map(escaped).join("\n"));
    }
    Ok(())
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let mut reader = audit::Reader::new(&Places::from_environment());
    let entries = arguments.filter.select(reader.read_new());
    let skipped = if arguments.last == 0 { 0 } else { entries.len().saturating_sub(arguments.last) };
    show(&entries[skipped..], arguments.json)?;
    if entries.is_empty() && !arguments.json && !arguments.follow {
        say!("Nothing matching has been asked about or refused.");
    }
    if !arguments.follow {
        return Ok(ExitCode::SUCCESS);
    }
    loop {
        std::thread::sleep(Duration::from_millis(200));
        show(&arguments.filter.select(reader.read_new()), arguments.json)?;
    }
}
