//! What a no does: it ends the run, drops an interactive line, or gives a program its EACCES and one line.

use super::gate::{Reply, Request};
use super::{Guard, lend, lock};
use crate::approval::{Progress, Refusal};
use crate::context::Process;
use crate::invocation::Invocation;
use crate::judge::Finding;
use crate::sys;
use crate::text::complain;
use crate::wire::{REFUSED_SIGNAL, question};
use nix::unistd::Pid;
use std::collections::HashSet;
use std::io::Write;

/// A program that walks a closed tree would otherwise fill the screen.
const MOST_EXPLANATIONS: usize = 100;

#[derive(Default)]
pub struct Run {
    pub was_refused: bool,
    /// The shell has ended, and the caller's stderr has been let go.
    pub is_detached: bool,
    explained: HashSet<(Option<Pid>, String)>,
}

fn subject_of(finding: &Finding) -> String {
    finding.shown_path().map_or_else(|| finding.action(), |path| crate::text::escaped(path.canonical()))
}

/// Writes to the caller's stderr, where `2>/dev/null` cannot hide it, or once that is gone to the process's own.
fn say(run: &Run, process: Process, message: &str) {
    if !run.is_detached {
        return complain(message);
    }
    let stderr = lend::own_descriptor(process, 2, libc::O_WRONLY | libc::O_APPEND | libc::O_NONBLOCK)
        .and_then(|open| open().ok());
    stderr.map(|stderr| std::fs::File::from(stderr).write_all(message.as_bytes()));
}

impl Guard {
    pub(super) fn say(&self, process: Process, message: &str) {
        say(&lock(&self.run), process, message);
    }

    pub(super) fn was_explained(&self, process: Process, finding: &Finding) -> bool {
        let key = (self.job_of(process), subject_of(finding));
        let was_explained = lock(&self.run).explained.contains(&key);
        // A server that was denied may have been granted it since.
        was_explained
            && !(self.policy.refresh_grants().is_ok()
                && self.policy.granted().iter().any(|scope| finding.is_covered_by(scope, &self.policy)))
    }

    pub(super) fn explain(&self, request: &Request, refusal: &Refusal, was_skipped: bool) {
        let (job, is_inside) = (self.job_of(request.process), request.is_from_inside());
        let mut run = lock(&self.run);
        if is_inside && run.explained.insert((job, subject_of(&refusal.findings[0]))) {
            match run.explained.iter().filter(|(own, _)| *own == job).take(MOST_EXPLANATIONS + 2).count() {
                ..=MOST_EXPLANATIONS => say(&run, request.process, &refusal.explanation(&self.policy, was_skipped)),
                count if count == MOST_EXPLANATIONS + 1 => {
                    say(&run, request.process, "guarded-bash: more was denied: see guarded-bashctl log\n")
                }
                _ => {}
            }
        }
    }

    pub(super) fn refuse(&self, request: &Request, refusal: &Refusal) -> Reply {
        let position = request.ask(question::POSITION);

        let is_only_command = self.is_one_command && self.shell.get() == Some(&request.process);
        let progress = match position {
            None if self.is_interactive => Progress::Line,
            Some(place) if is_only_command && place.starts_with("bash:") => Progress::NothingRan,
            _ => Progress::Midway(
                position.map(|place| place.strip_prefix("bash:").map_or(place.clone(), |line| format!("line {line}"))),
            ),
        };
        self.end_run(request, &refusal.message(&self.policy, &progress))
    }

    pub(super) fn end_run(&self, request: &Request, message: &str) -> Reply {
        if !request.is_from_inside() {
            return Reply::DENIED;
        }
        let lineage = self.lineage(request.process);
        let has_interactive_shell =
            self.is_interactive || lineage.iter().any(|&process| self.is_interactive_shell(process));
        let mut run = lock(&self.run);
        if !run.was_refused {
            say(&run, request.process, message);
        }
        if has_interactive_shell {
            drop(run);
            self.end_job(&lineage);
        } else {
            run.was_refused = true;
            kill_all(|| Process::current().descendants());
        }
        Reply::Refused
    }

    /// For a guard that cannot go on.
    pub(super) fn abandon(&self, message: &str) {
        complain(message);
        lock(&self.run).was_refused = true;
        kill_all(|| Process::current().descendants());
    }

    /// Ends the scripts and subshells that were waiting for the refused command. An editor above them is left alone.
    fn end_job(&self, lineage: &[Process]) {
        let is_script =
            |process: &&Process| self.identify(**process).actor.is_shell && !self.is_interactive_shell(**process);
        // The interactive shell itself only drops its line.
        if lineage.first().is_none_or(|&first| self.is_interactive_shell(first)) {
            return;
        }
        let top = lineage[1..].iter().take_while(is_script).last().unwrap_or(&lineage[0]);
        if top == &lineage[0] && !is_script(&top) {
            return;
        }
        let below = top.descendants();
        sys::send_signal(top.0, REFUSED_SIGNAL);
        kill_all(|| [*top].iter().chain(&below).copied().filter(|process| process.is_alive()).collect());
    }

    fn is_interactive_shell(&self, process: Process) -> bool {
        let identity = self.identify(process);
        let is_at_terminal = || {
            process.link("fd/0").is_some_and(|input| {
                input.as_path().starts_with("/dev/pts") || input.as_bytes().starts_with(b"/dev/tty")
            })
        };
        self.is_interactive && self.shell.get() == Some(&process) && identity.actor.is_shell
            || identity.actor.is_shell
                && process.status().is_some_and(|status| !status.is_fork)
                && Invocation::parse(identity.arguments.get(1..).unwrap_or_default()).is_interactive(is_at_terminal)
    }
}

/// Parents go first, so that none lives to see a child die and carry on.
pub(super) fn kill_all(living: impl Fn() -> Vec<Process>) {
    for _ in 0..1000 {
        if living().iter().filter(|process| sys::send_signal(process.0, libc::SIGKILL)).count() == 0 {
            return;
        }
        std::thread::sleep(std::time::Duration::from_micros(500));
    }
}
