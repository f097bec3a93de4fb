//! The user's own start-up files run version managers and read dotfiles anywhere. They load without a question.
//!
//! The trust lasts only until the shell turns to its commands, or to anything that a guarded command could have written.

use super::executable::Executable;
use super::gate::Request;
use super::sourced::sourced_at_start;
use crate::effects::{Access, Manner};
use crate::judge::{Finding, Subject};
use crate::path::{Canonical, below};
use crate::policy::{CREDENTIALS, Layer, Policy, Verdict};
use crate::wire::state;
use bstr::ByteSlice;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// A start-up file may start a shell or tmux of its own, which must not stay trusted.
const LONGEST_START: Duration = Duration::from_secs(10);
const VERSION_FILES: [&str; 5] = [".nvmrc", ".node-version", ".python-version", ".ruby-version", ".tool-versions"];
/// How bash begins the name of its temp file for a long one.
const HERE_DOCUMENT: &[u8] = b"sh-thd";

#[derive(Default)]
pub struct StartUp {
    began: OnceLock<Instant>,
    is_over: AtomicBool,
    sourced: OnceLock<Vec<Canonical>>,
}

fn may_be_foreign_code(path: &Canonical, policy: &Policy) -> bool {
    let is_data = VERSION_FILES.iter().any(|name| path.name() == *name)
        || path.name().as_bytes().starts_with(HERE_DOCUMENT)
        || path.as_path().starts_with("/proc");
    !is_data && !policy.is_installed(path)
}

impl StartUp {
    pub fn note(&self, request: &Request) {
        if request.has(state::STARTING_UP) {
            self.began.get_or_init(Instant::now);
        } else if request.has(state::STARTED_UP) || self.began.get().is_none() {
            self.is_over.store(true, SeqCst);
        }
    }

    pub fn note_open(&self, request: &Request, path: &Canonical, policy: &Policy) {
        let is_read = request.header.flags as i32 & libc::O_ACCMODE == 0;
        if request.has(state::STARTING_UP) && is_read && path.as_path().is_file() && may_be_foreign_code(path, policy) {
            self.is_over.store(true, SeqCst);
        }
    }

    /// What a program reads may be run next, as in `eval "$(cat file)"`.
    pub fn note_reads(&self, findings: &[Finding], policy: &Policy) {
        let is_foreign = |finding: &Finding| {
            let Subject::Path { access: Access::Read, path, recursive, .. } = &finding.subject else { return false };
            let path = path.canonical();
            policy.workspace().contains(path)
                && (path.as_path().is_file() || *recursive && finding.actor.is_reader)
                && may_be_foreign_code(path, policy)
        };
        if !self.is_over.load(SeqCst) && findings.iter().any(is_foreign) {
            self.is_over.store(true, SeqCst);
        }
    }

    pub fn note_exec(&self, executable: &Executable, replaces_shell: bool) {
        if replaces_shell || executable.name.is_none() {
            self.is_over.store(true, SeqCst);
        }
    }

    pub fn excuses(&self, finding: &Finding, policy: &Policy) -> bool {
        let &Subject::Path { access, ref path, manner, is_whole_tree, .. } = &finding.subject else { return false };
        let path = path.canonical();
        if finding.verdict() != Verdict::Ask
            || !matches!(finding.ruling.layer, Layer::Fallback | Layer::BuiltIn)
            || policy.workspace().contains(path)
        {
            return false;
        }
        if self.is_over.load(SeqCst) || self.began.get().is_none_or(|began| began.elapsed() > LONGEST_START) {
            return access == Access::Read
                && (finding.actor.is_shell || ["source", "."].contains(&&*finding.actor.name))
                && finding.ruling.layer == Layer::Fallback
                && self.sourced.get_or_init(|| sourced_at_start(policy)).contains(path);
        }
        let is_own_state = below(path.as_bytes(), policy.places().home.as_bytes())
            .is_some_and(|rest| rest.starts_with(b".") || access == Access::Write && !is_whole_tree)
            || path.as_path().starts_with("/run/user");
        let is_agent_note = path.name().as_bytes().contains_str("agent") || path.name() == "environment";
        let is_sweeping =
            is_whole_tree && manner != Manner::MoveAway && path.parent().as_ref() == Some(&policy.places().home);
        access == Access::Read
            || access == Access::Connect
            || is_own_state && !is_sweeping && (finding.ruling.name != CREDENTIALS || is_agent_note)
    }
}
