//! Starts bash before the policy has been read, so that loading the one hides the cost of the other.
//!
//! The hook holds it before it reads any command, and puts it inside the fence on release.
//! Should the hook not load, bash finds its first option spoilt, and ends.

use super::gate::Request;
use super::program::system_bash;
use super::{Gate, HookFile};
use crate::invocation::Invocation;
use crate::path::Canonical;
use crate::sys::{self, Spawn};
use crate::wire::{mode, op, reply};
use anyhow::{Result, ensure};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sched::{sched_getaffinity, sched_setaffinity};
use nix::sys::socket::{SockFlag, accept4};
use nix::unistd::Pid;
use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

const NO_OPTION: u8 = b'?';

pub struct Held {
    pub bash: Canonical,
    pid: Pid,
}

impl Held {
    /// `None` unless all that runs before the hook is the system's own code.
    pub fn start(
        arguments: &[OsString],
        how: &Invocation,
        hook: &HookFile,
        socket: &[u8],
        spawn: &Spawn<'static>,
    ) -> Option<Self> {
        let [b'-', letter, rest @ ..] = arguments.get(1)?.as_bytes() else { return None };
        let variables: Vec<_> = std::env::vars_os().collect();
        let names_code = variables.iter().any(|(name, _)| name.as_bytes().starts_with(b"LD_") || name == "GCONV_PATH");
        // An early end must mean that the hook is missing, so bash may have no other cause for one.
        if names_code || hook.is_temporary || how.runs_nothing || how.has_option_value {
            return None;
        }
        let bash = system_bash()?;
        let mut arguments = arguments.to_vec();
        arguments[1] = OsString::from_vec([&[b'-', NO_OPTION], rest].concat());
        let environment = Gate::bare(socket, &hook.path).environment(variables.into_iter(), &[mode::HELD, *letter]);
        let this = Self { pid: spawn.clone().start_unwatched(bash.as_path(), &arguments, &environment).ok()?, bash };
        move_to_another_core(this.pid).is_ok().then_some(this)
    }

    pub fn release(self, listener: &OwnedFd, gate: &Gate, ruleset: Option<&OwnedFd>) -> Result<Pid> {
        let request = loop {
            if poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], 10u8)? == 0 {
                ensure!(!sys::has_ended(self.pid), "it ended before the hook had loaded");
                continue;
            }
            let request = Request::read(accept4(listener, SockFlag::SOCK_CLOEXEC)?.into(), &mut [0; 64]);
            if let Some(request) =
                request.filter(|request| request.process.0 == self.pid && request.header.op == op::RELEASE)
            {
                break request;
            }
        };
        let kind = if ruleset.is_some() { reply::DONE } else { reply::PROCEED };
        request.answer(kind, 0, &gate.value(&[mode::FIRST_SHELL]), ruleset);
        Ok(std::mem::ManuallyDrop::new(self).pid)
    }
}

/// The scheduler tends to queue a new process behind its parent, even with a core idle.
fn move_to_another_core(child: Pid) -> nix::Result<()> {
    let Ok(allowed) = sched_getaffinity(child) else { return Ok(()) };
    let mut others = allowed;
    match others.unset(sys::current_core()).and_then(|()| sched_setaffinity(child, &others)) {
        Ok(()) => sched_setaffinity(child, &allowed),
        Err(_) => Ok(()),
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        sys::send_signal(self.pid, libc::SIGKILL);
        _ = sys::wait_for(Some(self.pid), 0);
    }
}
