//! The agents' part of `doctor`: whether each one's settings, as they stand here, lead to this guard.

use super::Agent;
use super::document::value_at;
use super::edit::{Edit, FileEdits};
use super::kit::Kit;
use super::plan::{PLUGIN, Plan, gemini_folder};
use crate::context::{Places, current_folder, paths_on_path};
use crate::control::doctor::Line;
use crate::policy::config::read_text;
use crate::text::escaped;
use anyhow::{Result, ensure};
use clap::ValueEnum;

/// The files by which a project overrides the user's settings.
fn project_files(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Claude => &[".claude/settings.json", ".claude/settings.local.json"],
        Agent::Codex => &[".codex/config.toml"],
        Agent::Gemini => &[".gemini/settings.json"],
        Agent::Opencode => &["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"],
        Agent::Pi => &[".pi/settings.json"],
        Agent::Aider | Agent::Goose => &[],
    }
}

/// Settings that must have these values or none.
fn relied_on(agent: Agent, plan: &Plan) -> Vec<Edit> {
    let mut edits: Vec<_> = plan.files.iter().flat_map(|file| file.edits.clone()).collect();
    let hook_switch = |edit: &Edit| match edit {
        Edit::Set { keys, .. } if keys.len() == 4 && keys[3] == "trusted_hash" => {
            Some(Edit::set(&["hooks", "state", &keys[2], "enabled"], true))
        }
        _ => None,
    };
    edits.extend(edits.iter().find_map(hook_switch));
    edits.extend(match agent {
        Agent::Codex => Some(Edit::set(&["features", "hooks"], true)),
        Agent::Gemini => Some(Edit::set(&["hooksConfig", "enabled"], true)),
        _ => None,
    });
    edits
}

fn check_overrides(settings: &FileEdits) -> Result<()> {
    let Some(text) = read_text(&settings.file)? else { return Ok(()) };
    let content = settings.content(&text)?;
    let file = escaped(&settings.file);
    for edit in &settings.edits {
        let Edit::Set { keys, value } = edit else { continue };
        let is_kept = value_at(&content, keys).is_none_or(|found| found == value);
        ensure!(is_kept, "not guarded here: {file} overrides {}", escaped(keys.join(".")));
    }
    let disabled = value_at(&content, &["hooksConfig", "disabled"]).map(ToString::to_string).unwrap_or_default();
    ensure!(!disabled.contains("guarded-bashctl"), "not guarded here: {file} disables the hook");
    Ok(())
}

fn check_extension(kit: &Kit) -> Result<()> {
    let switches =
        FileEdits { file: gemini_folder(kit).join("extensions/extension-enablement.json"), edits: Vec::new() };
    let content = switches.content(&read_text(&switches.file)?.unwrap_or_default())?;
    let mut scopes = content[PLUGIN]["overrides"].as_array().into_iter().flatten().filter_map(|scope| scope.as_str());
    ensure!(!scopes.any(|scope| scope.starts_with('!')), "{} disables the guard's extension", escaped(&switches.file));
    Ok(())
}

fn check(agent: Agent, places: &Places) -> Result<String> {
    let kit = Kit::find(places.clone())?;
    let plan = Plan::of(agent, &kit)?;
    let mut is_set_up = plan.helper.as_ref().is_none_or(|helper| helper.is_in_place());
    for edits in &plan.files {
        let text = read_text(&edits.file)?.unwrap_or_default();
        is_set_up &= edits.applied(&text)? == text;
    }
    ensure!(is_set_up, "guarded only under guarded-bashctl run. To mend that: guarded-bashctl setup {agent}");

    let mut files: Vec<_> =
        plan.files.iter().filter(|edits| edits.line().is_none()).map(|edits| edits.file.clone()).collect();
    if agent == Agent::Gemini {
        check_extension(&kit)?;
        files.push(gemini_folder(&kit).join("settings.json"));
    }
    for folder in current_folder().iter().flat_map(|here| here.ancestors()).take_while(|up| !places.holds_home(up)) {
        files.extend(project_files(agent).iter().map(|name| folder.as_path().join(name)));
    }
    files.into_iter().try_for_each(|file| check_overrides(&FileEdits { file, edits: relied_on(agent, &plan) }))?;
    let named: Vec<_> = plan.files.iter().map(|edits| escaped(&edits.file)).collect();
    Ok(format!("guarded by {}", named.join(" and ")))
}

/// One line for each installed agent.
pub fn diagnose(places: &Places) -> Vec<Line> {
    let is_installed = |agent: &&Agent| paths_on_path(agent.to_string()).any(|program| program.is_file());
    Agent::value_variants()
        .iter()
        .filter(is_installed)
        .map(|&agent| (agent.to_string(), check(agent, places)))
        .collect()
}
