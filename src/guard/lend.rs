//! Makes one file call for a process that the fence holds back.
//!
//! Each acts on the canonical path that was judged and follows no link, so swapping one in gains nothing.

use super::call::FileCall;
use super::gate::Request;
use crate::context::Process;
use crate::fence::{making_sockets_only_in, open_without_links};
use crate::path::{Canonical, PathValue};
use crate::wire::{op, state};
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, RenameFlags, open, renameat2};
use nix::sys::socket::{UnixAddr, bind, connect};
use nix::sys::stat::{Mode, fstat, mkdirat};
use nix::unistd::{UnlinkatFlags, linkat, mkfifoat, symlinkat, unlinkat};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

fn path_of(held: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", held.as_raw_fd())
}

pub fn perform(request: &Request, call: &FileCall) -> nix::Result<Option<OwnedFd>> {
    let path = call.path.canonical();
    let mode = || request.header.mode & 0o7777 & !request.process.octal_field("status", "Umask").unwrap_or(0o022);
    let folder_of = |path: &Canonical| {
        open_without_links(&path.parent().ok_or(Errno::EACCES)?, OFlag::O_PATH | OFlag::O_DIRECTORY, 0)
    };
    let second = || call.second_path.as_ref().map(PathValue::canonical).ok_or(Errno::EINVAL);
    match call.op {
        op::OPEN => {
            // Whether it is created was part of the question.
            let mut flags = OFlag::from_bits_truncate(call.flags) | OFlag::O_NOCTTY;
            flags.set(OFlag::O_CREAT, flags.contains(OFlag::O_CREAT) && !call.existed);
            flags.set(
                OFlag::O_EXCL,
                flags.contains(OFlag::O_EXCL) || flags.contains(OFlag::O_CREAT) && !flags.contains(OFlag::O_APPEND),
            );
            return match open_without_links(path, flags, if call.creates() { mode() } else { 0 }) {
                Err(Errno::EEXIST) if call.flags & libc::O_EXCL == 0 => {
                    open_without_links(path, flags & !(OFlag::O_CREAT | OFlag::O_EXCL), 0)
                }
                opened => opened,
            }
            .map(Some);
        }
        op::UNLINK if call.flags & libc::AT_REMOVEDIR != 0 => {
            unlinkat(folder_of(path)?, path.name(), UnlinkatFlags::RemoveDir)
        }
        op::UNLINK => unlinkat(folder_of(path)?, path.name(), UnlinkatFlags::NoRemoveDir),
        op::MKDIR => mkdirat(folder_of(path)?, path.name(), Mode::from_bits_truncate(mode())),
        op::MKFIFO => mkfifoat(folder_of(path)?, path.name(), Mode::from_bits_truncate(mode())),
        op::SYMLINK => {
            symlinkat(request.strings.get(3).ok_or(Errno::EINVAL)?.as_os_str(), folder_of(path)?, path.name())
        }
        op::RENAME => {
            let flags = RenameFlags::from_bits_truncate(call.flags as u32) & !RenameFlags::RENAME_WHITEOUT;
            renameat2(folder_of(path)?, path.name(), folder_of(second()?)?, second()?.name(), flags)
        }
        op::LINK => linkat(folder_of(path)?, path.name(), folder_of(second()?)?, second()?.name(), AtFlags::empty()),
        op::CONNECT if call.flags == 0 => {
            // Sending a datagram is reported without the socket, and cannot be lent.
            let (socket, held) =
                (request.descriptors.first().ok_or(Errno::EACCES)?, open_without_links(path, OFlag::O_PATH, 0)?);
            connect(socket.as_raw_fd(), &UnixAddr::new(path_of(&held).as_str())?)
        }
        op::BIND => {
            let (socket, folder) = (request.descriptors.first().ok_or(Errno::EINVAL)?, folder_of(path)?);
            // The file takes its mode from the socket.
            nix::sys::stat::fchmod(socket, Mode::from_bits_truncate(mode()))?;
            // A server reads the name back to tell its clients, so it has to be one that works for them.
            let typed = Path::new(call.path.typed().as_os_str());
            match UnixAddr::new(if typed.is_absolute() { typed } else { path.as_path() }) {
                Ok(name) => making_sockets_only_in(&folder, || bind(socket.as_raw_fd(), &name)),
                Err(_) => bind(socket.as_raw_fd(), &UnixAddr::new(&Path::new(&path_of(&folder)).join(path.name()))?),
            }
        }
        _ => Err(Errno::EACCES),
    }
    .map(|()| None)
}

/// Opens anew what a process has open under a number, if it has it open for all that the flags ask.
pub fn own_descriptor(
    process: Process,
    number: u32,
    flags: i32,
) -> Option<impl FnOnce() -> nix::Result<OwnedFd> + use<>> {
    let held =
        open(&process.file(format_args!("fd/{number}")), OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()).ok()?;
    // One read gives the flags and the inode, so the number cannot be pointed elsewhere in between.
    let info = std::fs::read_to_string(process.file(format_args!("fdinfo/{number}"))).ok()?;
    let field = |name: &str, radix| {
        info.lines().find_map(|line| u64::from_str_radix(line.strip_prefix(name)?.trim(), radix).ok())
    };
    let (has, wants) = (
        field("flags:", 8)? as i32,
        if flags & libc::O_TRUNC != 0 && flags & libc::O_ACCMODE == 0 { libc::O_RDWR } else { flags & libc::O_ACCMODE },
    );
    let is_same_file = field("ino:", 10).is_none_or(|inode| fstat(&held).is_ok_and(|file| file.st_ino == inode));
    let is_enough = has & libc::O_PATH == 0 && [libc::O_RDWR, wants].contains(&(has & libc::O_ACCMODE));
    let flags = OFlag::from_bits_truncate(flags & !(libc::O_CREAT | libc::O_EXCL | libc::O_TMPFILE))
        | OFlag::O_CLOEXEC
        | OFlag::O_NOCTTY;
    (is_same_file && is_enough).then_some(move || open(path_of(&held).as_str(), flags, Mode::empty()))
}

/// For `>/dev/stderr` where stderr is a file outside.
pub fn reopen_own_descriptor(
    request: &Request,
    call: &FileCall,
) -> Option<impl FnOnce() -> nix::Result<OwnedFd> + use<>> {
    let applies = request.has(state::VIA_DESCRIPTOR) && call.op == op::OPEN && request.may_borrow();
    let is_that_file =
        || request.process.link(format_args!("fd/{}", request.header.count)).as_ref() == Some(call.path.canonical());
    (applies && is_that_file()).then(|| own_descriptor(request.process, request.header.count, call.flags))?
}

pub fn blank_file(size: u64) -> nix::Result<OwnedFd> {
    let file = nix::sys::memfd::memfd_create("skipped", nix::sys::memfd::MFdFlags::MFD_CLOEXEC)?;
    nix::unistd::ftruncate(&file, size as i64).map(|()| file)
}
