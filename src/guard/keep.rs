//! Puts what is about to go into the undo store, one record for each command.

use super::call::FileCall;
use super::gate::Request;
use super::identity::Identity;
use super::{Guard, lock};
use crate::context::Process;
use crate::effects::Trait;
use crate::path::Canonical;
use crate::undo::Record;
use crate::wire::{op, question, state};
use crate::work::{Assessor, Snapshots, Stake, names_its_removals, prints_revision};
use nix::unistd::Pid;
use std::collections::HashMap;

/// Inline code comes among the first words.
const MOST_WORDS_OF_CODE: usize = 16;

/// Whether a removal is part of removing a tree, not a program replacing or dropping one file that it means to.
fn is_sweep(request: &Request, identity: &Identity) -> bool {
    let names_sweep = |word: &std::ffi::OsString| {
        ["rmtree", "recursive", "rm_r", "remove_tree"].iter().any(|name| word.to_string_lossy().contains(name))
    };
    let has_descended = || request.process.link("cwd").is_some_and(|folder| folder.as_path() != request.strings[1]);
    !identity.effects.has(Trait::Reverts)
        && (identity.effects.has(Trait::Removes)
            || identity.arguments.iter().take(MOST_WORDS_OF_CODE).any(names_sweep)
            || has_descended())
}

#[derive(Default)]
pub struct Kept {
    /// By job under an interactive shell. Otherwise the run is one command.
    records: HashMap<Option<Pid>, Record>,
    snapshots: HashMap<Process, Snapshots>,
    has_warned: bool,
}

impl Guard {
    pub(super) fn assessor(&self) -> Assessor<'_> {
        Assessor::new(&self.policy, self.strength, (!self.is_interactive).then_some(&self.started))
    }

    /// The job that a process belongs to, where the shell has jobs.
    pub(super) fn job_of(&self, process: Process) -> Option<Pid> {
        self.is_interactive.then(|| Some(process.status()?.group))?
    }

    /// What a file call takes, unless that was judged with the program's arguments.
    pub(super) fn stake_of_call(&self, request: &Request, call: &FileCall, identity: &Identity) -> Option<Stake> {
        let path = call.path.canonical();
        match call.op {
            op::OPEN if request.has(state::TRUNCATING_COMMAND) && call.existed && identity.actor.is_shell => {
                request
                    .ask(question::COMMAND)
                    .filter(|command| prints_revision(command, call.path.typed().as_os_str()))?;
                self.assessor().replacement_by_revision(path)
            }
            _ if names_its_removals(&identity.effects) => None,
            op::UNLINK => Some(self.stake_of_removal(request.process, path, is_sweep(request, identity))),
            op::RENAME => {
                let mut stake = self.stake_of_removal(request.process, call.second_path.as_ref()?.canonical(), false);
                stake.losses.extend(self.assessor().loss_of_foundation(path, true));
                Some(stake)
            }
            _ => None,
        }
    }

    fn stake_of_removal(&self, process: Process, path: &Canonical, is_sweep: bool) -> Stake {
        let mut snapshots = lock(&self.kept).snapshots.remove(&process).unwrap_or_default();
        let stake = self.assessor().single_removal(path, is_sweep, &mut snapshots);
        let mut kept = lock(&self.kept);
        if kept.snapshots.len() > 16 {
            kept.snapshots.retain(|process, _| process.status().is_some());
        }
        kept.snapshots.insert(process, snapshots);
        stake
    }

    /// The room that this command's record has left.
    pub(super) fn room_for(&self, process: Process) -> u64 {
        let job = self.job_of(process);
        self.policy
            .settings
            .undo_bytes
            .saturating_sub(lock(&self.kept).records.get(&job).map_or(0, |record| record.bytes))
    }

    /// A store that cannot be written does not stop the command, which may be the one that frees the disk.
    pub(super) fn keep(&self, request: &Request, stake: &Stake, command: &str) {
        if !request.is_from_inside() {
            return;
        }
        let job = self.job_of(request.process);
        let mut kept = lock(&self.kept);
        let record = kept.records.remove(&job).filter(Record::exists);
        let is_new = record.is_none();
        let result = record
            .map_or_else(|| Record::begin(&self.policy, if self.is_interactive { command } else { &self.command }), Ok)
            .and_then(|mut record| {
                let before = record.bytes;
                let added = record.add(&stake.paths, &stake.notes, stake.needs_copies);
                if is_new || record.bytes >> 16 != before >> 16 {
                    record.make_room(&self.policy);
                }
                kept.records.insert(job, record);
                added
            });
        if let Err(error) = result
            && !self.is_nested
            && !std::mem::replace(&mut kept.has_warned, true)
        {
            self.say(
                request.process,
                &format!("guarded-bash: this cannot be undone, since no copy could be kept: {error:#}\n"),
            );
        }
    }
}
