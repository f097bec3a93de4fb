//! From the caller's arguments to a running bash.

use super::held::Held;
use super::lifetime::Parts;
use super::nesting::{self, Gate};
use super::preview::Preview;
use super::serve::Server;
use super::supervise::{Link, has_children};
use super::{Guard, HookFile, find_bash, launch, stand_in};
use crate::approval::Progress;
use crate::context::{self, Process};
use crate::invocation::Invocation;
use crate::policy::{Policy, Situation};
use crate::sys::{self, Signals, Spawn};
use crate::text::{complain, escaped};
use crate::wire::{REFUSED_STATUS, TICKET_VARIABLE, mode};
use anyhow::{Context, Result, ensure};
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::Pid;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

const FEWEST_DESCRIPTORS: u64 = 20;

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
    spawn: Spawn<'static>,
) -> Result<std::convert::Infallible> {
    nix::sys::prctl::set_child_subreaper(true)?;
    let (limit, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
    ensure!(
        limit >= FEWEST_DESCRIPTORS,
        "`ulimit -n` is {limit}, and the guard needs {FEWEST_DESCRIPTORS} descriptors"
    );
    let how = Invocation::parse(&arguments[1..]);
    let is_interactive = how.is_interactive(|| io::stdin().is_terminal());
    let situation = Situation { is_interactive: is_interactive || how.forces_interactive, ..Situation::here(caller) };
    if is_interactive {
        crate::approval::remember_terminal();
    }
    let hook = HookFile::install(&situation.places)?;
    let (listener, socket) = super::gate::listen()
        .context("cannot open the gate, which needs a Unix socket (another sandbox may forbid them)")?;
    let held = enclosing.is_none().then(|| Held::start(&arguments, &how, &hook, &socket, &spawn)).flatten();
    // A fence cannot open a folder that does not exist yet.
    _ = nix::unistd::mkdir(situation.places.home.entry(".cache").as_path(), nix::sys::stat::Mode::S_IRWXU);
    let policy = Policy::load(&situation);
    sys::outlive_parent();
    let is_persons_shell = is_interactive && situation.caller.agent.is_none();
    let policy = policy
        .or_else(|error| if is_persons_shell { offer_built_in_profile(error, &situation) } else { Err(error) })?;
    let folder = situation.folder.as_ref();
    let mut preview = Preview::new(&policy, folder, &arguments, &how, is_interactive);
    let (mut findings, first_program) = (std::mem::take(&mut preview.findings), preview.first_program.take());
    let held = held.filter(|held| policy.is_installed(&held.bash));
    let bash = held.as_ref().map_or_else(|| find_bash(&policy), |held| Ok(held.bash.clone()))?;
    let (guard, ruleset) = Guard::new(policy, Parts { hook, socket, bash, enclosing, is_interactive }, preview)?;
    let guard: &'static Guard = Box::leak(Box::new(guard));
    findings.retain(|finding| !guard.start_up.excuses(finding, &guard.policy));
    if !findings.is_empty() {
        link.start_relaying(guard);
        if let Err(refusal) = guard.approve_for_run(findings) {
            complain(&refusal.message(&guard.policy, &Progress::NothingRan));
            drop(held);
            guard.finish(link, link.refused_status());
        }
    }

    let shell = match held {
        Some(held) => held.release(&listener, &guard.gate, ruleset.as_ref()),
        None => {
            let (ruleset, preload) = (ruleset.as_ref().map(AsFd::as_fd), Some(guard.hook.path.as_path()));
            let environment = guard.gate.environment(std::env::vars_os(), &[mode::FIRST_SHELL]);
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
    sys::release_all_but(&mut own.map(|own| own.as_raw_fd()).collect::<Vec<_>>());
    _ = std::env::set_current_dir("/");
    sys::return_free_memory();
    // Many runs end without a question, and threads would only slow their end.
    let status = first_program.is_none().then(|| link.wait_for_quiet_end(listener.as_fd())).flatten();
    if status.is_none() || has_children() {
        if let Err(error) = Server::start(guard, listener) {
            guard.abandon(&format!("guarded-bash: the guard cannot start a thread, so the run was stopped: {error}\n"));
        }
        link.start_relaying(guard);
        first_program.zip(folder).inspect(|(name, folder)| guard.prepare_for(name, folder));
    }
    guard.finish(link, status.unwrap_or_else(|| link.wait_for_end(guard, true)))
}

/// A typo must not lock a person out of their login shell.
fn offer_built_in_profile(error: anyhow::Error, situation: &Situation) -> Result<Policy> {
    let Ok(mut terminal) = File::options().read(true).write(true).open("/dev/tty") else { return Err(error) };
    write!(terminal, "guarded-bash: {error:#}\nStart with the built-in profile instead? [Y/n] ")?;
    let mut answer = String::new();
    io::BufReader::new(terminal).read_line(&mut answer)?;
    ensure!(answer.ends_with('\n') && ["", "y", "yes"].contains(&&*answer.trim().to_lowercase()), error);
    Policy::load(&Situation { reads_files: false, ..situation.clone() })
}
