//! Undoes what a guard that was killed had done to the terminal and its jobs. The stand-in shares its memory, and lives.

use crate::context::Process;
use crate::sys;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcsetpgrp};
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
    let is_ours = nix::unistd::tcgetpgrp(std::io::stdin()) == Ok(getpgrp());
    pending().at_start = tcgetattr(std::io::stdin()).ok().filter(|_| is_ours);
}

/// For a guard whose stand-in was killed. `kill` ends the shell.
pub fn rescue_terminal_after(kill: impl FnOnce()) {
    let is_ours = std::fs::File::open("/dev/tty").is_ok_and(|terminal| super::terminal::is_ours(&terminal));
    kill();
    if is_ours {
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
