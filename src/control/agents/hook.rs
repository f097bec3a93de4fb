//! `hook`: answers an agent that is about to run a command. Whatever goes wrong, the command is blocked.
//!
//! It never says "allow" in the user's place, and what it lets by still has the guard before it.

use super::Agent;
use super::kit::Kit;
use crate::approval::{Approver, Pass, Progress, Question, desk};
use crate::context::{Caller, Places, path_variable, text_variable};
use crate::control::check::judge_text;
use crate::control::say;
use crate::guard::Gate;
use crate::judge::{Finding, worst};
use crate::path::{Canonical, Last};
use crate::policy::{Mode, Policy, Situation, Verdict};
use crate::text::{complain, escaped};
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::ExitCode;

/// The one status that every agent takes as a block.
const BLOCKED: u8 = 2;
const LONGEST_INPUT: u64 = 16 << 20;

#[derive(Deserialize)]
struct Call {
    tool_name: String,
    tool_input: Map<String, Value>,
    session_id: Option<String>,
    cwd: Option<PathBuf>,
    permission_mode: Option<String>,
}

struct Protocol {
    tools: &'static [&'static str],
    /// A variable that the agent sets for its hooks.
    marker: Option<&'static str>,
}

fn protocol(agent: Agent) -> Result<Protocol> {
    Ok(match agent {
        Agent::Claude => Protocol { tools: &["Bash"], marker: Some("CLAUDE_PROJECT_DIR") },
        Agent::Codex => Protocol { tools: &["Bash"], marker: None },
        Agent::Gemini => Protocol { tools: &["run_shell_command"], marker: Some("GEMINI_PROJECT_DIR") },
        Agent::Goose => Protocol { tools: &["shell", "developer__shell"], marker: None },
        Agent::Opencode | Agent::Pi | Agent::Aider => bail!("{agent} has no pre-tool hook: use setup or run"),
    })
}

impl Call {
    fn text(&self, field: &str) -> Option<&str> {
        self.tool_input.get(field)?.as_str()
    }

    /// Where the command will start. Codex and goose do not tell a hook.
    fn folder(&self, agent: Agent) -> Option<Canonical> {
        let folder = self.cwd.as_ref().filter(|_| matches!(agent, Agent::Claude | Agent::Gemini))?;
        Some(Canonical::new(folder).resolve(self.text("dir_path").unwrap_or("."), Last::Follow))
    }

    /// Whether "ask" opens a dialog that only a person can answer. Codex would run the command.
    fn has_dialog(&self, agent: Agent, caller: &Caller) -> bool {
        match agent {
            Agent::Claude => {
                let asks_person = |mode| ["default", "acceptEdits", "plan", "bypassPermissions"].contains(&mode);
                text_variable("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|attended| attended == "1")
                    && self.permission_mode.as_deref().is_some_and(asks_person)
            }
            Agent::Gemini => caller.agent_process().is_some_and(|gemini| {
                let is_headless = |word: &str| word.starts_with("-p") || word.split('=').next() == Some("--prompt");
                gemini.link("fd/0").is_some_and(|input| input.as_path().starts_with("/dev/pts"))
                    && !gemini.arguments().iter().any(|word| is_headless(&word.to_string_lossy()))
            }),
            _ => false,
        }
    }

    fn reply(mut self, agent: Agent, command: String, question: Option<String>) -> Value {
        self.tool_input.insert("command".into(), command.into());
        if agent == Agent::Gemini {
            let mut reply = json!({ "hookSpecificOutput": { "tool_input": self.tool_input } });
            if let Some(question) = question {
                (reply["decision"], reply["systemMessage"]) = ("ask".into(), question.into());
            }
            return reply;
        }
        // Codex takes a new command only with "allow", and still applies its own approvals.
        let decision = if question.is_some() { "ask" } else { "allow" };
        let mut output =
            json!({ "hookEventName": "PreToolUse", "permissionDecision": decision, "updatedInput": self.tool_input });
        if let Some(question) = question {
            output["permissionDecisionReason"] = question.into();
        }
        json!({ "hookSpecificOutput": output })
    }
}

fn question(policy: &Policy, findings: &[Finding]) -> String {
    let items = Question::new(policy, "", findings).items.into_iter().map(|item| {
        let reason = item.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{} ({}{reason})", item.what, item.rule)
    });
    format!("guarded-bash: {}. A yes allows this once.", items.collect::<Vec<_>>().join("; "))
}

fn desk_is_open(places: &Places) -> bool {
    desk::with_socket_path(places, |path| UnixStream::connect(path)).is_ok()
}

fn answer(agent: Agent) -> Result<ExitCode> {
    let protocol = protocol(agent)?;
    let input = std::io::BufReader::new(std::io::stdin().take(LONGEST_INPUT));
    let call: Call = serde_json::from_reader(input).context("the hook's input is not a tool call")?;
    let kit = Kit::find(Places::from_environment())?;
    // The model's own text may not use a pass that a no has left behind.
    call.text("command").inspect(|command| _ = Pass::take(&kit.places, command, ""));
    if !protocol.tools.contains(&&*call.tool_name) {
        return Ok(ExitCode::SUCCESS);
    }
    let mut command = call.text("command").context("the tool call has no command")?.to_owned();
    let is_guarded = Gate::enclosing().is_some();
    if let Some(variable) = agent.shell_variable().filter(|_| !is_guarded) {
        let is_guard = path_variable(variable).is_some_and(|shell| Canonical::new(shell).name() == "guarded-bash");
        ensure!(is_guard, "{variable} does not name guarded-bash: start it with guarded-bashctl run -- {agent}");
    }

    let caller = Caller::of_hook(&agent.to_string(), protocol.marker, call.session_id.clone());
    let policy = Policy::load(&Situation { caller, ..Situation::here(nix::unistd::Pid::parent()) })?;
    let mut findings = judge_text(&policy, command.as_bytes(), call.folder(agent).as_ref()).findings;
    let verdict = worst(&findings);
    // Inside a guard the grants, the log and the passes are out of reach.
    findings.retain(|finding| finding.verdict() == verdict && policy.settings.mode == Mode::Enforce && !is_guarded);
    let mut asked = None;
    match worst(&findings) {
        Verdict::Deny => {
            let refusal = Approver::default().refuse_unasked(&policy, findings, &command);
            complain(&refusal.message(&policy, &Progress::NothingRan));
            return Ok(ExitCode::from(BLOCKED));
        }
        Verdict::Ask
            if policy.settings.may_prompt() && call.has_dialog(agent, &policy.caller) && !desk_is_open(&kit.places) =>
        {
            command = Pass::issue(&kit.places, &command, &findings)?;
            asked = Some(question(&policy, &findings));
        }
        _ => {}
    }
    // Gemini CLI runs hooks and commands with the same bash. Codex's model can choose another.
    if agent == Agent::Codex || agent == Agent::Gemini && !is_guarded {
        say!("{}", call.reply(agent, kit.wrapped(&command), asked));
    } else if asked.is_some() {
        say!("{}", call.reply(agent, command, asked));
    }
    Ok(ExitCode::SUCCESS)
}

pub fn run(agent: Agent) -> Result<ExitCode> {
    let block = |cause: String| complain(&format!("guarded-bash: refused: {}. Nothing was run.\n", escaped(cause)));
    std::panic::set_hook(Box::new(move |panic| {
        block(panic.to_string());
        std::process::exit(BLOCKED.into())
    }));
    Ok(answer(agent).unwrap_or_else(|error| {
        block(format!("{error:#}"));
        ExitCode::from(BLOCKED)
    }))
}
