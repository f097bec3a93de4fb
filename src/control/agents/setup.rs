//! `setup`: shows a change to an agent's settings, makes it, and keeps a receipt by which it can be undone.

use super::Agent;
use super::edit::{Edit, FileEdits};
use super::kit::Kit;
use super::plan::{PLUGIN, Plan};
use crate::context::Places;
use crate::context::replace_file;
use crate::control::say;
use crate::path::Canonical;
use crate::policy::config::read_text;
use crate::text::{complain, escaped};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const VERSION: u64 = 1;

#[derive(clap::Args)]
pub struct Arguments {
    /// The agent whose settings are changed
    agent: Agent,
    /// Do not ask before making the change
    #[arg(long, short)]
    yes: bool,
    /// Take the change back, and keep what else has changed since
    #[arg(long)]
    undo: bool,
}

#[derive(Deserialize, Serialize)]
struct Receipt {
    version: u64,
    files: Vec<Record>,
}

#[derive(Deserialize, Serialize)]
struct Record {
    edits: FileEdits,
    /// `None` if there was no file.
    before: Option<String>,
    after: String,
}

/// `None` stands for no file.
struct Change {
    file: PathBuf,
    old: Option<String>,
    new: Option<String>,
}

impl Record {
    fn undone(&self, current: Option<&str>) -> Result<Option<String>> {
        if current == Some(&self.after) {
            return Ok(self.before.clone());
        }
        current.map(|text| self.edits.reverted(text, self.before.as_deref().unwrap_or_default())).transpose()
    }
}

fn read_receipt(file: &Path) -> Result<Vec<Record>> {
    let Some(text) = fs::exists(file)?.then(|| fs::read(file)).transpose()? else { return Ok(Vec::new()) };
    let stored: serde_json::Value = serde_json::from_slice(&text)?;
    ensure!(stored["version"].as_u64().is_none_or(|version| version <= VERSION), "it is from a newer guarded-bash");
    Ok(serde_json::from_value::<Receipt>(stored)?.files)
}

/// Without a receipt, what an edit replaced is not known, and a switch may be the user's own.
fn without_receipt(edits: &FileEdits, current: Option<&str>) -> Result<Option<String>> {
    let mut edits = edits.clone();
    edits.edits.retain(|edit| !matches!(edit, Edit::Set { value, .. } if value.is_boolean()));
    current.map(|text| edits.reverted(text, "")).transpose()
}

/// The changes to make, and the records of the next receipt.
fn changes(plan: &Plan, earlier: &[Record], undoes: bool) -> Result<(Vec<Change>, Vec<Record>)> {
    let (mut changes, mut records) = (Vec::new(), Vec::new());
    for record in earlier.iter().filter(|record| plan.files.iter().all(|edits| edits.file != record.edits.file)) {
        let old = read_text(&record.edits.file)?;
        changes.push(Change { file: record.edits.file.clone(), new: record.undone(old.as_deref())?, old });
    }
    for edits in &plan.files {
        let old = read_text(&edits.file)?;
        let before = match earlier.iter().find(|record| record.edits.file == edits.file) {
            Some(record) => record.undone(old.as_deref())?,
            None => without_receipt(edits, old.as_deref())?,
        };
        if undoes {
            changes.push(Change { file: edits.file.clone(), old, new: before });
            continue;
        }
        // An alias for another installation has to go. Settings are replaced where they stand.
        let current = old.as_deref().unwrap_or_default();
        let mut after = edits.applied(current)?;
        if after != current && edits.line().is_some() {
            after = edits.applied(before.as_deref().unwrap_or_default())?;
        }
        changes.push(Change { file: edits.file.clone(), old, new: Some(after.clone()) });
        records.push(Record { edits: edits.clone(), before, after });
    }
    changes.retain(|change| change.old != change.new);
    Ok((changes, records))
}

impl Change {
    /// With no lines of context, which could hold the user's keys.
    fn show(&self) -> Result<()> {
        let verb = if self.old.is_none() { "Create" } else { self.new.as_ref().map_or("Remove", |_| "Change") };
        say!("{verb} {}:", escaped(&self.file));
        let [old, new] = [&self.old, &self.new].map(|text| text.as_deref().unwrap_or_default());
        let difference = similar::TextDiff::from_lines(old, new);
        for line in difference.iter_all_changes().filter(|line| line.tag() != similar::ChangeTag::Equal) {
            say!("  {} {}", line.tag(), escaped(line.value().trim_end().replace('\t', "    ")));
        }
        Ok(())
    }

    fn make(&self) -> Result<()> {
        if let Some(text) = &self.new {
            return replace_file(&self.file, text);
        }
        fs::remove_file(Canonical::new(&self.file))
            .with_context(|| format!("cannot remove {}", escaped(&self.file)))?;
        // An agent would complain of an empty plugin.
        if let Some(depth) = self.file.ancestors().take(3).position(|folder| folder.ends_with(PLUGIN)) {
            self.file.ancestors().skip(1).take(depth).for_each(|folder| _ = fs::remove_dir(folder));
        }
        Ok(())
    }
}

fn confirm() -> Result<bool> {
    ensure!(std::io::stdin().is_terminal(), "nothing was changed: there is no terminal to ask on, so add --yes");
    complain("Make this change? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&&*answer.trim().to_lowercase()))
}

pub fn run(&Arguments { agent, yes, undo }: &Arguments) -> Result<ExitCode> {
    let kit = Kit::find(Places::from_environment())?;
    let plan = Plan::of(agent, &kit)?;
    let receipt = kit.places.in_state(format!("setup/{agent}.json"))?;
    let earlier = read_receipt(&receipt).with_context(|| format!("cannot read {}", escaped(&receipt)))?;
    let (changes, files) = changes(&plan, &earlier, undo)?;
    changes.iter().try_for_each(Change::show)?;
    if let Some(note) = plan.note.filter(|_| !undo && !changes.is_empty()) {
        say!("{note}");
    }
    if !changes.is_empty() && !yes && !confirm()? {
        say!("Nothing was changed.");
        return Ok(ExitCode::FAILURE);
    }
    for change in &changes {
        ensure!(read_text(&change.file)? == change.old, "{} has just been changed: try again", escaped(&change.file));
    }
    // The receipt outlasts the change on both sides, so that one cut short can be undone.
    if !undo {
        plan.helper.iter().try_for_each(|helper| helper.install())?;
        replace_file(&receipt, &serde_json::to_string(&Receipt { version: VERSION, files })?)?;
    }
    changes.iter().try_for_each(Change::make)?;
    if undo && !earlier.is_empty() {
        fs::remove_file(&receipt)?;
    }
    match (undo, changes.is_empty()) {
        (false, false) => say!("{agent} is guarded from its next start. To undo: guarded-bashctl setup {agent} --undo"),
        (false, true) => say!("{agent} is already set up."),
        (true, false) => say!("{agent} is no longer guarded."),
        (true, true) => say!("{agent} is not set up, so there is nothing to undo."),
    }
    Ok(ExitCode::SUCCESS)
}
