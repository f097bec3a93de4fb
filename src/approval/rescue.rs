//! Undoes what a guard that was killed had done to the terminal and its jobs. The stand-in shares its memory, and lives.

use crate::context::Process;
use crate::sys;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp, tcsetpgrp};
use std::sync::{Mutex, MutexGuard};

pub(super) struct Rescue {
    /// As an interactive shell found it.
    at_start: Option<Termios>,
    pub before_prompt: Option<Termios>,
    pub frozen: Vec<Process>,
}

static RESCUE: Mutex<Rescue> = Mutex::new(Rescue { at_start: None, before_prompt: None, frozen: Vec::new() });

pub(super) fn pending() -> MutexGuard<'static, Rescue> {
    RESCUE.lock().expect("no panic under this lock")
}

/// bash dies with its guard, and cannot switch its line editing off first.
pub fn remember_terminal() {
    let is_ours = tcgetpgrp(std::io::stdin()) == Ok(getpgrp());
    pending().at_start = tcgetattr(std::io::stdin()).ok().filter(|_| is_ours);
}

/// For a guard whose stand-in was killed, once its shell is dead. The foreground may be a job that has just ended.
pub fn rescue_terminal_unless_taken() {
    let Some(foreground) = std::fs::File::open("/dev/tty").ok().and_then(|terminal| tcgetpgrp(terminal).ok()) else {
        return;
    };
    let guard = Process::current();
    let is_strangers = |process: Process| {
        process.status().is_some_and(|status| status.group == foreground)
            && !process.lineage().any(|ancestor| ancestor == guard)
            && process.is_alive()
    };
    if foreground == getpgrp() || !Process::all().any(is_strangers) {
        rescue_terminal();
    }
}

/// It neither allocates nor waits, since the guard may have died with any lock held.
pub fn rescue_terminal() {
    let Ok(rescue) = RESCUE.try_lock() else { return };
    if let Some(modes) = rescue.at_start.as_ref().or(rescue.before_prompt.as_ref())
        && let Ok(terminal) = open(c"/dev/tty", OFlag::O_RDWR, Mode::empty())
    {
        _ = tcsetpgrp(&terminal, getpgrp());
        _ = tcsetattr(&terminal, SetArg::TCSAFLUSH, modes);
    }
    // Their question can no longer get a yes.
    rescue.frozen.iter().for_each(|process| _ = sys::send_signal(process.0, libc::SIGKILL));
}
