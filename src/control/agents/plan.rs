//! Which of each agent's settings put it behind the guard.

use super::edit::{Edit, FileEdits, LINE_MARK};
use super::kit::{Helper, Kit};
use super::{Agent, codex};
use crate::context::path_variable;
use crate::text::shell_word;
use anyhow::Result;
use std::path::PathBuf;

pub const CLAUDE_TOOLS: &str = "Bash|Monitor";
/// The folder that the guard has among an agent's plugins.
pub const PLUGIN: &str = "guarded-bash";
const GEMINI_NOTE: &str = "Gemini CLI's own rules will see each command wrapped: write them as guarded-bash rules.";

pub struct Plan {
    pub files: Vec<FileEdits>,
    pub helper: Option<Helper>,
    /// What the user should know before saying yes.
    pub note: Option<&'static str>,
}

/// The folder that a variable names, else one in the home.
fn folder(kit: &Kit, variable: &str, default: &str) -> PathBuf {
    path_variable(variable).unwrap_or_else(|| kit.places.home.as_path().join(default))
}

/// For an agent that takes its shell from the environment alone.
fn alias(agent: Agent, kit: &Kit) -> FileEdits {
    let file = match path_variable("SHELL").unwrap_or_default().file_name().and_then(|name| name.to_str()) {
        Some("zsh") => folder(kit, "ZDOTDIR", "").join(".zshrc"),
        Some("fish") => folder(kit, "XDG_CONFIG_HOME", ".config").join("fish/config.fish"),
        _ => kit.places.home.as_path().join(".bashrc"),
    };
    let command = shell_word(format!("{} run -- {agent}", shell_word(&kit.control)));
    FileEdits { file, edits: vec![Edit::Line(format!("alias {agent}={command} {LINE_MARK}"))] }
}

pub fn gemini_folder(kit: &Kit) -> PathBuf {
    folder(kit, "GEMINI_CLI_HOME", "").join(".gemini")
}

/// In a folder that it does not trust, Gemini CLI skips the hooks in the user's settings, but not an extension's.
fn gemini_extension(kit: &Kit) -> Vec<FileEdits> {
    let folder = gemini_folder(kit).join("extensions").join(PLUGIN);
    let manifest = vec![Edit::set(&["name"], PLUGIN), Edit::set(&["version"], "1.0.0")];
    let hook = Edit::hook("BeforeTool", kit.hook_entry(Agent::Gemini, "run_shell_command"));
    vec![
        FileEdits { file: folder.join("gemini-extension.json"), edits: manifest },
        FileEdits { file: folder.join("hooks/hooks.json"), edits: vec![hook] },
    ]
}

impl Plan {
    pub fn of(agent: Agent, kit: &Kit) -> Result<Self> {
        const BY_ALIAS: &str = "The alias works in terminals opened from now on. In a script, use guarded-bashctl run.";
        let one = |file, edits| Self { files: vec![FileEdits { file, edits }], helper: None, note: None };
        let shell = kit.shell.as_str();
        Ok(match agent {
            Agent::Claude => one(
                folder(kit, "CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
                vec![
                    Edit::set(&["env", "CLAUDE_CODE_SHELL"], shell),
                    Edit::hook("PreToolUse", kit.hook_entry(agent, CLAUDE_TOOLS)),
                ],
            ),
            Agent::Codex => codex::plan(kit)?,
            Agent::Gemini => Self { files: gemini_extension(kit), helper: None, note: Some(GEMINI_NOTE) },
            Agent::Opencode => {
                let plain = folder(kit, "XDG_CONFIG_HOME", ".config").join("opencode/opencode.json");
                // Where both exist, this one has the last word.
                let commented = Some(plain.with_extension("jsonc")).filter(|file| file.exists());
                one(commented.unwrap_or(plain), vec![Edit::set(&["shell"], shell)])
            }
            Agent::Pi => one(
                folder(kit, "PI_CODING_AGENT_DIR", ".pi/agent").join("settings.json"),
                vec![Edit::set(&["shellPath"], shell)],
            ),
            Agent::Aider => Self { files: vec![alias(agent, kit)], helper: None, note: Some(BY_ALIAS) },
            Agent::Goose => {
                let hooks = FileEdits {
                    file: kit.places.home.as_path().join(format!(".agents/plugins/{PLUGIN}/hooks/hooks.json")),
                    edits: vec![Edit::hook("PreToolUse", kit.hook_entry(agent, "shell"))],
                };
                Self { files: vec![alias(agent, kit), hooks], helper: None, note: Some(BY_ALIAS) }
            }
        })
    }
}
