//! System calls and the few things taken from libc. Results are the kernel's: negative means `-errno`.

use core::ffi::{CStr, c_char, c_int, c_long, c_void};
use core::sync::atomic::{AtomicPtr, Ordering};

pub type Str = *const c_char;
pub type StrList = *const Str;

#[link(name = "c")]
#[link(name = "dl")]
unsafe extern "C" {
    pub static mut environ: *mut Str;
    safe fn __errno_location() -> *mut c_int;
    fn dlsym(handle: *mut c_void, name: Str) -> *mut c_void;
}

macro_rules! per_architecture {
    ($type:ty: $($name:ident = $x86_64:literal | $aarch64:literal),+ $(,)?) => {$(
        #[cfg(target_arch = "x86_64")]
        pub const $name: $type = $x86_64;
        #[cfg(target_arch = "aarch64")]
        pub const $name: $type = $aarch64;
    )+};
}

per_architecture!(c_long:
    WRITE = 1 | 64, CLOSE = 3 | 57, SOCKET = 41 | 198, CONNECT = 42 | 203, SENDMSG = 46 | 211, RECVMSG = 47 | 212,
    GETPID = 39 | 172, KILL = 62 | 129, EXECVE = 59 | 221, FCNTL = 72 | 25, FTRUNCATE = 77 | 46, GETCWD = 79 | 17,
    FCHMOD = 91 | 52, FCHOWN = 93 | 55, SETXATTR = 188 | 5, FSETXATTR = 190 | 7, REMOVEXATTR = 197 | 14,
    FREMOVEXATTR = 199 | 16, EXIT_GROUP = 231 | 94, OPENAT = 257 | 56, MKDIRAT = 258 | 34, MKNODAT = 259 | 33,
    FCHOWNAT = 260 | 54, UNLINKAT = 263 | 35, LINKAT = 265 | 37, SYMLINKAT = 266 | 36, READLINKAT = 267 | 78,
    FCHMODAT = 268 | 53, FACCESSAT = 269 | 48, UTIMENSAT = 280 | 88, DUP3 = 292 | 24, RENAMEAT2 = 316 | 276,
    GETRANDOM = 318 | 278, MMAP = 9 | 222, MUNMAP = 11 | 215, STATX = 332 | 291, PRCTL = 157 | 167,
    LANDLOCK_RESTRICT_SELF = 446 | 446, OPENAT2 = 437 | 437, BIND = 49 | 200, GETPGID = 121 | 155,
    SCHED_YIELD = 24 | 124,
);
per_architecture!(c_int: O_DIRECTORY = 0o200000 | 0o40000, O_NOFOLLOW = 0o400000 | 0o100000);

pub const O_WRONLY: c_int = 1;
pub const O_RDWR: c_int = 2;
pub const O_CREAT: c_int = 0o100;
pub const O_EXCL: c_int = 0o200;
pub const O_TRUNC: c_int = 0o1000;
pub const O_APPEND: c_int = 0o2000;
pub const O_NONBLOCK: c_int = 0o4000;
pub const O_CLOEXEC: c_int = 0o2000000;
pub const O_PATH: c_int = 0o10000000;
/// Without the `O_DIRECTORY` that goes with it.
pub const O_TMPFILE_ALONE: c_int = 0o20000000;
pub const AT_FDCWD: c_int = -100;
pub const AT_SYMLINK_NOFOLLOW: c_int = 0x100;
pub const AT_REMOVEDIR: c_int = 0x200;
pub const AT_SYMLINK_FOLLOW: c_int = 0x400;
pub const AT_EMPTY_PATH: c_int = 0x1000;
pub const EPERM: c_int = 1;
pub const ENOENT: c_int = 2;
pub const EINTR: c_int = 4;
pub const E2BIG: c_int = 7;
pub const ENOEXEC: c_int = 8;
pub const EAGAIN: c_int = 11;
pub const ENOMEM: c_int = 12;
pub const EACCES: c_int = 13;
pub const EFAULT: c_int = 14;
pub const EEXIST: c_int = 17;
pub const EXDEV: c_int = 18;
pub const ENOTDIR: c_int = 20;
pub const EISDIR: c_int = 21;
pub const EINVAL: c_int = 22;
pub const ENOSYS: c_int = 38;
pub const ELOOP: c_int = 40;
pub const EOPNOTSUPP: c_int = 95;
pub const EADDRINUSE: c_int = 98;

