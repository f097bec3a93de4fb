//! Descriptors by number: those that were inherited, and those that come over a socket.

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use std::fs::File;
use std::io::IoSliceMut;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};

/// The descriptors that this process was started with and would pass on.
pub fn inherited_descriptors() -> Vec<RawFd> {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    // SAFETY: F_GETFD only reads a flag. Rust opens all of its own descriptors with it set.
    numbers.filter(|&number| unsafe { libc::fcntl(number, libc::F_GETFD) } == 0).collect()
}

/// Lets go of inherited descriptors, so that the other ends of the caller's pipes see only bash.
///
/// The first three are pointed at `/dev/null` instead, since std takes them to be open.
pub fn release(descriptors: &[RawFd]) {
    let null = File::options().read(true).write(true).open("/dev/null");
    for &number in descriptors {
        // SAFETY: no Rust value owns an inherited descriptor.
        unsafe {
            match &null {
                Ok(null) if number <= 2 => libc::dup3(null.as_raw_fd(), number, libc::O_CLOEXEC),
                _ => libc::close(number),
            }
        };
    }
}

/// Lets go of all but stderr and `own`, which have to be the only ones that the program has open.
pub fn release_all_but(own: &mut [RawFd]) {
    let mut first = 3;
    own.sort_unstable();
    for next in own.iter().copied().chain([RawFd::MAX]) {
        // SAFETY: by the caller's promise, no Rust value owns a descriptor in this range.
        if first < next && unsafe { libc::syscall(libc::SYS_close_range, first, next - 1, 0) } != 0 {
            release(&inherited_descriptors().into_iter().filter(|&number| number > 2).collect::<Vec<_>>());
        }
        first = next.saturating_add(1);
    }
    release(&[0, 1]);
}

/// Takes the numbers 0 to 2 where they are closed, so that no message lands in a socket. bash finds them closed.
pub fn reserve_standard_descriptors() {
    // SAFETY: F_GETFD only reads a flag.
    for _ in (0..3).filter(|&number| unsafe { libc::fcntl(number, libc::F_GETFD) } < 0) {
        std::mem::forget(File::open("/dev/null"));
    }
}

/// Reads from a socket, and takes the descriptors that came along.
pub fn receive(socket: impl AsFd, buffer: &mut [u8]) -> nix::Result<(usize, Vec<OwnedFd>)> {
    let mut space = nix::cmsg_space!([RawFd; 253]);
    let mut parts = [IoSliceMut::new(buffer)];
    let message = recvmsg::<()>(socket.as_fd().as_raw_fd(), &mut parts, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let numbers = message
        .cmsgs()?
        .flat_map(|part| if let ControlMessageOwned::ScmRights(numbers) = part { numbers } else { Vec::new() });
    // SAFETY: the kernel has just made these descriptors for this process.
    Ok((message.bytes, numbers.map(|number| unsafe { OwnedFd::from_raw_fd(number) }).collect()))
}

/// A copy of a descriptor, under none of these numbers.
pub fn duplicate_avoiding(source: &OwnedFd, taken: &[RawFd]) -> nix::Result<OwnedFd> {
    let mut lowest = 0;
    loop {
        let number = nix::fcntl::fcntl(source, nix::fcntl::FcntlArg::F_DUPFD_CLOEXEC(lowest))?;
        // SAFETY: the kernel has just made this descriptor.
        let copy = unsafe { OwnedFd::from_raw_fd(number) };
        if !taken.contains(&number) {
            return Ok(copy);
        }
        lowest = number + 1;
    }
}
