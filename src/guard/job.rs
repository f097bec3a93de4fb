//! Ends the job of an interactive shell in which a command was refused.

use super::Guard;
use super::gate::Request;
use super::refuse::kill_all;
use crate::context::Process;
use crate::invocation::Invocation;
use crate::sys;
use crate::wire::{REFUSED_SIGNAL, state};
use std::time::{Duration, Instant};

const GRACE: Duration = Duration::from_millis(300);

/// Like the wrappers in the effects table, they hold no work of a person's.
const TASK_RUNNERS: [&str; 16] = [
    "make",
    "gmake",
    "ninja",
    "cmake",
    "ctest",
    "just",
    "npm",
    "npx",
    "pnpm",
    "yarn",
    "cargo",
    "tox",
    "nox",
    "rake",
    "parallel",
    "run-parts",
];

impl Guard {
    /// Ends the scripts and runners that were waiting for the command. An editor above them is left alone.
    pub(super) fn end_job(&self, request: &Request, lineage: &[Process]) {
        let Some((&asker, above)) = lineage.split_first() else { return };
        // The interactive shell itself only drops its line.
        if self.is_interactive_shell(asker) || request.has(state::SPAWNING) && !self.only_runs_commands(asker) {
            return;
        }
        // A program with a subshell below it was given that as `<(…)`.
        let is_subshell = |process: Process| {
            self.identify(process).actor.is_shell && process.status().is_some_and(|status| status.is_fork)
        };
        let waits = |pair: &&[Process]| {
            self.only_runs_commands(pair[1]) || is_subshell(pair[0]) && !self.identify(pair[1]).actor.is_shell
        };
        let waiting = lineage.windows(2).take_while(waits).count();
        let top = lineage[waiting];
        let shell = above.get(waiting).copied().filter(|&parent| self.is_interactive_shell(parent));
        let is_command = request.has(state::STARTED_UNSEEN) && shell.is_some();
        if top == asker && !self.only_runs_commands(top) && !is_command {
            return;
        }
        shell.inspect(|&shell| self.interrupt_beside(top, shell));
        self.end_tree(top);
    }

    /// Stops the rest of a pipeline, or the command that has a process substitution, before it sees its input end.
    fn interrupt_beside(&self, stage: Process, shell: Process) {
        let Some((own, of_shell)) = stage.status().zip(shell.status()) else { return };
        let is_substitution = own.group == of_shell.group && is_substituted_by(stage, shell);
        let job =
            Some(if is_substitution { of_shell.foreground } else { own.group }).filter(|&job| job != of_shell.group);
        let is_other_stage = |other: &Process| {
            *other != stage && other.status().is_some_and(|status| status.parent == shell && Some(status.group) == job)
        };
        if is_substitution && job.is_none() {
            sys::send_signal(shell.0, libc::SIGINT);
        }
        for other in shell.descendants().into_iter().rev().filter(is_other_stage) {
            if self.only_runs_commands(other) {
                self.end_tree(other);
            } else {
                // As at Ctrl-C, which a pager survives.
                let below = other.descendants();
                [other].iter().chain(&below).for_each(|process| _ = sys::send_signal(process.0, libc::SIGINT));
            }
        }
    }

    /// Daemons are left, and an editor gets a moment to save what it holds.
    fn end_tree(&self, top: Process) {
        let session = |process: &Process| process.status().map(|status| status.session);
        let own_session = session(&top);
        let below = top.descendants().into_iter().filter(|process| session(process) == own_session);
        let signal_for = |process| if self.only_runs_commands(process) { libc::SIGKILL } else { libc::SIGTERM };
        let doomed: Vec<_> =
            [(top, REFUSED_SIGNAL)].into_iter().chain(below.map(|process| (process, signal_for(process)))).collect();
        doomed.iter().for_each(|&(process, signal)| _ = sys::send_signal(process.0, signal));
        // dash takes no signal until the child of its `vfork` has gone.
        let living =
            || doomed.iter().map(|&(process, _)| process).filter(|process| process.is_alive()).collect::<Vec<_>>();
        let start = Instant::now();
        while !living().is_empty() && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(1));
        }
        kill_all(living);
    }

    fn only_runs_commands(&self, process: Process) -> bool {
        let identity = self.identify(process);
        match identity.actor.is_shell {
            true => !self.is_interactive_shell(process),
            false if identity.effects.entry == "busybox" => false,
            false => !identity.effects.started.is_empty() || TASK_RUNNERS.contains(&&*identity.actor.name),
        }
    }

    pub(super) fn is_interactive_shell(&self, process: Process) -> bool {
        let identity = self.identify(process);
        let is_at_terminal = || process.link("fd/0").is_some_and(|input| input.is_terminal());
        self.is_interactive && self.shell.get() == Some(&process) && identity.actor.is_shell
            || identity.actor.is_shell
                && process.status().is_some_and(|status| !status.is_fork)
                && Invocation::parse(identity.arguments.get(1..).unwrap_or_default()).is_interactive(is_at_terminal)
    }
}

/// bash keeps its end of such a pipe under a high number.
fn is_substituted_by(process: Process, shell: Process) -> bool {
    let end = |process: Process, number: u32| std::fs::read_link(process.file(format!("fd/{number}"))).ok();
    let pipes: Vec<_> =
        [0, 1].into_iter().filter_map(|number| end(process, number)).filter(|end| end.is_relative()).collect();
    (32..64).filter_map(|number| end(shell, number)).any(|end| pipes.contains(&end))
}
