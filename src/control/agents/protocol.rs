//! What each agent tells its pre-tool hook, and how it wants to be answered.

use super::Agent;
use crate::context::{Caller, text_variable};
use crate::path::{Canonical, Last};
use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::path::PathBuf;

#[derive(Deserialize)]
pub struct Call {
    pub tool_name: String,
    tool_input: Map<String, Value>,
    pub session_id: Option<String>,
    cwd: Option<PathBuf>,
    permission_mode: Option<String>,
}

pub struct Protocol {
    pub tools: &'static [&'static str],
    /// A variable that the agent sets for its hooks.
    pub marker: Option<&'static str>,
}

pub fn protocol(agent: Agent) -> Result<Protocol> {
    Ok(match agent {
        Agent::Claude => Protocol { tools: &["Bash"], marker: Some("CLAUDE_PROJECT_DIR") },
        Agent::Codex => Protocol { tools: &["Bash"], marker: None },
        Agent::Gemini => Protocol { tools: &["run_shell_command"], marker: Some("GEMINI_PROJECT_DIR") },
        Agent::Goose => Protocol { tools: &["shell", "developer__shell"], marker: None },
        Agent::Opencode | Agent::Pi | Agent::Aider => bail!("{agent} has no pre-tool hook: use setup or run"),
    })
}

impl Call {
    pub fn text(&self, field: &str) -> Option<&str> {
        self.tool_input.get(field)?.as_str()
    }

    /// Where the command will start. Codex and goose do not tell a hook.
    pub fn folder(&self, agent: Agent) -> Option<Canonical> {
        let folder = self.cwd.as_ref().filter(|_| matches!(agent, Agent::Claude | Agent::Gemini))?;
        Some(Canonical::new(folder).resolve(self.text("dir_path").unwrap_or("."), Last::Follow))
    }

    /// Whether "ask" opens a dialog that only a person can answer. Codex would run the command.
    pub fn has_dialog(&self, agent: Agent, caller: &Caller) -> bool {
        match agent {
            Agent::Claude => {
                let asks_person = |mode| ["default", "acceptEdits", "plan", "bypassPermissions"].contains(&mode);
                text_variable("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|attended| attended == "1")
                    && self.permission_mode.as_deref().is_some_and(asks_person)
            }
            Agent::Gemini => caller.agent_process().is_some_and(|gemini| {
                let is_headless = |word: &str| word.starts_with("-p") || word.split('=').next() == Some("--prompt");
                let is_terminal =
                    |stream| gemini.link(stream).is_some_and(|file| file.as_path().starts_with("/dev/pts"));
                ["fd/0", "fd/1"].into_iter().all(is_terminal)
                    && ["CI", "GITHUB_ACTIONS"].iter().all(|name| text_variable(name).is_none())
                    && !gemini.arguments().iter().any(|word| is_headless(&word.to_string_lossy()))
            }),
            _ => false,
        }
    }

    pub fn reply(mut self, agent: Agent, command: String, question: Option<String>) -> Value {
        self.tool_input.insert("command".into(), command.into());
        if agent == Agent::Gemini {
            let mut reply = json!({ "hookSpecificOutput": { "tool_input": self.tool_input } });
            if let Some(question) = question {
                (reply["decision"], reply["systemMessage"]) = ("ask".into(), question.into());
            }
            return reply;
        }
        // Codex takes a new command only with "allow".
        let decision = if question.is_some() { "ask" } else { "allow" };
        let mut output =
            json!({ "hookEventName": "PreToolUse", "permissionDecision": decision, "updatedInput": self.tool_input });
        if let Some(question) = question {
            output["permissionDecisionReason"] = question.into();
        }
        json!({ "hookSpecificOutput": output })
    }
}
