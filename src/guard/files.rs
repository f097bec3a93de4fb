//! Judges a file call that the hook reports: before it is made, or after the fence has refused it.

use super::approvals::holder;
use super::gate::{Reply, Request};
use super::identity::Identity;
use super::lend::{self, FileCall};
use super::{Guard, lock};
use crate::context::Process;
use crate::effects::{Access, Manner};
use crate::fence::Strength;
use crate::judge::{Finding, Judge, Subject};
use crate::path::{Canonical, PathValue};
use crate::policy::grants::Scope;
use crate::policy::{CREDENTIALS, Layer, Query, Ruling, Verdict, is_dotenv};
use crate::text::shell_line;
use crate::wire::{GATE_VARIABLE, STREAM_MODE, op, question, state};
use nix::errno::Errno;
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::{AccessFlags, Pid, access};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;

/// One access that a call needs.
struct Need {
    access: Access,
    path: PathValue,
    manner: Manner,
}

fn needs(call: &FileCall) -> Vec<Need> {
    let need = |access, path: &PathValue, manner| Need { access, path: path.clone(), manner };
    let moved = |from, to| {
        [
            need(Access::Read, from, Manner::MoveAway),
            need(Access::Delete, from, Manner::MoveAway),
            need(Access::Write, to, Manner::Plant),
        ]
    };
    let (path, has) = (&call.path, |flag| call.flags & flag != 0);
    match (call.op, &call.second_path) {
        (op::OPEN, _) => {
            let writes = has(libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) || call.creates();
            let manner = if has(libc::O_APPEND) && !has(libc::O_TRUNC) { Manner::Append } else { Manner::Plain };
            let read = (!has(libc::O_WRONLY) && !call.creates()).then(|| need(Access::Read, path, Manner::Plain));
            read.into_iter().chain(writes.then(|| need(Access::Write, path, manner))).collect()
        }
        (op::UNLINK, _) => vec![need(Access::Delete, path, Manner::Plain)],
        (op::MKDIR, _) => vec![need(Access::Write, path, Manner::MakeFolder)],
        (op::RENAME, Some(to)) if has(libc::RENAME_EXCHANGE as i32) => {
            moved(path, to).into_iter().chain(moved(to, path)).collect()
        }
        (op::RENAME, Some(to)) => moved(path, to).into(),
        (op::LINK, Some(to)) => {
            vec![need(Access::Read, path, Manner::MoveAway), need(Access::Write, to, Manner::Plant)]
        }
        (op::CHANGE, _) => vec![need(Access::Write, path, Manner::Metadata)],
        (op::CONNECT, _) => vec![need(Access::Connect, path, Manner::Plain)],
        _ => vec![need(Access::Write, path, Manner::Plant)],
    }
}

/// Whether the call fails whatever the policy says, so that there is nothing to ask.
fn fails_anyway(call: &FileCall, needs: &[Need]) -> bool {
    let lacks = |path: &Canonical, flags| access(path.as_path(), flags).is_err();
    let is_parent_closed = |path: &Canonical| path.parent().is_none_or(|parent| lacks(&parent, AccessFlags::W_OK));
    call.is_name_taken()
        || needs.iter().any(|need| {
            let path = need.path.canonical();
            match (need.access, need.manner) {
                (_, Manner::Metadata) => false,
                (Access::Read, Manner::MoveAway) => !path.exists(),
                (Access::Read, _) => lacks(path, AccessFlags::R_OK),
                (Access::Connect, _) => call.flags == 0 && lacks(path, AccessFlags::W_OK),
                (Access::Write, Manner::Plain | Manner::Append) if call.existed => lacks(path, AccessFlags::W_OK),
                (Access::Delete, _) if !path.exists() => true,
                _ => is_parent_closed(path),
            }
        })
}

/// Whether a removal is part of removing a tree, not a program replacing or dropping one file that it means to.
fn is_sweep(request: &Request, call: &FileCall, identity: &Identity) -> bool {
    let names_sweep = |word: &std::ffi::OsString| {
        ["rmtree", "recursive", "rm_r", "remove_tree"].iter().any(|name| word.to_string_lossy().contains(name))
    };
    let has_descended = || request.process.link("cwd").is_some_and(|folder| folder.as_path() != request.strings[1]);
    call.op == op::UNLINK
        && (identity.effects.has(crate::effects::Trait::Removes)
            || identity.arguments.iter().any(names_sweep)
            || has_descended())
}

fn is_private_key(path: &Canonical) -> bool {
    let mut start = [0; 10];
    path.as_path().is_file()
        && std::fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start)).is_ok()
        && start == *b"-----BEGIN"
}

