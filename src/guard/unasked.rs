//! File calls that get their answer without a question or a word: completion, probing, and tools' known habits.

use super::Guard;
use super::call::{FileCall, Need};
use super::gate::{Reply, Request};
use super::identity::Identity;
use crate::effects::{Access, Manner};
use crate::judge::Finding;
use crate::path::Canonical;
use crate::policy::{Layer, Mode, Verdict};
use crate::wire::{STREAM_MODE, op, question, state};
use nix::errno::Errno;

fn is_private_key(path: &Canonical) -> bool {
    if path.name().as_encoded_bytes().starts_with(b"id_") && path.as_path().extension().is_none() {
        return true;
    }
    let mut start = [0; 10];
    path.as_path().is_file()
        && std::fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start)).is_ok()
        && start == *b"-----BEGIN"
}

impl Guard {
    /// `open` holds the findings that would be asked about, and may be left with fewer.
    pub(super) fn answer_unasked(
        &self,
        request: &Request,
        call: &FileCall,
        identity: &Identity,
        open: &mut Vec<Finding>,
    ) -> Option<Reply> {
        let (actor, path) = (&identity.actor, &call.path);
        let is_completing = request.has(state::COMPLETING);
        let is_person_typing = actor.is_shell && self.is_interactive && self.policy.caller.agent.is_none();
        if is_completing && is_person_typing && call.only_reads() && call.flags & libc::O_DIRECTORY != 0 {
            open.retain(|finding| finding.ruling.layer != Layer::Fallback);
        }
        // ssh reads settings as a stream, and repeats the lines that it does not understand.
        let is_key_as_settings = || {
            let is_guarded = || self.policy.plain_ruling(Access::Read, path.canonical()).verdict != Verdict::Allow;
            actor.name == "ssh"
                && request.header.mode == STREAM_MODE
                && is_guarded()
                && is_private_key(path.canonical())
        };
        // A second name would let the file be changed. Tools copy instead when linking fails with EXDEV.
        let gains_writing = || {
            let write = Need { access: Access::Write, path: path.clone(), manner: Manner::Metadata };
            call.op == op::LINK && !self.open_findings(request, &[self.judge(&write, identity, request)]).is_empty()
        };
        // nvm searches this file for a prefix, which it forbids. An empty one satisfies it and shows no token.
        let is_nvm_check = || {
            let reads_npmrc = actor.is_shell && call.only_reads() && path.lexical().as_path().ends_with(".npmrc");
            reads_npmrc && request.ask(question::FUNCTION).is_some_and(|name| name.starts_with("nvm_"))
        };
        let is_probe =
            |finding: &Finding| finding.ruling.is_quiet || actor.name == "guarded-bashctl" && call.only_reads();

        match (open.is_empty(), self.policy.settings.mode) {
            (false, Mode::Audit) => (is_completing || open.iter().all(is_probe)).then_some(Reply::PROCEED),
            (true, Mode::Audit) => None,
            (true, _) if is_key_as_settings() => Some(Reply::DENIED),
            (true, _) => gains_writing().then_some(Reply::Done(Err(Errno::EXDEV))),
            _ if is_nvm_check() => Some(Reply::Done(super::lend::blank_file(0).map(Some))),
            _ => (is_completing || open.iter().all(is_probe) || self.is_idle_look(request, open))
                .then_some(Reply::DENIED),
        }
    }
}
