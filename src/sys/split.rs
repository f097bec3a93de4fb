//! Becomes two processes that share their memory. A `fork` would copy it, fault it in again and tear it down twice.

use super::heap::FreeHeap;
use nix::errno::Errno;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::unistd::Pid;
use std::convert::Infallible;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering};

/// Mapped on a core that is idle, so that the child need not fault it in.
const HEAP_NEEDED_AT_START: usize = 140 << 10;

/// Written by the kernel.
static CHILD: AtomicI32 = AtomicI32::new(0);
static PARENT: AtomicI32 = AtomicI32::new(0);

/// Runs `parent` in this process and `child` in a new one, each with its end of a link. Called once, at the start, with
/// every signal blocked.
///
/// The child takes over this thread's stack and thread-local storage, so this thread never runs again, and `parent`
/// gets a thread of its own. The child may be killed with the heap locked, so `parent` must not need the heap to notice.
/// Until it calls [`outlive_parent`] the child dies with this process, so nothing starts for a caller who has killed it.
pub fn split(
    parent: fn(UnixStream, Pid) -> !,
    child: impl FnOnce(UnixStream) -> Infallible,
) -> std::io::Result<Infallible> {
    let (near, far) = UnixStream::pair()?;
    PARENT.store(Pid::this().as_raw(), Ordering::SeqCst);
    let parents_end = near.as_raw_fd();
    start_thread(Parent { work: parent, link: near, heap: FreeHeap::find(HEAP_NEEDED_AT_START) })?;
    let mut child = Some((child, far, parents_end));
    start_below(&mut child)?;
    futex(libc::FUTEX_WAKE, 1);
    loop {
        // SAFETY: with every signal blocked it never returns, and so never sets the errno that is now the child's.
        unsafe { libc::syscall(libc::SYS_ppoll, 0, 0, 0, 0, 0) };
    }
}

struct Parent {
    work: fn(UnixStream, Pid) -> !,
    link: UnixStream,
    heap: FreeHeap,
}

/// Not through std, whose threads use the heap as they start.
fn start_thread(parent: Parent) -> std::io::Result<()> {
    extern "C" fn run(parent: *mut c_void) -> *mut c_void {
        // SAFETY: it is the box below, which nothing else reads and which is never freed.
        let Parent { work, link, heap } = unsafe { parent.cast::<Parent>().read() };
        heap.map();
        while CHILD.load(Ordering::SeqCst) == 0 {
            futex(libc::FUTEX_WAIT, 0);
        }
        work(link, Pid::from_raw(CHILD.load(Ordering::SeqCst)))
    }
    let (mut thread, mut attributes) = (0, MaybeUninit::uninit());
    // SAFETY: the attributes are initialised before they are used, and hold nothing to free.
    let error = unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), 128 << 10);
        libc::pthread_create(&mut thread, attributes.as_ptr(), run, Box::into_raw(Box::new(parent)).cast())
    };
    if error == 0 { Ok(()) } else { Err(std::io::Error::from_raw_os_error(error)) }
}

fn start_below<Work: FnOnce(UnixStream) -> Infallible>(
    child: &mut Option<(Work, UnixStream, RawFd)>,
) -> nix::Result<c_int> {
    const ROOM_FOR_SLEEPING: usize = 8 << 10;
    extern "C" fn run<Work: FnOnce(UnixStream) -> Infallible>(child: *mut c_void) -> c_int {
        // SAFETY: it points into the frame of a thread that no longer uses it. The parent's end is closed only in this
        // process's table, where nothing owns it.
        let taken = unsafe {
            (*child.cast::<Option<(Work, UnixStream, RawFd)>>()).take().inspect(|(.., other)| _ = libc::close(*other))
        };
        _ = set_pdeathsig(Signal::SIGKILL);
        taken
            .filter(|_| Pid::parent().as_raw() == PARENT.load(Ordering::SeqCst))
            .map_or(1, |(work, link, _)| match work(link) {})
    }
    let marker = 0u8;
    let stack = (&raw const marker).wrapping_sub(ROOM_FOR_SLEEPING).map_addr(|address| address & !15).cast_mut();
    let flags = libc::CLONE_VM | libc::CLONE_PARENT_SETTID | libc::SIGCHLD;
    // SAFETY: the stack below this frame is unused, and this thread makes only two shallow system calls from here on.
    Errno::result(unsafe {
        libc::clone(run::<Work>, stack.cast(), flags, std::ptr::from_mut(child).cast(), CHILD.as_ptr())
    })
}

pub fn outlive_parent() {
    _ = set_pdeathsig(None);
}

fn futex(operation: c_int, value: i32) {
    // SAFETY: the word is a static, and there is no time-out to read.
    unsafe { libc::syscall(libc::SYS_futex, CHILD.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, 0) };
}
