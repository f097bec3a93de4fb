//! Signals by number, since nix knows no real-time ones.

use nix::sys::resource::{Resource, setrlimit};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

/// A set of signals as the kernel keeps it.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Signals(pub u64);

impl Signals {
    /// All but the two that libc's threads use.
    pub const ALL: Self = Self(!(0b11 << 31));

    pub fn only(signal: i32) -> Self {
        Self(1 << (signal - 1))
    }

    pub fn contains(self, signal: i32) -> bool {
        self.0 & Self::only(signal).0 != 0
    }

    /// Makes this the thread's mask, and returns the old one.
    pub fn set_as_mask(self) -> Self {
        let mut old = Self(0);
        // SAFETY: both sets have the size that is passed.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &self.0, &mut old.0, size_of::<u64>()) };
        old
    }

    pub fn pending() -> Self {
        let mut pending = Self(0);
        // SAFETY: the set has the size that is passed.
        unsafe { libc::syscall(libc::SYS_rt_sigpending, &mut pending.0, size_of::<u64>()) };
        pending
    }

    pub fn ignored() -> Self {
        let is_ignored = |&signal: &i32| {
            // SAFETY: all zeros is a valid `sigaction`, and the call only fills it in.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
            }
        };
        Self((1..=64).filter(is_ignored).map(|signal| Self::only(signal).0).sum())
    }
}

/// Returns whether it was ignored before.
pub(super) fn set_ignored(signal: i32, ignored: bool) -> bool {
    // SAFETY: neither disposition runs any code.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) == libc::SIG_IGN }
}

/// With SIGCHLD ignored there would be no exit status to wait for. Returns whether it was.
pub fn set_child_signal_to_default() -> bool {
    set_ignored(libc::SIGCHLD, false)
}

pub fn send_signal(pid: Pid, signal: i32) -> bool {
    // SAFETY: the call reads no memory.
    unsafe { libc::kill(pid.as_raw(), signal) == 0 }
}

/// Takes a blocked signal that is waiting, and returns its sender.
pub fn take_pending(signal: i32) -> Option<i32> {
    let (set, now) = (Signals::only(signal), libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: all zeros is a valid `siginfo_t`, the set has the size that is passed, and the sender is a plain number.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        (libc::syscall(libc::SYS_rt_sigtimedwait, &set.0, &mut info, &now, size_of::<u64>()) > 0).then(|| info.si_pid())
    }
}

/// Dies or stops as the signal's default action would have it, though it is blocked.
pub fn act_as_if_signalled(signal: i32) {
    // The core dump worth having is the real command's.
    _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    set_ignored(signal, false);
    send_signal(Pid::this(), signal);
    Signals(Signals::ALL.0 & !Signals::only(signal).0).set_as_mask().set_as_mask();
}
