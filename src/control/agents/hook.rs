//! `hook`: answers an agent that is about to run a command. Whatever goes wrong, the command is blocked.
//!
//! What it lets by still has the guard before it.

use super::kit::Kit;
use super::protocol::{Call, protocol};
use super::{Agent, codex};
use crate::approval::{Approver, Pass, Progress, Question, desk};
use crate::context::{Caller, Places, path_variable};
use crate::control::check::judge_text;
use crate::control::say;
use crate::guard::Gate;
use crate::judge::{Finding, worst};
use crate::path::Canonical;
use crate::policy::{Mode, Policy, Situation, Verdict};
use crate::text::{complain, escaped};
use anyhow::{Context, Result, ensure};
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

/// The one status that every agent takes as a block.
const BLOCKED: u8 = 2;
const LONGEST_INPUT: u64 = 16 << 20;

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
    let command = match agent {
        // Another pin than the enclosing guard's would start a second one, out of the desk's reach.
        Agent::Codex if is_guarded => codex::wrapped(&kit, &[], &command)?,
        Agent::Codex => codex::wrapped(&kit, &policy.workspace().folders, &command)?,
        // Gemini CLI runs hooks and commands with the same bash.
        Agent::Gemini if !is_guarded => kit.wrapped(&command),
        _ if asked.is_some() => command,
        _ => return Ok(ExitCode::SUCCESS),
    };
    say!("{}", call.reply(agent, command, asked));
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