impl Guard {
    pub(super) fn on_file_call(&self, request: &Request) -> Option<Reply> {
        let Some(call) = FileCall::read(request)? else { return Some(Reply::PROCEED) };
        let (needs, was_denied) = (needs(&call), request.has(state::DENIED));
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
        if was_denied && !is_fenced_off || fails_anyway(&call, &needs) {
            return Some(Reply::PROCEED);
        }

        let identity = self.identify(request.process);
        // ssh reads settings as a stream, and repeats the lines that it does not understand.
        if identity.actor.name == "ssh"
            && request.header.mode == STREAM_MODE
            && is_fenced_off
            && is_private_key(call.path.canonical())
        {
            return Some(Reply::DENIED);
        }
        let findings = self.judge_call(request, &call, &needs, &identity);
        let mut open = self.open_findings(request, &findings);
        let is_listing = call.op == op::OPEN && call.flags & libc::O_DIRECTORY != 0;
        if request.has(state::COMPLETING)
            && is_listing
            && identity.actor.is_shell
            && self.is_interactive
            && self.policy.caller.agent.is_none()
        {
            open.retain(|finding| finding.ruling.layer != Layer::Fallback);
        }
        // A new name would let the file be changed. Tools copy instead when linking fails this way.
        if call.op == op::LINK
            && open.is_empty()
            && !self
                .open_findings(
                    request,
                    &[self.judge(
                        &Need { access: Access::Write, path: call.path.clone(), manner: Manner::Metadata },
                        &identity,
                        request,
                    )],
                )
                .is_empty()
        {
            return Some(Reply::Done(Err(Errno::EXDEV)));
        }
        // nvm searches this file for a prefix, which it forbids. An empty one satisfies it and shows no token.
        let is_npmrc_check = identity.actor.is_shell
            && call.path.lexical().as_path().ends_with(".npmrc")
            && matches!(&needs[..], [Need { access: Access::Read, .. }]);
        if !open.is_empty()
            && is_npmrc_check
            && request.ask(question::FUNCTION).is_some_and(|name| name.starts_with("nvm_"))
        {
            return Some(Reply::Done(Ok(Some(std::fs::File::open("/dev/null").ok()?.into()))));
        }
        let is_probe = |finding: &Finding| {
            finding.ruling.is_quiet
                || identity.actor.name == "guarded-bashctl"
                    && call.op == op::OPEN
                    && !call.creates()
                    && call.flags & libc::O_ACCMODE == 0
        };
        if !open.is_empty() && (request.has(state::COMPLETING) || open.iter().all(is_probe)) {
            return Some(
                if self.strength == Strength::NONE && self.policy.settings.mode == crate::policy::Mode::Audit {
                    Reply::PROCEED
                } else {
                    Reply::DENIED
                },
            );
        }

        let doomed = if call.op == op::UNLINK {
            Some(&call.path)
        } else {
            call.second_path.as_ref().filter(|_| call.op == op::RENAME)
        };
        let is_unannounced = !crate::work::names_its_removals(&identity.effects);
        let mut stake = doomed
            .filter(|_| is_unannounced)
            .map(|path| self.stake_of_removal(request.process, path.canonical(), is_sweep(request, &call, &identity)))
            .unwrap_or_default();
        if call.op == op::RENAME && is_unannounced {
            stake.losses.extend(self.assessor().loss_of_foundation(call.path.canonical(), true));
        }
        open.extend(stake.findings(&identity.actor.name, || self.room_for(request.process)));
        if let Some(reply) = self.settle_call(request, open, &identity) {
            return Some(reply);
        }
        if !stake.is_empty() {
            self.keep(request, &stake, &shell_line(&identity.arguments));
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

    fn judge(&self, need: &Need, identity: &Identity, request: &Request) -> Finding {
        let folder = (!self.policy.settings.wants_fence()).then(|| request.process.link("cwd")).flatten();
        let own = need.path.canonical().as_path().strip_prefix(request.process.file("")).ok();
        let own = own.map(|rest| PathValue::from(Canonical::from_kernel("/proc/self").entry(rest)));
        let is_whole_tree = need.manner == Manner::MoveAway && need.path.canonical().is_folder();
        let query = Query::new(need.access, own.as_ref().unwrap_or(&need.path), &identity.actor);
        Judge(&self.policy).access(&Query { manner: need.manner, is_whole_tree, folder: folder.as_ref(), ..query })
    }

    fn judge_call(&self, request: &Request, call: &FileCall, needs: &[Need], identity: &Identity) -> Vec<Finding> {
        let mut findings = Vec::new();
        for need in needs {
            let mut finding = self.judge(need, identity, request);
            if need.manner == Manner::MoveAway {
                findings.extend(Judge(&self.policy).guarded_inside(&Query {
                    manner: need.manner,
                    is_whole_tree: true,
                    ..Query::new(need.access, &need.path, &identity.actor)
                }));
            }
            let is_new =
                need.access == Access::Write && finding.verdict() == Verdict::Ask && !need.path.canonical().exists();
            if is_new && let Some(target) = self.saved_through(need, call, identity, request.process) {
                finding =
                    self.judge(&Need { access: Access::Write, path: target, manner: Manner::Plain }, identity, request);
            }
            // A tool may manage the sockets that it may use, as ssh does for shared connections.
            let is_socket = || {
                call.op == op::BIND
                    || call.path.canonical().as_path().symlink_metadata().is_ok_and(|file| file.file_type().is_socket())
            };
            if finding.ruling.name == CREDENTIALS && is_socket() {
                finding = self.judge(
                    &Need { access: Access::Connect, path: need.path.clone(), manner: Manner::Plain },
                    identity,
                    request,
                );
            }
            if need.access == Access::Connect {
                finding.ruling = self.ruling_on_socket(call, identity).unwrap_or(finding.ruling);
            }
            findings.push(finding);
        }
        findings
    }

    /// The file that a new lock or temporary file stands for.
    fn saved_through(&self, need: &Need, call: &FileCall, identity: &Identity, process: Process) -> Option<PathValue> {
        let path = need.path.canonical();
        let is_exclusive = call.op == op::OPEN && call.flags & libc::O_EXCL != 0;
        let folder = path.parent()?;
        if let Some(name) =
            path.name().as_bytes().strip_suffix(b".lock").filter(|name| is_exclusive && !name.is_empty())
        {
            return Some(folder.entry(OsStr::from_bytes(name)).into());
        }
        let beside = |scope: Scope| match scope {
            Scope::Path { access, path, .. } if access.0 == Access::Write => {
                Some(path.to_canonical()).filter(|target| target.parent().as_ref() == Some(&folder))
            }
            _ => None,
        };
        let may_be_scratch = identity.actor.replaces
            && identity.actor.tool.is_some()
            && (is_exclusive || call.op == op::RENAME || call.op == op::SYMLINK);
        may_be_scratch.then(|| self.held_by(process).into_iter().find_map(beside))?.map(Into::into)
    }

    /// For sockets that lie among free files, and start work for whoever connects.
    fn ruling_on_socket(&self, call: &FileCall, identity: &Identity) -> Option<Arc<Ruling>> {
        let path = call.path.canonical();
        let is_terminal_server = ["tmux", "screen"].contains(&&*identity.actor.name)
            || path.parent()?.name().as_bytes().starts_with(b"tmux-");
        let is_unguarded = || {
            let peer = getsockopt(&std::os::unix::net::UnixStream::connect(path).ok()?, PeerCredentials).ok()?;
            Some(Process(Pid::from_raw(peer.pid())).variable(GATE_VARIABLE).is_none())
        };
        let is_outside =
            path.name().as_bytes().starts_with(b"dbus-") || is_terminal_server && is_unguarded() == Some(true);
        let by_rule = self.policy.plain_ruling(Access::Connect, path);
        let verdict = if is_outside { Verdict::Ask } else { Verdict::Allow };
        let is_decided_here = by_rule.is_built_in()
            && (is_outside || call.flags != 0)
            && self.policy.settings.profile != crate::policy::Profile::Personal;
        is_decided_here
            .then(|| Arc::new(Ruling::built_in(verdict, Layer::BuiltIn, "servers that start work outside the fence")))
    }

    /// `None` if the call may go on.
    fn settle_call(&self, request: &Request, open: Vec<Finding>, identity: &Identity) -> Option<Reply> {
        let actor = &identity.actor;
        let is_skipped =
            actor.is_searcher && request.header.op == op::OPEN && request.header.flags as i32 & libc::O_ACCMODE == 0;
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
        // A glob such as `*/*.py` may cross a link by chance. It goes on without that folder.
        let is_crossed_link = |path: &PathValue| {
            path.goes_through_link()
                && self.policy.workspace().contains(&Canonical::from_kernel(path.lexical().as_path()))
        };
        let is_stray_glob = request.header.flags as i32 & libc::O_DIRECTORY != 0
            && open.first()?.shown_path().is_some_and(is_crossed_link);
        let ends_run = actor.is_shell && !is_stray_glob;
        let refused = match (self.was_explained(request.process, open.first()?) && !ends_run, is_skipped) {
            (true, _) => None,
            (false, true) => Some(self.approver.refuse_unasked(&self.policy, open, &shell_line(&identity.arguments))),
            (false, false) => {
                let typed =
                    || if self.is_interactive { request.ask(question::TYPED_LINE) } else { Some(self.command.clone()) };
                let command = actor.is_shell.then(typed).flatten().unwrap_or_else(|| shell_line(&identity.arguments));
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
        let is_free = findings.iter().all(|finding| finding.verdict() == Verdict::Allow) && workspace.contains(made);
        let is_scratch_repository = made.name() == ".git"
            && call.op == op::MKDIR
            && made.parent().is_some_and(|top| !workspace.folders.contains(&top));
        let maker = if is_free && !self.is_interactive { None } else { holder(request.process) };
        let mut approvals = lock(&self.approvals);
        if is_free && is_scratch_repository {
            approvals.hold(Scope::path(Access::Write, &made.entry("hooks"), true), maker);
        } else if !is_free || is_dotenv(made.name()) {
            approvals.note_made(made, maker);
        }
    }
}