pub fn errno() -> &'static mut c_int {
    // SAFETY: libc keeps this thread's errno at that address for as long as the thread lives.
    unsafe { &mut *__errno_location() }
}

/// Not through libc's `syscall`, which sets errno and would have to be looked up in each new process.
#[inline(always)]
pub fn raw(number: c_long, arguments: &[usize]) -> isize {
    let [a, b, c, d, e, f] = core::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    let result;
    // SAFETY: the kernel checks every address, and callers pass only buffers that they own for it to write.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!(
            "syscall", inlateout("rax") number as isize => result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d,
            in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack)
        );
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!(
            "svc 0", in("x8") number, inlateout("x0") a as isize => result, in("x1") b, in("x2") c, in("x3") d,
            in("x4") e, in("x5") f, options(nostack)
        );
    }
    result
}

/// One expression, so that a temporary in an argument lives until the call returns.
#[macro_export]
macro_rules! sys {
    ($name:ident $(, $argument:expr)*) => {
        $crate::os::raw($crate::os::$name, &[$($argument as usize),*]) as core::ffi::c_int
    };
}

/// Turns a kernel result into libc's: -1 and errno.
pub fn finish(result: c_int) -> c_int {
    if result < 0 {
        *errno() = -result;
        return -1;
    }
    result
}

pub fn exit(status: c_int) -> ! {
    loop {
        sys!(EXIT_GROUP, status);
    }
}

pub struct Descriptor(pub c_int);

impl Descriptor {
    pub fn new(result: c_int) -> Result<Self, c_int> {
        if result < 0 { Err(result) } else { Ok(Self(result)) }
    }

    /// Frees the lowest number, which a later `open` has to return.
    pub fn moved_up(self) -> Self {
        const F_DUPFD_CLOEXEC: c_int = 1030;
        Self::new(sys!(FCNTL, self.0, F_DUPFD_CLOEXEC, self.0 + 1)).unwrap_or(self)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        sys!(CLOSE, self.0);
    }
}

/// The file type bits of a path, or zero.
pub fn file_type(folder: c_int, path: Str, flags: c_int) -> u16 {
    let mut status = [0u16; 128];
    sys!(STATX, folder, path, flags, 1, status.as_mut_ptr());
    status[14] & 0o170000
}

/// In whole seconds.
pub fn modification_time(path: Str) -> Option<i64> {
    const STATX_MTIME: u32 = 0x40;
    let mut status = [0i64; 32];
    (sys!(STATX, AT_FDCWD, path, 0, STATX_MTIME, status.as_mut_ptr()) == 0).then_some(status[14])
}

/// A symbol of the program or its libraries, or null.
pub fn global(name: &CStr) -> *mut c_void {
    // SAFETY: a null handle is RTLD_DEFAULT, and the name is a C string.
    unsafe { dlsym(core::ptr::null_mut(), name.as_ptr()) }
}

/// The definition that the hook's own would hide, looked up once.
pub fn next(cache: &AtomicPtr<c_void>, name: Str) -> *mut c_void {
    if cache.load(Ordering::Relaxed).is_null() {
        // SAFETY: -1 is RTLD_NEXT, and the name is a C string.
        cache.store(unsafe { dlsym(usize::MAX as *mut c_void, name) }, Ordering::Relaxed);
    }
    cache.load(Ordering::Relaxed)
}

/// Calls libc's own function. Nothing is imported for it, since each import slows the start of every program.
#[macro_export]
macro_rules! libc {
    ($name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {{
        static CACHE: core::sync::atomic::AtomicPtr<core::ffi::c_void> =
            core::sync::atomic::AtomicPtr::new(core::ptr::null_mut());
        let address = $crate::os::next(&CACHE, concat!(stringify!($name), "\0").as_ptr().cast());
        // SAFETY: the signature is that of the libc function of this name.
        let function = unsafe { core::mem::transmute::<*mut core::ffi::c_void, extern "C" fn($($type),*) -> $result>(address) };
        function($($argument),*)
    }};
}
