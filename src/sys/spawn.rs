//! Starts a program inside a fence without copying the guard's memory, which `fork` would and `posix_spawn` cannot.

use super::signals::{Signals, set_ignored};
use nix::errno::Errno;
use nix::unistd::Pid;
use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Clone, Copy, Default)]
pub enum Grouping {
    #[default]
    Inherit,
    Join(Pid),
    NewSession,
}

/// What is not set here is inherited.
#[derive(Clone, Default)]
pub struct Spawn<'a> {
    pub ruleset: Option<BorrowedFd<'a>>,
    /// The start fails unless this file can be read from inside the fence.
    pub preload: Option<&'a Path>,
    pub mask: Signals,
    /// Signals, and whether each is to be ignored.
    pub dispositions: Vec<(i32, bool)>,
    /// Each descriptor with the number it is to have. No source may have the number of a target.
    pub descriptors: Vec<(BorrowedFd<'a>, RawFd)>,
    pub folder: Option<BorrowedFd<'a>>,
    pub umask: Option<u32>,
    pub limits: &'a [[u64; 2]],
    pub niceness: Option<i32>,
    pub grouping: Grouping,
    pub dies_with_guard: bool,
}

struct Child<'a> {
    spawn: &'a Spawn<'a>,
    program: CString,
    arguments: CStrings,
    environment: CStrings,
    failure: Option<Errno>,
    stack: Box<MaybeUninit<[u128; 512]>>,
}

/// A list that ends with a null, and the strings that it points to.
struct CStrings {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

fn c_string(text: impl AsRef<OsStr>) -> nix::Result<CString> {
    CString::new(text.as_ref().as_bytes()).map_err(|_| Errno::EINVAL)
}

impl CStrings {
    fn new(list: &[OsString]) -> nix::Result<Self> {
        let strings = list.iter().map(c_string).collect::<nix::Result<Vec<_>>>()?;
        let pointers = strings.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect();
        Ok(Self { pointers, _strings: strings })
    }
}

impl<'a> Child<'a> {
    fn new(
        spawn: &'a Spawn,
        program: &Path,
        arguments: &[OsString],
        environment: &[OsString],
    ) -> nix::Result<Box<Self>> {
        let (program, arguments, environment) =
            (c_string(program)?, CStrings::new(arguments)?, CStrings::new(environment)?);
        Ok(Box::new(Self { spawn, program, arguments, environment, failure: None, stack: Box::new_uninit() }))
    }

    /// # Safety
    /// Nothing else may touch the child until it has exec'd or ended.
    unsafe fn start(this: *mut Self, flags: c_int) -> nix::Result<Pid> {
        // SAFETY: by the caller's promise its stack is its own. It makes only system calls, and runs no signal handler.
        let pid = unsafe {
            libc::clone(
                become_program,
                (*this).stack.as_mut_ptr().add(1).cast(),
                flags | libc::CLONE_VM | libc::SIGCHLD,
                this.cast(),
            )
        };
        Errno::result(pid).map(Pid::from_raw)
    }
}

impl Spawn<'static> {
    /// Returns at once. If the program cannot be started, the process ends with 127.
    pub fn start_unwatched(self, program: &Path, arguments: &[OsString], environment: &[OsString]) -> nix::Result<Pid> {
        let child = Child::new(Box::leak(Box::new(self)), program, arguments, environment)?;
        // SAFETY: it is never freed or looked at again.
        unsafe { Child::start(Box::into_raw(child), 0) }
    }
}

impl Spawn<'_> {
    /// The calling thread must have every signal blocked, as all of the guard's do.
    pub fn start(&self, program: &Path, arguments: &[OsString], environment: &[OsString]) -> nix::Result<Pid> {
        let mut child = Child::new(self, program, arguments, environment)?;
        // SAFETY: with this flag the thread sleeps until the child has exec'd or ended.
        let pid = unsafe { Child::start(&raw mut *child, libc::CLONE_VFORK) }?;
        match child.failure {
            Some(error) => super::wait_for(Some(pid), 0).and(Err(error)),
            None => Ok(pid),
        }
    }

    fn prepare(&self) -> nix::Result<()> {
        // SAFETY: these calls take numbers, and one limit that lives across its call.
        unsafe {
            match self.grouping {
                Grouping::Inherit => {}
                Grouping::Join(group) => _ = Errno::result(libc::setpgid(0, group.as_raw()))?,
                Grouping::NewSession => _ = Errno::result(libc::setsid())?,
            }
            if let Some(folder) = self.folder {
                Errno::result(libc::fchdir(folder.as_raw_fd()))?;
            }
            // Root may enter a fence without giving up setuid programs.
            if let Some(ruleset) = self.ruleset
                && libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) != 0
            {
                Errno::result(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
                Errno::result(libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0))?;
            }
            if let Some(preload) = self.preload {
                nix::fcntl::open(preload, nix::fcntl::OFlag::O_CLOEXEC, nix::sys::stat::Mode::empty())?;
            }
            for (source, target) in &self.descriptors {
                Errno::result(libc::dup2(source.as_raw_fd(), *target))?;
            }
            for (resource, &[rlim_cur, rlim_max]) in (0..).zip(self.limits) {
                libc::setrlimit(resource, &libc::rlimit { rlim_cur, rlim_max });
            }
            self.umask.map(|mask| libc::umask(mask));
            self.niceness.map(|niceness| libc::setpriority(libc::PRIO_PROCESS, 0, niceness));
            if self.dies_with_guard {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            }
        }
        self.dispositions.iter().for_each(|&(signal, ignored)| _ = set_ignored(signal, ignored));
        self.mask.set_as_mask();
        Ok(())
    }
}

extern "C" fn become_program(child: *mut c_void) -> c_int {
    // SAFETY: `Child::start` passes its own, whose lists end with a null and point to strings that outlive the call.
    unsafe {
        let child = &mut *child.cast::<Child>();
        // Not libc's function, which a hook may have replaced with one that needs more stack.
        let exec = |()| {
            Errno::result(libc::syscall(
                libc::SYS_execve,
                child.program.as_ptr(),
                child.arguments.pointers.as_ptr(),
                child.environment.pointers.as_ptr(),
            ))
        };
        child.failure = child.spawn.prepare().and_then(exec).err();
        libc::_exit(127)
    }
}
