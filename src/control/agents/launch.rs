//! `run`: becomes an agent whose shell is the guard, by variables and options alone.

use super::document::Document;
use super::kit::{Kit, as_text};
use super::plan::CLAUDE_TOOLS;
use super::{Agent, codex};
use crate::context::{AGENT_VARIABLE, SESSION_VARIABLE, WORKSPACE_VARIABLE, text_variable};
use crate::control::load_policy;
use crate::policy::config::read_text;
use crate::text::{complain, escaped, quoted};
use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::json;
use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const OPENCODE_SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";
/// pi knows these only as its first argument. None of them runs a model.
const PI_SUBCOMMANDS: [&str; 7] = ["install", "remove", "uninstall", "update", "list", "config", "auth"];

#[derive(clap::Args)]
pub struct Arguments {
    /// The agent that the program is, where its name does not say so, as with npx
    #[arg(long)]
    agent: Option<Agent>,
    /// The workspace, in place of the project around the current folder
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "AGENT")]
    words: Vec<OsString>,
}

/// Options go last, where they reach the agent behind any launcher or subcommand, but before a `--`.
fn add_options(words: &mut Vec<OsString>, options: impl IntoIterator<Item = String>) {
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, options.into_iter().map(OsString::from));
}

/// Claude Code heeds one `--settings` only, so the user's own is taken out and added to.
fn claude_settings(words: &mut Vec<OsString>, kit: &Kit) -> Result<String> {
    let mut given = String::new();
    let is_option = |word: &OsString| word == "--settings" || word.as_encoded_bytes().starts_with(b"--settings=");
    while let Some(at) = words.iter().take_while(|word| *word != "--").position(is_option) {
        let option = words.remove(at).to_string_lossy().into_owned();
        let value = option.strip_prefix("--settings=").map(OsString::from);
        let value =
            value.or_else(|| (at < words.len()).then(|| words.remove(at))).context("--settings has no value")?;
        given = match value.to_str().filter(|text| text.trim_start().starts_with('{')) {
            Some(text) => text.into(),
            None => read_text(value.as_ref())?.with_context(|| format!("{} does not exist", quoted(&value)))?,
        };
    }
    let mut settings = Document::parse(Path::new(""), &given).context("cannot use --settings")?;
    settings.set(&["env".into(), "CLAUDE_CODE_SHELL".into()], Some(&json!(kit.shell)))?;
    let entry = kit.hook_entry(Agent::Claude, CLAUDE_TOOLS);
    settings.set_item(&["hooks".into(), "PreToolUse".into()], None, Some(&entry))?;
    Ok(settings.content()?.to_string())
}

fn opencode_settings(kit: &Kit) -> Result<String> {
    let mut settings = Document::parse(Path::new(""), &text_variable(OPENCODE_SETTINGS).unwrap_or_default())?;
    settings.set(&["shell".into()], Some(&json!(kit.shell)))?;
    Ok(settings.text())
}

fn choose_shell(agent: Option<Agent>, kit: &Kit, command: &mut Command, words: &mut Vec<OsString>) -> Result<()> {
    command.env("SHELL", &kit.shell).envs(agent.and_then(Agent::shell_variable).map(|name| (name, &kit.shell)));
    match agent {
        Some(Agent::Claude) => {
            let settings = claude_settings(words, kit)?;
            let options = ["--settings".into(), settings];
            // Its subcommands reject the option.
            if Path::new(command.get_program()).ends_with("claude") {
                command.args(options);
            } else {
                add_options(words, options);
            }
        }
        Some(Agent::Codex) => {
            complain(&format!("guarded-bashctl: {}\n", codex::NOTE));
            add_options(words, codex::options(kit)?);
        }
        Some(Agent::Opencode) => {
            command.env(OPENCODE_SETTINGS, opencode_settings(kit).context(format!("cannot use {OPENCODE_SETTINGS}"))?);
        }
        Some(Agent::Pi) if words.first().is_some_and(|first| PI_SUBCOMMANDS.iter().any(|own| own == first)) => {}
        Some(Agent::Pi) => {
            let extension = kit.pi_extension();
            extension.install()?;
            add_options(words, ["--extension".into(), as_text(&extension.file)?]);
        }
        Some(Agent::Aider) if !std::io::IsTerminal::is_terminal(&std::io::stdin()) => {
            anyhow::bail!("without a terminal, aider runs commands in /bin/sh, where they cannot be guarded")
        }
        Some(Agent::Aider | Agent::Goose) => {}
        Some(Agent::Gemini) | None => {
            let listed = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
            command.env("PATH", env::join_paths([kit.link_folder()?].into_iter().chain(env::split_paths(&listed)))?);
        }
    }
    Ok(())
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (program, words) = arguments.words.split_first().context("no program was named")?;
    let name = Path::new(program).file_name().unwrap_or(program).to_string_lossy();
    let agent = arguments.agent.or_else(|| Agent::from_str(&name, false).ok());
    // An invalid policy is better found now than by the agent's first command.
    let (policy, _) = load_policy(arguments.workspace.as_deref())?;
    let kit = Kit::find(policy.places().clone())?;

    let mut command = Command::new(program);
    command.env(AGENT_VARIABLE, agent.map_or(name.into_owned(), |agent| agent.to_string()));
    command.env(SESSION_VARIABLE, format!("run {} at {}", std::process::id(), jiff::Timestamp::now()));
    let folders = &policy.workspace().folders;
    anyhow::ensure!(!folders.is_empty(), "there is no workspace here: start in a project's folder, or use --workspace");
    command.env(WORKSPACE_VARIABLE, env::join_paths(folders).context("the workspace's path cannot hold a colon")?);
    let mut words = words.to_vec();
    choose_shell(agent, &kit, &mut command, &mut words)?;

    let error = command.args(words).exec();
    complain(&format!("guarded-bashctl: cannot run {}: {error}\n", escaped(program)));
    Ok(ExitCode::from(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 }))
}
