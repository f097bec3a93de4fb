//! From the caller's arguments to a running bash.

use super::held::Held;
use super::lifetime::Parts;
use super::nesting::{self, Gate};
use super::script::{find_script, open_regular, read_ahead};
use super::supervise::Link;
use super::{Guard, HookFile, find_bash, launch, stand_in};
use crate::approval::{Pass, Progress};
use crate::context::{self, Process};
use crate::effects::Access;
use crate::invocation::{Invocation, Source};
use crate::judge::{Finding, Judge, Subject};
use crate::policy::{Actor, Layer, Policy, Query, Situation, Verdict};
use crate::sys::{self, Signals, Spawn};
use crate::text::{complain, escaped, shell_line};
use crate::wire::{REFUSED_STATUS, TICKET_VARIABLE, mode};
use anyhow::{Context, Result, ensure};
use nix::unistd::Pid;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use std::sync::Arc;

pub fn main() -> i32 {
    let mask = Signals::ALL.set_as_mask();
    sys::reserve_standard_descriptors();
    let Err(error) = begin(mask);
    complain_of_start(&error);
    REFUSED_STATUS
}

fn complain_of_start(error: &anyhow::Error) {
    complain(&format!("guarded-bash: {error:#}. Nothing was run.\n"));
}

fn begin(mask: Signals) -> Result<std::convert::Infallible> {
    if let Some(ticket) = context::text_variable(TICKET_VARIABLE) {
        return launch::claim(&ticket, mask);
    }
    let arguments: Vec<_> = std::env::args_os().collect();
    let enclosing = Gate::enclosing();
    if let Some(gate) = enclosing.as_ref().filter(|gate| gate.has_same_settings(&arguments)) {
        return nesting::join(gate, &as_bash(arguments), mask);
    }

    let caller = Pid::parent();
    let ignores_children = sys::set_child_signal_to_default();
    let spawn = Spawn {
        mask,
        dispositions: vec![(libc::SIGCHLD, true); ignores_children.into()],
        dies_with_guard: true,
        ..Spawn::default()
    };
    let as_guard = |socket| {
        let link = Arc::new(Link::new(socket, Process(Pid::parent()), true));
        let Err(error) = guard(&link, caller, as_bash(arguments), enclosing, spawn);
        complain_of_start(&error);
        link.report_end(REFUSED_STATUS << 8, true);
        sys::exit_now(0)
    };
    sys::prefer_one_heap();
    sys::split(|link, guard| stand_in::stand_in(link, Some(guard)), as_guard).context("cannot start the guard")
}

/// bash shows its name in messages and as `$0`, and a leading dash makes it a login shell.
fn as_bash(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let name = arguments.first().map_or(&b"guarded-bash"[..], |name| name.as_bytes());
    if name.ends_with(b"guarded-bash") {
        let name = if name.starts_with(b"-") { "-bash" } else { "bash" };
        arguments.splice(..arguments.len().min(1), [name.into()]);
    }
    arguments
}

