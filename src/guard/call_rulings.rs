//! The findings on a file call, allowing for lock files, temporary files and sockets.

use super::Guard;
use super::call::{FileCall, Need};
use super::gate::Request;
use super::identity::Identity;
use crate::context::Process;
use crate::effects::{Access, Manner};
use crate::judge::{Finding, Judge};
use crate::path::{Canonical, PathValue};
use crate::policy::{CREDENTIALS, Layer, Query, Ruling, Verdict};
use crate::wire::{GATE_VARIABLE, op};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::Pid;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;

impl Guard {
    pub(super) fn judge(&self, need: &Need, identity: &Identity, request: &Request) -> Finding {
        let folder = (!self.policy.settings.wants_fence()).then(|| request.process.link("cwd")).flatten();
        let own = need.path.canonical().as_path().strip_prefix(request.process.file("")).ok();
        let own = own.map(|rest| PathValue::from(Canonical::from_kernel("/proc/self").entry(rest)));
        let is_whole_tree = need.manner == Manner::MoveAway && need.path.canonical().is_folder();
        let query = Query::new(need.access, own.as_ref().unwrap_or(&need.path), &identity.actor);
        Judge(&self.policy).access(&Query { manner: need.manner, is_whole_tree, folder: folder.as_ref(), ..query })
    }

    pub(super) fn judge_call(
        &self,
        request: &Request,
        call: &FileCall,
        needs: &[Need],
        identity: &Identity,
    ) -> Vec<Finding> {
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
        let may_be_scratch = identity.actor.replaces
            && identity.actor.tool.is_some()
            && (is_exclusive || call.op == op::RENAME || call.op == op::SYMLINK);
        let beside =
            || self.held_below(process, Access::Write, &folder, |target| target.parent().as_ref() == Some(&folder));
        may_be_scratch.then(beside)?.pop().map(Into::into)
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
}
