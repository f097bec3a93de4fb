//! The process that a caller holds in place of the real command: it passes signals on, and stops and ends as that does.

use crate::context::Process;
use crate::sys;
use crate::wire::{GUARD_IS_GONE, REFUSED_STATUS};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::SigSet;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;
use std::io::Read;
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;

/// The command has ended, with this wait status. The last number says whether the guard ends too.
pub const ENDED: i32 = 1;
/// The command has stopped, on this signal. The last number is its pid.
pub const STOPPED: i32 = 2;
/// The stand-in got this signal, from this process or, for -1, from the terminal.
pub const SIGNALLED: i32 = 3;

pub fn send(link: &UnixStream, message: [i32; 3]) {
    _ = nix::unistd::write(link, message.map(i32::to_ne_bytes).as_flattened());
}

pub fn receive(mut link: &UnixStream) -> Option<[i32; 3]> {
    let mut message = [[0; 4]; 3];
    link.read_exact(message.as_flattened_mut()).ok().map(|()| message.map(i32::from_ne_bytes))
}

/// `guard` is this process's child, if it is. Every signal is blocked.
pub fn stand_in(link: UnixStream, guard: Option<Pid>) -> ! {
    // Only stderr stays open, to say so if the guard dies.
    sys::release_all_but(&mut [link.as_raw_fd()]);
    if let Ok(signals) = SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK) {
        while follow(&link, &signals, guard).is_some() {}
    }
    crate::approval::rescue_terminal();
    // Not through the lock of `stderr`, which the guard may have taken to its grave.
    _ = nix::unistd::write(std::io::stderr(), GUARD_IS_GONE);
    sys::exit_now(REFUSED_STATUS)
}

fn follow(link: &UnixStream, signals: &SignalFd, guard: Option<Pid>) -> Option<()> {
    let mut watched = [link.as_fd(), signals.as_fd()].map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN));
    _ = poll(&mut watched, PollTimeout::NONE);
    if watched[0].any() != Some(true) {
        match signals.read_signal().ok().flatten() {
            Some(signal) if signal.ssi_signo as i32 != libc::SIGCHLD => {
                let sender = if signal.ssi_code == libc::SI_KERNEL { -1 } else { signal.ssi_pid as i32 };
                send(link, [SIGNALLED, signal.ssi_signo as i32, sender]);
            }
            // A child of the guard that was stopped before its exec would keep the link open.
            _ if guard.is_some_and(sys::has_ended) => _ = link.shutdown(Shutdown::Read),
            _ => {}
        }
        return Some(());
    }
    match receive(link)? {
        [ENDED, status, guard_ends] => {
            // Reaping it leaves no zombie where there is no init, and counts the command's time as the caller's.
            if guard_ends != 0 && guard.is_some() {
                _ = sys::wait_for(guard, 0);
            }
            if libc::WIFSIGNALED(status) {
                sys::act_as_if_signalled(libc::WTERMSIG(status));
            }
            sys::exit_now(libc::WEXITSTATUS(status))
        }
        [STOPPED, signal, pid] if Process(Pid::from_raw(pid)).status().is_some_and(|status| status.is_stopped) => {
            sys::act_as_if_signalled(signal);
        }
        _ => {}
    }
    Some(())
}
