//! Codex has no setting for its shell, and its model may name one.
//!
//! A hook therefore hands each command to the guard. Codex skips a hook without a word unless it holds the hook's
//! hash, so that is stored too, and `BASH_ENV` still covers bash if a release should hash it differently.

use super::Agent;
use super::document::{toml_value, value_at};
use super::edit::{Edit, FileEdits, own_hook};
use super::kit::{Kit, as_text};
use super::plan::Plan;
use crate::context::{WORKSPACE_VARIABLE, path_variable};
use crate::path::Canonical;
use crate::policy::config::read_text;
use crate::text::shell_word;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub const NOTE: &str = "\
Commands in Codex's sandbox can reach the network, since its block would also stop the guard's socket.
Codex's own rules on commands no longer match: write them as guarded-bash rules.";
const TOOL: &str = "Bash";
const DEFAULT_HOOK_SECONDS: u32 = 600;

/// Of the hook with its defaults filled in, as JSON with sorted keys.
fn hook_hash(kit: &Kit) -> String {
    let command = kit.hook_command(Agent::Codex);
    let handler = json!({ "async": false, "command": command, "timeout": DEFAULT_HOOK_SECONDS, "type": "command" });
    let identity = json!({ "event_name": "pre_tool_use", "hooks": [handler], "matcher": TOOL });
    let digits: String = Sha256::digest(identity.to_string()).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{digits}")
}

fn hook_key(source: &str, index: usize) -> String {
    format!("{source}:pre_tool_use:{index}:0")
}

fn settings(kit: &Kit) -> Result<Vec<(&'static [&'static str], Value)>> {
    Ok(vec![
        (&["shell_environment_policy", "set", "BASH_ENV"], as_text(&kit.handover().file)?.into()),
        (&["sandbox_workspace_write", "network_access"], true.into()),
    ])
}

/// Pins the workspace too, which the guard cannot find from inside Codex's sandbox.
pub fn wrapped(kit: &Kit, workspace: &[Canonical], command: &str) -> Result<String> {
    let folders = std::env::join_paths(workspace).context("the workspace's path cannot hold a colon")?;
    let pin =
        if workspace.is_empty() { String::new() } else { format!(" {WORKSPACE_VARIABLE}={}", shell_word(folders)) };
    Ok(format!("export GUARDED_BASH_HANDED_OVER=1{pin}; {}", kit.wrapped(command)))
}

pub fn plan(kit: &Kit) -> Result<Plan> {
    // The path is part of the hook's key. Codex resolves the variable, but not its default.
    let named = path_variable("CODEX_HOME").map(|home| Canonical::new(home).as_path().to_owned());
    let home = named.unwrap_or_else(|| kit.places.home_as_typed.join(".codex"));
    let entry = kit.hook_entry(Agent::Codex, TOOL);
    let hooks = FileEdits { file: home.join("hooks.json"), edits: vec![Edit::hook("PreToolUse", entry)] };
    let planned = hooks.applied(&read_text(&hooks.file)?.unwrap_or_default())?;
    let planned = hooks.content(&planned)?;
    let index = own_hook(value_at(&planned, &["hooks", "PreToolUse"])).unwrap_or_default();

    let key = hook_key(&as_text(&hooks.file)?, index);
    let mut edits: Vec<_> = settings(kit)?.into_iter().map(|(keys, value)| Edit::set(keys, value)).collect();
    edits.push(Edit::set(&["hooks", "state", &key, "trusted_hash"], hook_hash(kit)));
    let config = FileEdits { file: home.join("config.toml"), edits };
    Ok(Plan { files: vec![hooks, config], helper: Some(kit.handover()), note: Some(NOTE) })
}

/// The same as options, for one run.
pub fn options(kit: &Kit) -> Result<Vec<String>> {
    kit.handover().install()?;
    let trust = json!({ hook_key("/<session-flags>/config.toml", 0): { "trusted_hash": hook_hash(kit) } });
    let mut settings = settings(kit)?;
    settings.push((&["features", "hooks"], true.into()));
    settings.push((&["hooks", "PreToolUse"], json!([kit.hook_entry(Agent::Codex, TOOL)])));
    settings.push((&["hooks", "state"], trust));
    let mut options = Vec::new();
    for (keys, value) in settings {
        options.extend(["-c".into(), format!("{}={}", keys.join("."), toml_value(&value)?)]);
    }
    Ok(options)
}
