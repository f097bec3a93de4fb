//! Man pages and completions, made from the command line's definition.

use super::Cli;
use anyhow::{Context, Result};
use clap::{Arg, Command, CommandFactory};
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

/// The shell hands its arguments to bash, so this definition serves only its man page.
fn shell() -> Command {
    let about = "A stand-in for bash that asks or refuses before a command reaches outside the workspace";
    let details = "Real bash runs the command. Outside the workspace nothing is read, changed or deleted unless a rule or a \
        person said yes. A refusal exits 126 and says what to do next. Everything else is done with guarded-bashctl(1).";
    let environment = "GUARDED_BASH_WORKSPACE: the workspace's folders, separated by colons. The default is the git work tree.\n\n\
        GUARDED_BASH_PROFILE: default, ci, container or personal.\n\n\
        GUARDED_BASH_MODE: enforce, or audit to log and stop nothing.\n\n\
        GUARDED_BASH_CONFIG: one more config file, read after ~/.config/guarded-bash/config.toml.\n\n\
        GUARDED_BASH_SESSION: names the session that answers are remembered for.\n\n\
        GUARDED_BASH_AGENT: names the agent, for rules that are limited to one.";
    let arguments = Arg::new("arguments").value_name("BASH ARGUMENTS").num_args(0..).help("Exactly those of bash(1)");
    let command = Command::new("guarded-bash").version(env!("CARGO_PKG_VERSION")).about(about).long_about(details);
    command.after_long_help(environment).arg(arguments).disable_help_flag(true).disable_version_flag(true)
}

pub fn pages(folder: &Path) -> Result<ExitCode> {
    let write = || {
        std::fs::create_dir_all(folder).and_then(|()| {
            [shell(), Cli::command()].into_iter().try_for_each(|command| clap_mangen::generate_to(command, folder))
        })
    };
    write().with_context(|| format!("cannot write to {}", crate::text::quoted(folder)))?;
    Ok(ExitCode::SUCCESS)
}

pub fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "guarded-bashctl", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
