//! Ends the job of an interactive shell in which a command was refused.

use super::Guard;
use super::gate::Request;
use super::refuse::kill_all;
use crate::context::Process;
use crate::invocation::Invocation;
use crate::sys;
use crate::wire::{REFUSED_SIGNAL, state};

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
        let waiting = above.iter().take_while(|&&process| self.only_runs_commands(process)).count();
        let top = lineage[waiting];
        if top == asker && !self.only_runs_commands(top) && !request.has(state::STARTED_UNSEEN) {
            return;
        }
        let shell = above.get(waiting).filter(|&&parent| self.is_interactive_shell(parent));
        for stage in shell.into_iter().flat_map(|&shell| other_stages(top, shell)) {
            match self.only_runs_commands(stage) {
                true => end_tree(stage),
                // As at Ctrl-C, which a pager survives.
                false => _ = sys::send_signal(stage.0, libc::SIGINT),
            }
        }
        end_tree(top);
    }

    fn only_runs_commands(&self, process: Process) -> bool {
        let identity = self.identify(process);
        match identity.actor.is_shell {
            true => !self.is_interactive_shell(process),
            false => !identity.effects.started.is_empty() || TASK_RUNNERS.contains(&&*identity.actor.name),
        }
    }

    pub(super) fn is_interactive_shell(&self, process: Process) -> bool {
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

/// The rest of a pipeline, the last stage first, so that none sees its input end.
fn other_stages(stage: Process, shell: Process) -> Vec<Process> {
    let group_of = |process: Process| process.status().map(|status| status.group);
    let job = group_of(stage).filter(|&group| Some(group) != group_of(shell));
    let is_stage = |other: &Process| {
        *other != stage && other.status().is_some_and(|status| status.parent == shell && Some(status.group) == job)
    };
    shell.descendants().into_iter().rev().filter(is_stage).collect()
}

fn end_tree(top: Process) {
    let below = top.descendants();
    sys::send_signal(top.0, REFUSED_SIGNAL);
    kill_all(|| [top].iter().chain(&below).copied().filter(|process| process.is_alive()).collect());
}
