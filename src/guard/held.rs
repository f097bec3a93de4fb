//! Starts bash before the policy has been read, so that loading the one hides the cost of the other.
//!
//! The hook holds it before `main`, and puts it inside the fence on release. Should the hook not load, bash finds its
//! first option spoilt, and ends.

use super::gate::Request;
use super::program::usable_bash;
use super::{Gate, HookFile};
use crate::path::Canonical;
use crate::sys::{self, Spawn};
use crate::wire::{mode, op, reply};
use anyhow::{Result, ensure};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{SockFlag, accept4};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

const NO_OPTION: u8 = b'?';

pub struct Held {
    pub bash: Canonical,
    pid: Pid,
    letter: u8,
}

impl Held {
    /// `None` unless all that runs before the hook is the system's own code.
    pub fn start(arguments: &[OsString], hook: &HookFile, socket: &[u8], spawn: &Spawn) -> Option<Self> {
        let [b'-', letter, rest @ ..] = arguments.get(1)?.as_bytes() else { return None };
        let variables: Vec<_> = std::env::vars_os().collect();
        let steers_loader = variables.iter().any(|(name, _)| name.as_bytes().starts_with(b"LD_"));
        let (bash, has_glibc) =
            crate::context::programs_on_path("bash").find_map(|path| Some((path.clone(), usable_bash(&path)?)))?;
        if steers_loader
            || !has_glibc
            || hook.is_temporary
            || !matches!(bash.as_bytes(), b"/usr/bin/bash" | b"/bin/bash")
        {
            return None;
        }
        let mut arguments = arguments.to_vec();
        arguments[1] = OsString::from_vec([&[b'-', NO_OPTION], rest].concat());
        let environment = Gate::bare(socket, &hook.path).environment(variables.into_iter(), mode::HELD);
        Some(Self { pid: spawn.start(bash.as_path(), &arguments, &environment).ok()?, bash, letter: *letter })
    }

    pub fn release(self, listener: &OwnedFd, gate: &Gate, ruleset: Option<&OwnedFd>) -> Result<Pid> {
        let request = loop {
            if poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], 10u8)? == 0 {
                let status =
                    waitid(Id::Pid(self.pid), WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT);
                ensure!(status == Ok(WaitStatus::StillAlive), "it ended before the hook had loaded");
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
        request.answer(kind, 0, &[vec![self.letter], gate.value(mode::FIRST_SHELL)].concat(), ruleset);
        Ok(std::mem::ManuallyDrop::new(self).pid)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        sys::send_signal(self.pid, libc::SIGKILL);
        _ = sys::wait_for(Some(self.pid), 0);
    }
}
