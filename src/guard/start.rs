//! From the caller's arguments to a running bash.

use super::held::Held;
use super::nesting::{self, Gate};
use super::supervise::Link;
use super::{Guard, HookFile, find_bash, launch, lock, stand_in};
use crate::approval::{Approver, Pass, Progress};
use crate::context::{self, Process, make_private_folder};
use crate::effects::Access;
use crate::fence::{Opening, Plan, Strength, watch_list};
use crate::invocation::{Invocation, Source};
use crate::judge::{Finding, Judge, Subject};
use crate::path::{Canonical, Last, PathValue};
use crate::policy::{Actor, Layer, Policy, Query, Situation, Verdict};
use crate::preflight::LONGEST_TEXT;
use crate::sys::{self, Signals, Spawn};
use crate::text::{complain, escaped, shell_line};
use crate::wire::{REFUSED_STATUS, TICKET_VARIABLE, entry, mode};
use crate::work::RunStart;
use anyhow::{Context, Result, ensure};
use nix::unistd::Pid;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

pub fn main() -> i32 {
    let mask = Signals::ALL.set_as_mask();
    sys::reserve_standard_descriptors();
    let Err(error) = begin(mask);
    complain(&format!("guarded-bash: {error:#}. Nothing was run.\n"));
    REFUSED_STATUS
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
    let (near, far) = UnixStream::pair()?;
    if let Some(guard) = sys::fork_at_start().context("cannot start the guard")? {
        drop(far);
        stand_in::stand_in(near, Some(guard));
    }
    drop(near);
    let link = Arc::new(Link::new(far, Process(Pid::parent()), true));
    let spawn = Spawn {
        mask,
        dispositions: vec![(libc::SIGCHLD, true); ignores_children.into()],
        dies_with_guard: true,
        ..Spawn::default()
    };
    let Err(error) = guard(&link, caller, as_bash(arguments), enclosing, spawn);
    complain(&format!("guarded-bash: {error:#}. Nothing was run.\n"));
    link.report_end(REFUSED_STATUS << 8, true);
    sys::exit_now(0)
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
    if let Some(text) = text.as_ref().filter(|_| !how.runs_nothing && !is_interactive) {
        findings.extend(Judge(&policy).text(text, folder, &how).findings);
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

/// bash looks here, then on PATH.
fn find_script(name: &OsString, folder: Option<&Canonical>) -> Option<PathValue> {
    let base = folder.cloned().unwrap_or_else(Canonical::root);
    let listed = std::env::var_os("PATH").filter(|_| !name.as_bytes().contains(&b'/')).unwrap_or_default();
    let mut candidates =
        [name.into()].into_iter().chain(std::env::split_paths(&listed).map(|folder| folder.join(name)));
    candidates.find(|path: &std::path::PathBuf| path.exists()).map(|path| PathValue::new(path, &base, Last::Follow))
}

fn open_regular(path: &Canonical) -> Option<File> {
    Path::is_file(path.as_path()).then(|| File::open(path).ok())?
}

/// The rest of a regular file, with its offset left alone. A pipe cannot be read without taking from bash.
fn read_ahead(mut file: File) -> Option<Vec<u8>> {
    let size = file.metadata().ok().filter(|metadata| metadata.is_file())?.len();
    let start = file.stream_position().ok()?;
    let mut text = vec![0; usize::try_from(size.checked_sub(start)?).ok().filter(|&length| length <= LONGEST_TEXT)?];
    file.read_exact_at(&mut text, start).ok().map(|()| text)
}

/// What a guard is put together from, besides its policy.
struct Parts {
    hook: HookFile,
    socket: Vec<u8>,
    bash: Canonical,
    enclosing: Option<Gate>,
    /// The script that the caller named.
    script: Option<Canonical>,
}

impl Guard {
    fn new(policy: Policy, parts: Parts, is_interactive: bool, command: String) -> Result<(Self, Option<OwnedFd>)> {
        let Parts { hook, socket, bash, enclosing, script } = parts;
        let strength = if policy.settings.wants_fence() { Strength::of_kernel() } else { Strength::NONE };
        let lacks_fence = policy.settings.require_fence && strength == Strength::NONE;
        ensure!(
            !lacks_fence,
            "require_fence is set, and there is no fence: the kernel has no Landlock, or the profile or mode uses none"
        );

        let [own_program, _] =
            context::own_programs().context("cannot tell where guarded-bash is: /proc is not mounted")?;
        // A fence cannot open a folder that does not exist yet.
        let cache = policy.places().home.entry(".cache");
        if policy.places().home.is_folder() && !cache.exists() {
            _ = make_private_folder(cache.as_path());
        }

        let own_files =
            [&hook.path, &own_program, &bash].into_iter().cloned().chain(script.filter(|script| !script.is_folder()));
        let openings: Vec<_> = own_files.map(|path| Opening { path, access: Access::Read }).collect();
        let mut plan = if strength == Strength::NONE { Plan::default() } else { Plan::new(&policy, None, &openings) };
        let ruleset = plan.build(strength)?;
        let mut watched = watch_list(&policy, &plan, strength);
        if hook.is_temporary {
            watched.push(entry::WRITE_PATH, hook.path.as_bytes());
        }
        let gate = Gate::new(socket, &hook.path, &mut watched, enclosing.as_ref());
        let mut approvals = super::approvals::Approvals::default();
        openings.iter().for_each(|opening| {
            approvals.hold(crate::policy::grants::Scope::path(Access::Read, &opening.path, false), None)
        });
        let guard = Self {
            approver: Approver::new(strength.0),
            is_nested: enclosing.is_some(),
            is_one_command: false,
            started: RunStart { time: std::time::SystemTime::now(), new_files: Vec::new() },
            approvals: approvals.into(),
            shell: Default::default(),
            programs: Default::default(),
            launches: Default::default(),
            kept: Default::default(),
            run: Default::default(),
            start_up: Default::default(),
            policy,
            strength,
            plan,
            hook,
            gate,
            watched,
            own_program,
            bash,
            is_interactive,
            command,
        };
        Ok((guard, ruleset))
    }

    /// Gives the caller its status and its end of output, then stays for as long as any job does.
    fn finish(&self, link: &Link, status: i32) -> ! {
        let status = {
            let mut run = lock(&self.run);
            run.is_detached = true;
            if run.was_refused { REFUSED_STATUS << 8 } else { status }
        };
        if super::supervise::has_children() {
            self.approver.interrupt();
            sys::release(&[2]);
            _ = nix::unistd::setsid();
            link.report_end(status, false);
            super::supervise::outlast_children();
            self.hook.discard();
        } else {
            self.hook.discard();
            link.report_end(status, true);
        }
        sys::exit_now(0)
    }
}
