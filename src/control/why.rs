//! `why`: the verdict on each access to one path, and the rule behind it.

use super::{load_policy, say};
use crate::approval::allow_command;
use crate::effects::Access;
use crate::judge::Judge;
use crate::path::{Canonical, Last, PathValue};
use crate::policy::{Actor, Query};
use crate::text::{escaped, quoted};
use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Judge as a shell in this workspace would
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The file or folder, which need not exist
    path: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (policy, folder) = load_policy(arguments.workspace.as_deref())?;
    let base = folder.unwrap_or_else(Canonical::root);
    let path = PathValue::new(&arguments.path, &base, Last::Follow);
    match policy.workspace().main_folder() {
        Some(folder) if policy.workspace().contains(path.canonical()) => {
            say!("{path} is inside the workspace {}", quoted(folder))
        }
        Some(folder) => say!("{path} is outside the workspace {}", quoted(folder)),
        None => say!("{path}: a shell here has no workspace"),
    }
    // Deleting a link leaves what it points to.
    let entry = PathValue::new(&arguments.path, &base, Last::Keep);
    for (access, path) in [(Access::Read, &path), (Access::Write, &path), (Access::Delete, &entry)] {
        let is_whole_tree = access == Access::Delete && path.canonical().is_folder();
        let finding = Judge(&policy).access(&Query {
            is_whole_tree,
            folder: Some(&base),
            ..Query::new(access, path, &Actor::shell())
        });
        say!("  {:6}  {:5}  {}", access.to_string(), finding.verdict(), finding.ruling);
        let notes = finding.ruling.reason.as_deref().map(escaped).into_iter();
        for note in notes.chain(allow_command(&finding, &policy).map(|command| format!("to allow it: {command}"))) {
            say!("{:17}{note}", "");
        }
    }
    Ok(ExitCode::SUCCESS)
}
