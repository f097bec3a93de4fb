//! Puts what is about to go into the undo store, one record for each command.

use super::gate::Request;
use super::{Guard, lock};
use crate::context::Process;
use crate::path::Canonical;
use crate::undo::Record;
use crate::work::{Assessor, Snapshots, Stake};
use nix::unistd::Pid;
use std::collections::HashMap;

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

    pub(super) fn stake_of_removal(&self, process: Process, path: &Canonical, is_sweep: bool) -> Stake {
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
                let added = record.add(&stake.paths, &stake.notes);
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
