//! Puts agents behind the guard: `run`, `setup` and `hook`.

mod codex;
mod diagnose;
mod document;
mod edit;
mod hook;
mod kit;
mod launch;
mod plan;
mod protocol;
mod setup;

use anyhow::Result;
use clap::ValueEnum;
use std::process::ExitCode;

pub use diagnose::diagnose;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start an agent behind the guard, changing none of its settings
    ///
    /// Its shell, workspace and session are pinned. A program that is not a known agent gets SHELL set, and a
    /// guarded `bash` first on PATH.
    Run(launch::Arguments),
    /// Put an agent behind the guard for good, or undo that
    Setup(setup::Arguments),
    /// Answer an agent's pre-tool hook, which `setup` and `run` install
    ///
    /// Reads the agent's JSON from standard input. Exits 2, which blocks the command, on a denial and on any error.
    Hook {
        /// claude, codex, gemini or goose
        agent: Agent,
    },
}

/// Each is named as its program is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Pi,
    Aider,
    Goose,
}

impl std::fmt::Display for Agent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(std::fmt::Error)?.get_name())
    }
}

impl Agent {
    /// The variable of its own by which it chooses its shell.
    fn shell_variable(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("CLAUDE_CODE_SHELL"),
            Self::Goose => Some("GOOSE_SHELL"),
            _ => None,
        }
    }
}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(arguments) => launch::run(&arguments),
        Command::Setup(arguments) => setup::run(&arguments),
        Command::Hook { agent } => hook::run(agent),
    }
}
