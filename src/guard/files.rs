//! Judges a file call that the hook reports: before it is made, or after the fence has refused it.

use super::approvals::{Made, holder};
use super::call::{FileCall, Need};
use super::gate::{Reply, Request};
use super::identity::Identity;
use super::lend;
use super::{Guard, lock};
use crate::effects::{Access, Manner};
use crate::fence::Strength;
use crate::judge::{Finding, Subject};
use crate::path::{Canonical, PathValue};
use crate::policy::grants::Scope;
use crate::policy::{Verdict, is_dotenv};
use crate::wire::{op, question, state};
use nix::errno::Errno;

impl Guard {
    pub(super) fn on_file_call(&self, request: &Request) -> Option<Reply> {
        let Some(call) = FileCall::read(request)? else { return Some(Reply::PROCEED) };
        let (needs, was_denied) = (call.needs(), request.has(state::DENIED));
        self.start_up.note_open(request, call.path.canonical(), &self.policy);
        if let Some(reopened) = lend::reopen_own_descriptor(request, &call) {
            return Some(if was_denied { Reply::Done(reopened().map(Some)) } else { Reply::PROCEED });
        }
        // Another thread has made it since the fence refused this one.
        if was_denied && call.is_name_taken() {
            return Some(Reply::Done(Err(Errno::EEXIST)));
        }
        let is_fenced_off = needs.iter().any(|need| self.is_fenced_off(need, was_denied))
            || was_denied && self.lacks_refer_right(&call);
        if was_denied && !is_fenced_off || call.fails_anyway(&needs) {
            return Some(Reply::PROCEED);
        }

        let identity = self.identify(request.process);
        let findings = self.judge_call(request, &call, &needs, &identity);
        let mut open = self.open_findings(request, &findings);
        if let Some(reply) = self.answer_unasked(request, &call, &identity, &mut open) {
            return Some(reply);
        }

        let mut stake = self.stake_of_call(request, &call, &identity).unwrap_or_default();
        open.extend(stake.findings(&identity.actor.name, || self.room_for(request.process)));
        if let Some(reply) = self.settle_call(request, &call, open, &identity) {
            return Some(reply);
        }
        if !stake.is_empty() {
            self.keep(request, &stake, &identity.command());
        }
        // An interactive shell lives long, and "once" must not last with it.
        if !(identity.actor.is_shell && self.is_interactive) {
            self.note_creation(request, &call, &findings);
        }

        // A nested guard lends only after the outer one has had its say.
        let lends = call.op != op::CHANGE && is_fenced_off && (was_denied || !self.is_nested) && request.may_borrow();
        Some(match lends.then(|| lend::perform(request, &call)) {
            None | Some(Err(Errno::EACCES | Errno::EXDEV)) => Reply::PROCEED,
            Some(result) => Reply::Done(result),
        })
    }

    /// Whether it is this guard's fence that stands in the way. A program's own sandbox is not the guard's to open.
    fn is_fenced_off(&self, need: &Need, was_denied: bool) -> bool {
        let path = need.path.canonical();
        let is_entry = need.access == Access::Write && (need.manner == Manner::Plant || !path.exists());
        // A rule lapses when what it was made for is replaced.
        let has_lapsed = |root: &Canonical| {
            was_denied
                && root.as_path().metadata().and_then(|file| file.created()).is_ok_and(|born| born > self.started.time)
        };
        let is_enforced =
            self.strength > Strength::NONE && (need.access != Access::Connect || self.strength >= Strength(9));
        is_enforced
            && self.plan.opening_for(need.access, path).is_none_or(|root| is_entry && root == path || has_lapsed(root))
    }

    /// The first ABI forbids every move between folders, and later ones a move that gains a right.
    fn lacks_refer_right(&self, call: &FileCall) -> bool {
        let opening = |access, path: &PathValue| self.plan.opening_for(access, path.canonical()).is_some();
        let gains = |to| {
            [Access::Write, Access::Connect].iter().any(|&access| opening(access, to) && !opening(access, &call.path))
        };
        call.second_path.as_ref().is_some_and(|to| self.strength == Strength(1) || gains(to))
    }

