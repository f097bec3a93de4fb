//! What a no does: it ends the run, drops an interactive line, or gives a program its EACCES and one line.

use super::gate::{Reply, Request};
use super::{Guard, lend, lock};
use crate::approval::{Progress, Refusal};
use crate::context::Process;
use crate::judge::Finding;
use crate::sys;
use crate::text::complain;
use crate::wire::question;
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
        let lineage = self.lineage(request.process);
        let position = request.ask(question::POSITION).filter(|position| !position.ends_with(":0"));
        let line = position.as_deref().and_then(|position| position.strip_prefix("bash:"));
        let script = || {
            lineage
                .iter()
                .take_while(|&&process| !self.is_interactive_shell(process))
                .find_map(|&process| self.script_of(process))
                .map(|name| format!("in {name}"))
        };
        let place = match line {
            None => position.as_ref().map(|position| format!("at {position}")).or_else(script),
            Some(_) => script(),
        };
        let is_only_command = self.is_one_command && self.shell.get() == Some(&request.process);
        let progress = if self.has_interactive_shell(&lineage) {
            Progress::Line(place)
        } else if is_only_command && line.is_some() {
            Progress::NothingRan
        } else {
            Progress::Midway(place.or(line.map(|line| format!("at line {line}"))))
        };
        self.end_run(request, &refusal.message(&self.policy, &progress))
    }

    fn script_of(&self, process: Process) -> Option<String> {
        let identity = self.identify(process);
        identity.effects.operands.first().filter(|_| identity.actor.is_shell).map(|name| name.display().to_string())
    }

    pub(super) fn has_interactive_shell(&self, lineage: &[Process]) -> bool {
        self.is_interactive || lineage.iter().any(|&process| self.is_interactive_shell(process))
    }

    pub(super) fn end_run(&self, request: &Request, message: &str) -> Reply {
        if !request.is_from_inside() {
            return Reply::DENIED;
        }
        let lineage = self.lineage(request.process);
        let has_interactive_shell = self.has_interactive_shell(&lineage);
        let mut run = lock(&self.run);
        if !run.was_refused {
            say(&run, request.process, message);
        }
        if has_interactive_shell {
            drop(run);
            self.end_job(request, &lineage);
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
