//! The yeses given in this run, and the one route by which a finding becomes a yes or a refusal.

use super::gate::Request;
use super::{Guard, lock};
use crate::approval::{Cause, Refusal};
use crate::context::Process;
use crate::effects::{Access, Manner};
use crate::judge::{Finding, Judge, Subject};
use crate::path::{Canonical, Index};
use crate::policy::grants::Scope;
use crate::policy::{Actor, Query, Verdict};
use std::collections::HashMap;

/// The process that a yes was given to, which shares it with those it starts. `None` is the whole run.
pub type Holder = Option<(Process, u64)>;

#[derive(Default)]
pub struct Approvals {
    scopes: HashMap<Holder, Scopes>,
    /// What was made under a yes or a rule's leave, and is its maker's to change again.
    made: HashMap<Canonical, Made>,
}

/// By path, since one command may have been allowed a hundred thousand. Commands lie at the root.
type Scopes = Index<Canonical, Vec<Scope>>;

pub struct Made {
    pub maker: Holder,
    /// False where a rule let it be made: a link in a cache's place would widen the next fence.
    pub may_be_replaced: bool,
}

pub fn holder(process: Process) -> Holder {
    Some((process, process.status().map_or(0, |status| status.started)))
}

impl Approvals {
    pub fn hold(&mut self, scope: Scope, holder: Holder) {
        if self.scopes.len() > 256 {
            self.scopes.retain(|own, _| own.is_none_or(|(process, _)| self::holder(process) == *own));
        }
        let place = if let Scope::Path { path, .. } = &scope { path.to_canonical() } else { Canonical::root() };
        let held = self.scopes.entry(holder).or_default().entry(place);
        held.extend((!held.contains(&scope)).then_some(scope));
    }

    pub fn note_made(&mut self, path: &Canonical, made: Made) {
        self.made.insert(path.clone(), made);
    }
}

impl Guard {
    /// A process and those above it, up to the guard. A command that the guard started counts as its stand-in's child.
    pub(super) fn lineage(&self, process: Process) -> Vec<Process> {
        let parent =
            |child: &Process| lock(&self.launches).stand_in_for(*child).or_else(|| Some(child.status()?.parent));
        std::iter::successors(Some(process), parent)
            .take_while(|ancestor| *ancestor != Process::current())
            .take(1024)
            .collect()
    }

    fn holders(&self, process: Process) -> Vec<Holder> {
        self.lineage(process).into_iter().map(holder).chain([None]).collect()
    }

    /// The first few paths below a folder to which a process has been allowed this access.
    pub(super) fn held_below(
        &self,
        process: Process,
        access: Access,
        folder: &Canonical,
        is_wanted: impl Fn(&Canonical) -> bool,
    ) -> Vec<Canonical> {
        const FEW: usize = 16;
        let holders = self.holders(process);
        let approvals = lock(&self.approvals);
        let below = holders.iter().filter_map(|holder| approvals.scopes.get(holder)).flat_map(|own| own.below(folder));
        below
            .filter(|(path, own)| allows(own, access) && is_wanted(path))
            .take(FEW)
            .map(|(path, _)| path.clone())
            .collect()
    }

    /// The findings that no earlier yes covers.
    fn not_held(&self, process: Process, mut findings: Vec<Finding>) -> Vec<Finding> {
        let holders = self.holders(process);
        let approvals = lock(&self.approvals);
        let held: Vec<_> = holders.iter().filter_map(|holder| approvals.scopes.get(holder)).collect();
        findings.retain(|finding| {
            let was_made = |path: &Canonical, manner| {
                approvals.made.get(path).is_some_and(|made| {
                    holders.contains(&made.maker) && (made.may_be_replaced || manner != Manner::Plant)
                })
            };
            let is_covered = |place: &Canonical| {
                let mut scopes = held.iter().flat_map(|own| own.at_or_above(place)).flat_map(|(_, scopes)| scopes);
                scopes.any(|scope| {
                    finding.own_scope().as_ref() == Some(scope) || finding.is_covered_by(scope, &self.policy)
                })
            };
            // A folder may have to be made on the way to something that may be written.
            let leads_to_held =
                |folder| held.iter().flat_map(|own| own.below(folder)).any(|(_, own)| allows(own, Access::Write));
            let is_held = match &finding.subject {
                Subject::Path { path, manner, .. } => {
                    let path = path.canonical();
                    was_made(path, *manner) || is_covered(path) || *manner == Manner::MakeFolder && leads_to_held(path)
                }
                _ => is_covered(&Canonical::root()),
            };
            finding.verdict() == Verdict::Deny || !is_held
        });
        findings
    }

    /// The one prompt before bash starts.
    pub(super) fn approve_for_run(&self, findings: Vec<Finding>) -> Result<(), Refusal> {
        let scopes: Vec<_> = findings.iter().filter_map(Finding::own_scope).collect();
        self.approver.settle(&self.policy, findings, &self.command, &|findings| findings)?;
        scopes.into_iter().for_each(|scope| lock(&self.approvals).hold(scope, None));
        Ok(())
    }

    /// The findings that need somebody's answer.
    pub(super) fn open_findings(&self, request: &Request, findings: &[Finding]) -> Vec<Finding> {
        let mut open: Vec<_> = findings.iter().filter(|finding| finding.verdict() != Verdict::Allow).cloned().collect();
        if !open.is_empty() {
            open = self.not_held(request.process, open);
            open.retain(|finding| !self.start_up.excuses(finding, &self.policy));
        }
        if !open.is_empty() {
            // Some rules are about what a process runs under, which is too slow to look up every time.
            let under = self.tools_above(request.process);
            open.retain(|finding| {
                let &Subject::Path { access, ref path, manner, is_whole_tree, .. } = &finding.subject else {
                    return true;
                };
                let actor = Actor { under: under.clone(), ..finding.actor.clone() };
                let is_allowed = |actor| {
                    Judge(&self.policy)
                        .access(&Query { manner, is_whole_tree, ..Query::new(access, path, actor) })
                        .verdict()
                        == Verdict::Allow
                };
                !is_allowed(&actor) || is_allowed(&finding.actor)
            });
        }
        open
    }

    /// Asks about open findings. A yes lasts as long as the process, unless `lasts` is false.
    pub(super) fn approve(
        &self,
        request: &Request,
        open: Vec<Finding>,
        command: &str,
        lasts: bool,
    ) -> Result<(), Refusal> {
        if open.is_empty() {
            return Ok(());
        } else if !request.is_from_inside() {
            return Err(Refusal { findings: open, cause: Cause::Nobody });
        }
        let scopes: Vec<_> = open.iter().filter_map(Finding::own_scope).filter(|_| lasts).collect();
        self.approver.settle(&self.policy, open, command, &|findings| self.not_held(request.process, findings))?;
        let holder = holder(request.process);
        scopes.into_iter().for_each(|scope| lock(&self.approvals).hold(scope, holder));
        Ok(())
    }
}

fn allows(scopes: &[Scope], wanted: Access) -> bool {
    scopes.iter().any(|scope| matches!(scope, Scope::Path { access, .. } if access.0 == wanted))
}
