//! The system layer: the calls that nix and std do not offer safely. Outside the hook, `unsafe` lives only here.
#![allow(unsafe_code)]

mod descriptors;
mod heap;
mod signals;
mod spawn;
mod split;

use nix::errno::Errno;
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use std::fs::File;
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};

pub use descriptors::{
    duplicate_avoiding, inherited_descriptors, receive, release, release_all_but, reserve_standard_descriptors,
};
pub use heap::{map_heap, prefer_one_heap, return_free_memory};
pub use signals::{Signals, act_as_if_signalled, send_signal, set_child_signal_to_default, take_pending};
pub use spawn::{Grouping, Spawn};
pub use split::{outlive_parent, split};

/// Defines C's `main`. Rust's own would ignore SIGPIPE and fill closed descriptors, and bash would inherit both.
#[macro_export]
macro_rules! c_main {
    ($main:path) => {
        #[allow(unsafe_code)]
        // SAFETY: the crate has `#![no_main]`, so nothing else defines this symbol.
        #[unsafe(no_mangle)]
        extern "C" fn main() -> std::ffi::c_int {
            $main()
        }
    };
}

/// Ends the process without tearing anything down first.
pub fn exit_now(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// Whether the loader will be allowed to map this file, which `noexec` and security modules can forbid.
pub fn can_be_loaded(file: &File) -> bool {
    let length = NonZeroUsize::MIN;
    // SAFETY: the mapping is never touched, and is removed at once.
    unsafe {
        let mapped = mmap(None, length, ProtFlags::PROT_READ | ProtFlags::PROT_EXEC, MapFlags::MAP_PRIVATE, file, 0);
        mapped.and_then(|address| munmap(address, length.get())).is_ok()
    }
}

/// The kernel's Landlock ABI, or zero.
pub fn landlock_abi() -> i32 {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, VERSION) }.max(0) as i32
}

/// The landlock crate would first `fstat` the file, and root's fence has a rule for each entry of `/etc`.
pub fn add_fence_rule(ruleset: &OwnedFd, path: &OwnedFd, rights: u64) -> nix::Result<()> {
    const PATH_BENEATH: u32 = 1;
    #[repr(C, packed)]
    struct Rule(u64, RawFd);
    let rule = Rule(rights, path.as_raw_fd());
    // SAFETY: the rule has the layout of `landlock_path_beneath_attr`, and is only read.
    Errno::result(unsafe { libc::syscall(libc::SYS_landlock_add_rule, ruleset.as_raw_fd(), PATH_BENEATH, &rule, 0) })
        .map(drop)
}

/// `waitpid` with the raw status, which nix cannot give for a real-time signal.
pub fn wait_for(pid: Option<Pid>, options: i32) -> nix::Result<(Pid, i32)> {
    let mut status = 0;
    // SAFETY: `status` is writable.
    let found = Errno::result(unsafe { libc::waitpid(pid.map_or(-1, Pid::as_raw), &mut status, options) })?;
    Ok((Pid::from_raw(found), status))
}

/// Whether a child has ended. It is left to be reaped.
pub fn has_ended(child: Pid) -> bool {
    let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    waitid(Id::Pid(child), flags) != Ok(WaitStatus::StillAlive)
}

/// Each resource's soft and hard limit.
pub fn resource_limits() -> Vec<[u64; 2]> {
    let limit = |resource| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is writable.
        (unsafe { libc::getrlimit(resource, &mut limit) } == 0).then_some([limit.rlim_cur, limit.rlim_max])
    };
    (0..).map_while(limit).collect()
}

/// libc's answer comes from thread-local storage, which the guard has taken over from another process.
pub fn current_core() -> usize {
    let mut core = 0u32;
    // SAFETY: `core` is writable, and the other two may be null.
    unsafe { libc::syscall(libc::SYS_getcpu, &mut core, 0usize, 0usize) };
    core as usize
}

pub fn niceness() -> i32 {
    // SAFETY: the call reads no memory.
    unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) }
}

/// The terminal's width, if it has one.
pub fn terminal_columns(terminal: impl AsFd) -> Option<usize> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCGWINSZ writes one `winsize`.
    unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    (size.ws_col > 0).then_some(size.ws_col.into())
}

pub fn is_dynamically_linked() -> bool {
    // SAFETY: the call only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_BASE) != 0 }
}
