//! The guard's side of a stand-in: signals go down to the command, and its stops and its end go up.

use super::Guard;
use super::stand_in::{self, ENDED, SIGNALLED, STOPPED};
use crate::context::Process;
use crate::sys::{self, Signals};
use crate::wire::REFUSED_STATUS;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::{Pid, getpgid, getsid};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Once};

/// Signals that end nothing, so a prompt can stay.
const MILD: [i32; 6] = [libc::SIGWINCH, libc::SIGCONT, libc::SIGURG, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

pub struct Link {
    socket: UnixStream,
    stand_in: Process,
    /// The guard is in the stand-in's process group, and sees what is sent to all of it.
    shares_group: bool,
    /// Zero before the command has started.
    command: AtomicI32,
    has_ended: AtomicBool,
    early_signal: AtomicI32,
    relaying: Once,
}

impl Link {
    pub fn new(socket: UnixStream, stand_in: Process, shares_group: bool) -> Self {
        Self {
            socket,
            stand_in,
            shares_group,
            command: 0.into(),
            has_ended: false.into(),
            early_signal: 0.into(),
            relaying: Once::new(),
        }
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    pub fn attach(&self, command: Pid) {
        self.command.store(command.as_raw(), SeqCst);
        // What reached the group before the command existed has not reached the command.
        let pending = Signals::pending();
        let missed =
            (1..=64).filter(|&signal| self.shares_group && pending.contains(signal) && signal != libc::SIGCHLD);
        missed.chain(self.take_early_signal()).for_each(|signal| _ = sys::send_signal(command, signal));
    }

    /// A signal that came before the command had started, or while a question was open.
    fn take_early_signal(&self) -> Option<i32> {
        Some(self.early_signal.swap(0, SeqCst)).filter(|&signal| signal != 0)
    }

    /// The wait status of a refused run. Where a signal ended the question, the run ends by that signal.
    pub fn refused_status(&self) -> i32 {
        self.take_early_signal().unwrap_or(REFUSED_STATUS << 8)
    }

    pub fn start_relaying(self: &Arc<Self>, guard: &'static Guard) {
        let link = self.clone();
        self.relaying.call_once(|| {
            _ = std::thread::Builder::new().stack_size(256 << 10).spawn(move || {
                while let Some([SIGNALLED, signal, sender]) = stand_in::receive(&link.socket) {
                    link.relay(guard, signal, sender);
                }
                link.mourn_stand_in(guard);
            });
        });
    }

    /// Only SIGKILL ends a stand-in early.
    fn mourn_stand_in(&self, guard: &Guard) {
        let Some(shell) = guard.shell.get().filter(|_| self.shares_group && guard.is_interactive) else {
            return self.relay(guard, libc::SIGKILL, 0);
        };
        if !self.has_ended.load(SeqCst) {
            guard.approver.interrupt();
            // The main thread needs this before it can end the guard.
            let _run = super::lock(&guard.run);
            super::refuse::kill_all(|| shell.is_alive().then_some(*shell).into_iter().collect());
            crate::approval::rescue_terminal_unless_taken();
        }
    }

    fn relay(&self, guard: &Guard, signal: i32, sender: i32) {
        if self.has_ended.load(SeqCst) || sender == Pid::this().as_raw() {
            return;
        }
        let command = Pid::from_raw(self.command.load(SeqCst));
        let is_mild = MILD.contains(&signal);
        if !is_mild && (command.as_raw() == 0 || guard.approver.is_asking()) {
            self.early_signal.store(signal, SeqCst);
        }
        if !is_mild && self.shares_group {
            guard.approver.interrupt();
        }
        // A hang-up goes to the session's leader alone. The terminal's other signals go to a whole group.
        let is_hang_up =
            [libc::SIGHUP, libc::SIGCONT].contains(&signal) && getsid(Some(self.stand_in.0)) == Ok(self.stand_in.0);
        let went_to_group =
            self.shares_group && sys::take_pending(signal) == Some(sender.max(0)) || sender == -1 && !is_hang_up;
        let has_it = went_to_group && getpgid(Some(command)) == getpgid(Some(self.stand_in.0));
        if command.as_raw() != 0 && !has_it {
            sys::send_signal(command, signal);
        }
    }

    /// Waits for the first event. If that is the command's end, returns its wait status.
    pub fn wait_for_quiet_end(&self, listener: BorrowedFd) -> Option<i32> {
        let children = SignalFd::with_flags(&Signal::SIGCHLD.into(), SfdFlags::SFD_CLOEXEC).ok()?;
        let mut events =
            [children.as_fd(), listener, self.as_fd()].map(|source| PollFd::new(source, PollFlags::POLLIN));
        poll(&mut events, PollTimeout::NONE).ok()?;
        let command = Pid::from_raw(self.command.load(SeqCst));
        let (_, status) = sys::wait_for(Some(command), libc::WNOHANG).ok().filter(|(ended, _)| *ended == command)?;
        self.has_ended.store(true, SeqCst);
        Some(status)
    }

    /// Returns the command's wait status. The main thread also reaps the orphans that the guard adopts.
    pub fn wait_for_end(&self, guard: &Guard, reaps_orphans: bool) -> i32 {
        let command = Pid::from_raw(self.command.load(SeqCst));
        let mut was_stopped = false;
        loop {
            let options = libc::WUNTRACED | libc::WCONTINUED | libc::__WNOTHREAD;
            match sys::wait_for((!reaps_orphans).then_some(command), options) {
                Ok((other, _)) if other != command => {}
                Ok((_, status)) if libc::WIFSTOPPED(status) => {
                    was_stopped = !guard.approver.has_terminal();
                    was_stopped
                        .then(|| stand_in::send(&self.socket, [STOPPED, libc::WSTOPSIG(status), command.as_raw()]));
                }
                Ok((_, status)) if libc::WIFCONTINUED(status) => {
                    _ = std::mem::take(&mut was_stopped) && sys::send_signal(self.stand_in.0, libc::SIGCONT)
                }
                Err(nix::Error::EINTR) => {}
                ended => {
                    self.has_ended.store(true, SeqCst);
                    _ = was_stopped && sys::send_signal(self.stand_in.0, libc::SIGCONT);
                    return ended.map_or(libc::SIGKILL, |(_, status)| status);
                }
            }
        }
    }

    pub fn report_end(&self, status: i32, guard_ends: bool) {
        stand_in::send(&self.socket, [ENDED, status, guard_ends.into()]);
    }
}

/// Reaps what has ended, and says whether any process is left.
pub fn has_children() -> bool {
    while sys::wait_for(None, libc::WNOHANG | libc::__WNOTHREAD).is_ok_and(|(pid, _)| pid.as_raw() != 0) {}
    waitid(Id::All, WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT) != Err(nix::Error::ECHILD)
}

pub fn outlast_children() {
    while has_children() {
        _ = SigSet::from(Signal::SIGCHLD).wait();
    }
}

/// For a thread that has reaped a child of its own, which may have been the last.
pub fn wake_main_thread() {
    sys::send_signal(Pid::this(), libc::SIGCHLD);
}
