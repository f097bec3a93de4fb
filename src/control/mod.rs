//! `guarded-bashctl`: its command line, from which the man pages and completions are made too.

mod agents;
mod check;
mod config_file;
mod desk;
mod doctor;
mod init;
mod log;
mod manual;
mod rules;
mod suggest;
mod undo;
mod why;

use crate::path::{Canonical, Last};
use crate::policy::{Policy, Situation, Verdict};
use crate::text::{complain, quoted};
use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};
use std::path::Path;
use std::process::ExitCode;

/// Inspect and manage guarded-bash, the shell that asks before a command leaves the workspace
#[derive(Parser)]
#[command(name = "guarded-bashctl", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Agents(agents::Command),
    /// Answer requests from all guarded shells, in a second terminal
    Desk,
    /// Judge a command or script without running it
    ///
    /// Exits 0 if nothing would be asked or denied, 1 if something would, and 2 on an error.
    Check(check::Arguments),
    /// Explain the verdicts on a path
    Why(why::Arguments),
    /// Add a rule that allows a path or a command
    Allow(rules::NewRule),
    /// Add a rule that denies a path or a command
    Deny(rules::NewRule),
    /// List your rules and saved answers
    Grants,
    /// Remove a rule or a saved answer
    Revoke(rules::Revocation),
    /// Write a commented config file
    Init(init::Init),
    /// List what recent commands took, or bring it back
    Undo(undo::Arguments),
    /// Show what was asked about or refused
    Log(log::Arguments),
    /// Print the smallest policy that would have allowed what the log shows
    Suggest(log::Filter),
    /// Check the installation, the policy and each agent
    Doctor,
    /// Print a shell's completion script
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    Man {
        /// Made if it is missing
        folder: std::path::PathBuf,
    },
}

/// Like `println!`, but a closed pipe is an error to pass up, not a panic.
macro_rules! say {
    ($($argument:tt)*) => {
        std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", format_args!($($argument)*)))?
    };
}
use say;

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Agents(command) => agents::run(command),
        Command::Desk => desk::run(),
        Command::Check(arguments) => check::run(&arguments),
        Command::Why(arguments) => why::run(&arguments),
        Command::Allow(rule) => rules::add(&rule, Verdict::Allow),
        Command::Deny(rule) => rules::add(&rule, Verdict::Deny),
        Command::Grants => rules::list(),
        Command::Revoke(revocation) => rules::revoke(&revocation),
        Command::Init(init) => init::init(&init),
        Command::Undo(arguments) => undo::run(&arguments),
        Command::Log(arguments) => log::run(&arguments),
        Command::Suggest(filter) => suggest::run(&filter),
        Command::Doctor => doctor::run(),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { folder } => manual::pages(&folder),
    }
}

pub fn main() -> ExitCode {
    let is_keeper = std::env::args_os().next().is_some_and(|name| name == desk::keeper::NAME);
    let result = if is_keeper { desk::keeper::run() } else { run(Cli::parse().command) };
    result.unwrap_or_else(|error| {
        if error.downcast_ref::<std::io::Error>().is_none_or(|error| error.kind() != std::io::ErrorKind::BrokenPipe) {
            complain(&format!("guarded-bashctl: {error:#}\n"));
        }
        ExitCode::from(2)
    })
}

/// A path from the command line.
fn resolve(path: &Path) -> Canonical {
    crate::context::current_folder().unwrap_or_else(Canonical::root).resolve(path, Last::Follow)
}

/// The policy in force here or, with `--workspace`, for a shell in that folder. Also returns where that shell is.
fn load_policy(workspace: Option<&Path>) -> Result<(Policy, Option<Canonical>)> {
    let mut situation = Situation::here(nix::unistd::Pid::parent());
    if let Some(folder) = workspace.map(resolve) {
        ensure!(!folder.exists() || folder.is_folder(), "the workspace {} is not a folder", quoted(&folder));
        situation.folder = situation.folder.filter(|current| current.is_within(&folder)).or(Some(folder.clone()));
        situation.workspace = Some(crate::context::Workspace::of(vec![folder]));
    }
    Ok((Policy::load(&situation)?, situation.folder))
}