fn guard(
    link: &Arc<Link>,
    caller: Pid,
    arguments: Vec<OsString>,
    enclosing: Option<Gate>,
    spawn: Spawn,
) -> Result<std::convert::Infallible> {
    nix::sys::prctl::set_child_subreaper(true)?;
    let how = Invocation::parse(&arguments[1..]);
    let is_interactive = how.is_interactive(|| io::stdin().is_terminal());
    let mut situation =
        Situation { is_interactive: is_interactive || how.forces_interactive, ..Situation::here(caller) };
    let hook = HookFile::install(&situation.places)?;
    let (listener, socket) = super::gate::listen()
        .context("cannot open the gate, which needs a Unix socket (another sandbox may forbid them)")?;
    let held = enclosing.is_none().then(|| Held::start(&arguments, &hook, &socket, &spawn)).flatten();
    let policy = load_policy(&mut situation, is_interactive)?;
    let folder = situation.folder.as_ref();

    let script = match how.source {
        Source::File(index) => find_script(&arguments[index + 1], folder),
        _ => None,
    };
    // The caller named the script, so it may be read unless a rule says otherwise.
    let mut findings: Vec<Finding> =
        script.iter().map(|script| Judge(&policy).access(&Query::new(Access::Read, script, &Actor::shell()))).collect();
    findings.retain(|finding| finding.verdict() != Verdict::Allow && finding.ruling.layer != Layer::Fallback);
    let is_script_free = findings.is_empty();
    let text = match how.source {
        Source::Text(index) => Some(arguments[index + 1].clone().into_vec()),
        Source::File(_) => {
            script.as_ref().filter(|_| is_script_free).and_then(|script| read_ahead(open_regular(script.canonical())?))
        }
        Source::Stdin => io::stdin().as_fd().try_clone_to_owned().ok().and_then(|stdin| read_ahead(stdin.into())),
    };
    let mut first_program = None;
    if let Some(text) = text.as_ref().filter(|_| !how.runs_nothing && !is_interactive) {
        let report = Judge(&policy).text(text, folder, &how);
        let external =
            report.steps.iter().filter(|step| !step.effects.uses.is_empty() || step.effects.entry.is_empty());
        first_program = external.filter_map(|step| step.words.first()?.value()?.to_str()).next().map(String::from);
        findings.extend(report.findings);
    }
    let command = match (how.source, &text) {
        (Source::Text(_), Some(text)) => crate::approval::as_typed(&String::from_utf8_lossy(text)),
        _ => shell_line(&arguments),
    };

    let script = script.filter(|_| is_script_free).map(|script| script.canonical().clone());
    let is_one_command = text
        .as_ref()
        .is_some_and(|text| !text.iter().any(|byte| b";&|(`\n>".contains(byte)) && !text.starts_with(b"eval"));
    let pass = text.and_then(|text| Pass::take(policy.places(), &String::from_utf8_lossy(&text), &command));
    let held = held.filter(|held| policy.is_installed(&held.bash));
    let bash = held.as_ref().map_or_else(|| find_bash(&policy), |held| Ok(held.bash.clone()))?;
    let parts = Parts { hook, socket, bash, enclosing, script };
    let (mut guard, ruleset) = Guard::new(policy, parts, is_interactive, command)?;
    (guard.approver.pass, guard.is_one_command) = (pass, is_one_command);
    let written = findings.iter().filter_map(|finding| match &finding.subject {
        Subject::Path { access: Access::Write, path, .. } => Some(path.canonical()),
        _ => None,
    });
    guard.started.new_files = written.take(64).filter(|path| !path.exists()).cloned().collect();
    let guard: &'static Guard = Box::leak(Box::new(guard));
    findings.retain(|finding| finding.verdict() != Verdict::Allow && !guard.start_up.excuses(finding, &guard.policy));
    if !findings.is_empty() {
        link.start_relaying(guard);
        if let Err(refusal) = guard.approve_for_run(findings) {
            complain(&refusal.message(&guard.policy, &Progress::NothingRan));
            drop(held);
            guard.finish(link, link.early_signal().unwrap_or(REFUSED_STATUS << 8));
        }
    }

    let shell = match held {
        Some(held) => held.release(&listener, &guard.gate, ruleset.as_ref()),
        None => {
            let (ruleset, preload) = (ruleset.as_ref().map(AsFd::as_fd), Some(guard.hook.path.as_path()));
            let environment = guard.gate.environment(std::env::vars_os(), mode::FIRST_SHELL);
            Spawn { ruleset, preload, ..spawn }
                .start(guard.bash.as_path(), &arguments, &environment)
                .map_err(Into::into)
        }
    };
    let shell = shell
        .inspect_err(|_| guard.hook.discard())
        .with_context(|| format!("cannot start {}", escaped(&guard.bash)))?;
    guard.shell.get_or_init(|| Process(shell));
    link.attach(shell);
    // From here on the guard works beside bash, not before it.
    drop(ruleset);
    nix::sys::stat::umask(nix::sys::stat::Mode::empty());
    let own = [listener.as_fd(), link.as_fd()].into_iter().chain(guard.approver.descriptor());
    sys::release_all_but(&own.map(|own| own.as_raw_fd()).collect::<Vec<_>>());
    guard.serve(Box::leak(Box::new(listener)));
    link.start_relaying(guard);
    _ = std::env::set_current_dir("/");
    first_program.zip(folder).inspect(|(name, folder)| guard.prepare_for(name, folder));
    guard.finish(link, link.wait_for_end(guard, true))
}

fn load_policy(situation: &mut Situation, is_interactive: bool) -> Result<Policy> {
    let error = match Policy::load(situation) {
        Err(error) if is_interactive && situation.caller.agent.is_none() => error,
        loaded => return loaded,
    };
    // A typo must not lock a person out of their login shell.
    let Ok(mut terminal) = File::options().read(true).write(true).open("/dev/tty") else { return Err(error) };
    write!(terminal, "guarded-bash: {error:#}\nStart with the built-in profile instead? [Y/n] ")?;
    let mut answer = String::new();
    io::BufReader::new(terminal).read_line(&mut answer)?;
    ensure!(answer.ends_with('\n') && ["", "y", "yes"].contains(&&*answer.trim().to_lowercase()), error);
    situation.reads_files = false;
    Policy::load(situation)
}