    /// `None` if the call may go on.
    fn settle_call(
        &self,
        request: &Request,
        call: &FileCall,
        open: Vec<Finding>,
        identity: &Identity,
    ) -> Option<Reply> {
        let actor = &identity.actor;
        let is_skipped = actor.is_searcher && call.only_reads();
        let is_file = |finding: &Finding| matches!(&finding.subject, Subject::Path { path, .. } if path.canonical().as_path().is_file());
        let is_skipped = is_skipped
            && open.first().is_some_and(is_file)
            && self.policy.settings.mode == crate::policy::Mode::Enforce;
        // git complains unless it can read as much as it expects.
        let blank_size = open
            .first()?
            .shown_path()
            .filter(|_| actor.name == "git")
            .and_then(|path| path.canonical().as_path().metadata().ok())
            .map_or(0, |file| file.len());
        // A script's glob such as `*/*.py` may cross a link by chance. It goes on without that folder.
        let is_crossed_link = |path: &PathValue| {
            path.goes_through_link()
                && self.policy.workspace().contains(&Canonical::from_kernel(path.lexical().as_path()))
        };
        let is_stray_glob =
            request.has(state::MATCHED_BY_GLOB) && open.first()?.shown_path().is_some_and(is_crossed_link);
        let ends_run = actor.is_shell && (!is_stray_glob || self.is_interactive);
        let refused = match (self.was_explained(request.process, open.first()?) && !ends_run, is_skipped) {
            (true, _) => None,
            (false, true) => Some(self.approver.refuse_unasked(&self.policy, open, &identity.command())),
            (false, false) => {
                let typed = || match self.has_interactive_shell(&self.lineage(request.process)) {
                    true => request.ask(question::TYPED_LINE),
                    false => Some(self.command.clone()),
                };
                let command = actor.is_shell.then(typed).flatten().unwrap_or_else(|| identity.command());
                Some(self.approve(request, open, &command, !actor.is_shell).err()?)
            }
        };
        match refused {
            Some(refusal)
                if ends_run || refusal.findings.iter().any(|finding| matches!(finding.subject, Subject::Loss(_))) =>
            {
                return Some(self.refuse(request, &refusal));
            }
            Some(refusal) => self.explain(request, &refusal, is_skipped),
            None => {}
        }
        // An empty file in its place leaves the search's exit status as it would have been.
        Some(if is_skipped { Reply::Done(lend::blank_file(blank_size).map(Some)) } else { Reply::DENIED })
    }

    /// What a command makes is its own to change again: a lock file, a new `.env`, a scratch repository's hooks.
    fn note_creation(&self, request: &Request, call: &FileCall, findings: &[Finding]) {
        let made = call.second_path.as_ref().unwrap_or(&call.path).canonical();
        if ![op::OPEN, op::MKDIR, op::SYMLINK, op::MKFIFO, op::RENAME, op::LINK, op::BIND].contains(&call.op)
            || made.exists()
            || call.op == op::RENAME && call.path.canonical().is_folder()
        {
            return;
        }
        let workspace = self.policy.workspace();

        let is_plainly_allowed = call.op != op::BIND
            && findings.last().is_some_and(|finding| {
                finding.verdict() == Verdict::Allow && finding.shown_path().is_some_and(|path| path.canonical() == made)
            });
        let is_free = is_plainly_allowed && workspace.contains(made);
        let is_scratch_repository = made.name() == ".git"
            && call.op == op::MKDIR
            && made.parent().is_some_and(|top| !workspace.folders.contains(&top));
        let maker = if is_free && !self.is_interactive { None } else { holder(request.process) };
        let mut approvals = lock(&self.approvals);
        if is_free && is_scratch_repository {
            approvals.hold(Scope::path(Access::Write, &made.entry("hooks"), true), maker);
        } else if !is_free || is_dotenv(made.name()) {
            approvals.note_made(made, Made { maker, may_be_replaced: is_free || !is_plainly_allowed });
        }
    }
}
