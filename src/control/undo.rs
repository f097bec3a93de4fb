//! `undo`: lists the store, and restores one command's files.

use super::say;
use crate::context::Places;
use crate::path::Canonical;
use crate::text::{complain, counted, escaped, first_few, shortened};
use crate::undo::{self, Item, Record};
use crate::work::Assessor;
use anyhow::{Context, Result};
use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Restore the command with this id
    #[arg(conflicts_with = "last")]
    id: Option<String>,
    /// Restore the newest command
    #[arg(long)]
    last: bool,
    /// Replace newer work without asking. It is kept in its turn
    #[arg(long)]
    force: bool,
    /// List every command and every path
    #[arg(long, conflicts_with_all = ["id", "last"])]
    all: bool,
}

const FEW_RECORDS: usize = 10;

/// Unlike a place in the list, it stays the same while other commands run.
fn id_of(record: &Record) -> String {
    format!("{:06x}", record.id / 1000 % (1 << 24))
}

pub fn local_time(time: jiff::Timestamp) -> String {
    time.to_zoned(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let places = Places::from_environment();
    let has_content = |record: &Record| record.read().map_or(true, |(_, items)| !items.is_empty());
    let mut records = undo::records(&places).into_iter().filter(|record| record.bytes > 0 || has_content(record));
    let chosen = match &arguments.id {
        Some(id) => records
            .find(|record| id_of(record) == *id)
            .with_context(|| format!("no command has the id {}", crate::text::quoted(id)))?,
        None if arguments.last => records.next().context("nothing has been kept")?,
        None => return list(&places, &records.collect::<Vec<_>>(), arguments.all),
    };
    restore(&chosen, arguments.force)
}

fn list(places: &Places, records: &[Record], is_whole: bool) -> Result<ExitCode> {
    let few = |count: usize| if is_whole { usize::MAX } else { count };
    for record in records.iter().take(few(FEW_RECORDS)) {
        let Ok((heading, items)) =
            record.read().inspect_err(|error| complain(&format!("{}  unreadable: {error:#}\n", id_of(record))))
        else {
            continue;
        };
        say!("{}  {}  {}", id_of(record), local_time(heading.time), shortened(&escaped(&heading.command), few(50)));
        let files: Vec<_> =
            items.iter().filter(|item| !matches!(item, Item::Folder { .. })).filter_map(Item::path).collect();
        let names = first_few(files.iter().map(|path| places.as_word(path)), few(3));
        say!(
            "        {}",
            if files.is_empty() {
                "folders or commits only".into()
            } else {
                format!("{}: {names}", counted(files.len(), "file"))
            }
        );
    }
    match records.len() {
        0 => say!("Nothing has been kept."),
        count if count > few(FEW_RECORDS) => {
            say!("{} older: --all lists them. Restore with: guarded-bashctl undo ID", count - FEW_RECORDS)
        }
        _ => say!("Restore with: guarded-bashctl undo ID, or --last"),
    }
    Ok(ExitCode::SUCCESS)
}

fn restore(record: &Record, is_forced: bool) -> Result<ExitCode> {
    let (heading, items) = record.read()?;
    let workspace = heading.workspace.as_ref().map(|folder| folder.to_canonical());
    let (policy, _) = super::load_policy(workspace.as_ref().map(Canonical::as_path))?;
    let assessor = Assessor::new(&policy, crate::fence::Strength::of_kernel(), None);
    let (mut snapshots, mut replaced) = (Default::default(), None::<Record>);
    let mut may_replace = |path: &Canonical| {
        let asks = || {
            complain(&format!("{} holds newer work. Replace it? [y/N] ", policy.places().as_word(path)));
            stdin().lines().next().and_then(Result::ok).is_some_and(|answer| ["y", "yes"].contains(&answer.trim()))
        };
        let mut keep = || -> Result<()> {
            let record = replaced.take().map_or_else(|| Record::begin(&policy, "guarded-bashctl undo"), Ok)?;
            replaced.insert(record).add(std::slice::from_ref(path), &[], false)
        };
        assessor.is_committed(path, &mut snapshots) || (is_forced || stdin().is_terminal() && asks()) && keep().is_ok()
    };
    let outcome = record.restore(&items, &mut may_replace);

    let names = |paths: &[Canonical]| first_few(paths.iter().map(|path| policy.places().as_word(path)), 10);
    say!("Undoing: {}", shortened(&escaped(&heading.command), 70));
    say!(
        "restored {}{}{}",
        counted(outcome.restored.len(), "file"),
        if outcome.restored.is_empty() { "" } else { ": " },
        names(&outcome.restored)
    );
    if outcome.restored.is_empty() && outcome.left.is_empty() && outcome.failures.is_empty() {
        say!("Everything is in place already.");
    }
    for item in &items {
        if let Item::Note { text } = item {
            say!("To bring its commits back, run: {}", escaped(text));
        }
    }
    if !outcome.left.is_empty() {
        complain(&format!(
            "left alone, since newer work is there: {}\n--force replaces a file, and keeps the newer one for undo.\n",
            names(&outcome.left)
        ));
    }
    outcome.failures.iter().for_each(|error| complain(&format!("guarded-bashctl: {error:#}\n")));
    Ok(ExitCode::from(u8::from(!outcome.left.is_empty() || !outcome.failures.is_empty())))
}
