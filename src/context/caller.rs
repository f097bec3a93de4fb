//! Recognises the agent that started the shell, and the session that spans its commands.

use super::{Process, text_variable};
use crate::path::Canonical;
use nix::unistd::Pid;

pub const SESSION_VARIABLE: &str = "GUARDED_BASH_SESSION";
pub const AGENT_VARIABLE: &str = "GUARDED_BASH_AGENT";
const CODEX_MARKER: &str = "CODEX_THREAD_ID";

struct KnownAgent {
    name: &'static str,
    /// A variable that the agent sets for its commands.
    marker: &'static str,
    session: &'static str,
}

const KNOWN_AGENTS: [KnownAgent; 7] = [
    KnownAgent { name: "codex", marker: CODEX_MARKER, session: "CODEX_THREAD_ID" },
    KnownAgent { name: "gemini", marker: "GEMINI_CLI", session: "" },
    KnownAgent { name: "opencode", marker: "OPENCODE", session: "" },
    KnownAgent { name: "pi", marker: "PI_CODING_AGENT", session: "PI_SESSION_ID" },
    KnownAgent { name: "goose", marker: "GOOSE_TERMINAL", session: "AGENT_SESSION_ID" },
    KnownAgent { name: "claude", marker: "CLAUDECODE", session: "CLAUDE_CODE_SESSION_ID" },
    KnownAgent { name: "openhands", marker: "OPENHANDS_SESSION_ID", session: "OPENHANDS_SESSION_ID" },
];

/// Their model can type into the terminal of its own commands.
const AGENTS_THAT_TYPE: [&str; 3] = ["codex", "openhands", "swe-agent"];

#[derive(Clone, Debug)]
pub struct Caller {
    pub agent: Option<String>,
    pub process: Process,
    session: Option<String>,
    marker: Option<&'static str>,
}

impl Caller {
    pub fn detect(process: Pid) -> Self {
        let known = KNOWN_AGENTS.iter().find(|agent| text_variable(agent.marker).is_some());
        let session = text_variable(SESSION_VARIABLE)
            .or_else(|| text_variable(known.map(|a| a.session).filter(|name| !name.is_empty())?));
        let by_prompt =
            || text_variable("PS1").filter(|prompt| prompt.contains("SHELLPS1PREFIX")).map(|_| "swe-agent".into());
        let agent = known.map(|agent| agent.name.into()).or_else(|| text_variable(AGENT_VARIABLE)).or_else(by_prompt);
        Self { agent, process: Process(process), session, marker: known.map(|agent| agent.marker) }
    }

    /// The agent behind a pre-tool hook. `marker` is a variable that it sets for its hooks.
    pub fn of_hook(agent: &str, marker: Option<&'static str>, session: Option<String>) -> Self {
        let session = text_variable(SESSION_VARIABLE).or(session);
        let marker = marker.filter(|marker| text_variable(marker).is_some());
        Self { agent: Some(agent.into()), process: Process(Pid::parent()), session, marker }
    }

    /// The nearest ancestor that did not itself start with the agent's marker.
    pub fn agent_process(&self) -> Option<Process> {
        let marker = self.marker?;
        self.process
            .lineage()
            .find(|process| process.variable(marker).is_none())
            .filter(|process| process.0.as_raw() > 1)
    }

    /// Several agents let the model choose where a command starts, so it is the agent's own folder that counts.
    pub fn starting_folder(&self, current: Option<&Canonical>) -> Option<Canonical> {
        // Codex's sandbox hides its process, and the current folder is then the model's choice alone.
        let fallback = current.filter(|_| self.marker != Some(CODEX_MARKER));
        self.agent_process().and_then(|agent| agent.link("cwd")).or_else(|| fallback.cloned())
    }

    pub fn session(&self) -> String {
        self.session.clone().unwrap_or_else(|| {
            let process = self.agent_process().unwrap_or(self.process);
            format!("process {} since {}", process.0, process.status().map_or(0, |status| status.started))
        })
    }

    pub fn can_type_answers(&self) -> bool {
        self.agent.as_deref().is_some_and(|agent| AGENTS_THAT_TYPE.contains(&agent))
    }
}
