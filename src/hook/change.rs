//! Modes, owners, times and attributes, which Landlock does not cover.
//!
//! The file is opened first, and both the question and the change go by that descriptor.

use crate::client::{self, Answer, Request};
use crate::gate::Gate;
use crate::locate::{descriptor_path, path_of};
use crate::os::{self, AT_FDCWD, AT_SYMLINK_NOFOLLOW, Descriptor, Str, finish};
use crate::text::{Text, bytes};
use crate::wire::{Header, op};
use crate::{export, sys};
use core::ffi::{c_int, c_void};

/// Seconds and a fraction of one, for the access time and the modification time.
type Times = [[i64; 2]; 2];

/// The guard's error, if it objects.
#[inline(never)]
fn objection(file: c_int, folder: c_int, typed: Str) -> Option<c_int> {
    let gate = Gate::for_files()?;
    let (mut found, mut base) = (Text::new(), Text::new());
    path_of(file, &mut found);
    if !found.push(b"/").bytes().starts_with(b"/") || found.bytes() == b"/" || !gate.watches_change(found.bytes()) {
        return None; // A pipe or socket, a bad descriptor, or a free folder.
    }
    path_of(folder, &mut base);
    let strings = [bytes(typed), base.bytes(), found.bytes()];
    let request = Request::new(Header { op: op::CHANGE, ..Header::default() }, &strings);
    match client::ask(gate, &request, &mut Text::new()) {
        Answer::Done(result) => Some(result),
        _ => None,
    }
}

fn by_descriptor(file: c_int, act: &dyn Fn() -> c_int) -> c_int {
    finish(objection(file, AT_FDCWD, core::ptr::null()).unwrap_or_else(act))
}

/// `act` gets a path that leads to exactly the file that was judged, be it a link.
fn by_path(folder: c_int, path: Str, flags: c_int, act: &dyn Fn(Str) -> c_int) -> c_int {
    let no_follow = if flags & AT_SYMLINK_NOFOLLOW != 0 { os::O_NOFOLLOW } else { 0 };
    let is_folder_itself = flags & os::AT_EMPTY_PATH != 0 && bytes(path).is_empty();
    let opened = match (is_folder_itself, folder) {
        (true, AT_FDCWD) => sys!(OPENAT, folder, c".".as_ptr(), os::O_PATH | os::O_CLOEXEC),
        (true, _) => sys!(OPENAT, AT_FDCWD, descriptor_path(folder).c_str(), os::O_PATH | os::O_CLOEXEC),
        (false, _) => sys!(OPENAT, folder, path, os::O_PATH | os::O_CLOEXEC | no_follow),
    };
    finish(match Descriptor::new(opened) {
        Ok(file) => objection(file.0, folder, path).unwrap_or_else(|| act(descriptor_path(file.0).c_str())),
        Err(error) => error,
    })
}

fn change_mode(folder: c_int, path: Str, mode: u32, flags: c_int) -> c_int {
    const S_IFLNK: u16 = 0o120000;
    by_path(folder, path, flags, &|file| match flags != 0 && os::file_type(AT_FDCWD, file, 0) == S_IFLNK {
        true => -os::EOPNOTSUPP,
        false => sys!(FCHMODAT, AT_FDCWD, file, mode),
    })
}

fn change_owner(folder: c_int, path: Str, user: u32, group: u32, flags: c_int) -> c_int {
    by_path(folder, path, flags, &|file| sys!(FCHOWNAT, AT_FDCWD, file, user, group, 0))
}

fn change_times(folder: c_int, path: Str, times: Option<&Times>, flags: c_int) -> c_int {
    let times = times.map_or(core::ptr::null(), core::ptr::from_ref);
    match path.is_null() {
        true => by_descriptor(folder, &|| sys!(UTIMENSAT, folder, 0, times, flags)),
        false => by_path(folder, path, flags, &|file| sys!(UTIMENSAT, AT_FDCWD, file, times, 0)),
    }
}

fn change_microseconds(folder: c_int, path: Str, times: Option<&Times>, flags: c_int) -> c_int {
    let times = times.map(|times| times.map(|[seconds, micros]| [seconds, micros.saturating_mul(1000)]));
    change_times(folder, path, times.as_ref(), flags)
}

export! {
    fn chmod(path: Str, mode: u32) -> c_int {
        change_mode(AT_FDCWD, path, mode, 0)
    }
    fn lchmod(path: Str, mode: u32) -> c_int {
        change_mode(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW)
    }
    fn fchmodat(folder: c_int, path: Str, mode: u32, flags: c_int) -> c_int {
        change_mode(folder, path, mode, flags)
    }
    fn fchmod(file: c_int, mode: u32) -> c_int {
        by_descriptor(file, &|| sys!(FCHMOD, file, mode))
    }
    fn chown(path: Str, user: u32, group: u32) -> c_int {
        change_owner(AT_FDCWD, path, user, group, 0)
    }
    fn lchown(path: Str, user: u32, group: u32) -> c_int {
        change_owner(AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW)
    }
    fn fchownat(folder: c_int, path: Str, user: u32, group: u32, flags: c_int) -> c_int {
        change_owner(folder, path, user, group, flags)
    }
    fn fchown(file: c_int, user: u32, group: u32) -> c_int {
        by_descriptor(file, &|| sys!(FCHOWN, file, user, group))
    }
    fn utimensat(folder: c_int, path: Str, times: Option<&Times>, flags: c_int) -> c_int {
        change_times(folder, path, times, flags)
    }
    fn futimens(file: c_int, times: Option<&Times>) -> c_int {
        change_times(file, core::ptr::null(), times, 0)
    }
    fn utimes(path: Str, times: Option<&Times>) -> c_int {
        change_microseconds(AT_FDCWD, path, times, 0)
    }
    fn lutimes(path: Str, times: Option<&Times>) -> c_int {
        change_microseconds(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW)
    }
    fn futimes(file: c_int, times: Option<&Times>) -> c_int {
        change_microseconds(file, core::ptr::null(), times, 0)
    }
    fn futimesat(folder: c_int, path: Str, times: Option<&Times>) -> c_int {
        change_microseconds(folder, path, times, 0)
    }
    fn utime(path: Str, seconds: Option<&[i64; 2]>) -> c_int {
        change_times(AT_FDCWD, path, seconds.map(|seconds| seconds.map(|whole| [whole, 0])).as_ref(), 0)
    }
    fn setxattr(path: Str, name: Str, value: *const c_void, size: usize, flags: c_int) -> c_int {
        by_path(AT_FDCWD, path, 0, &|file| sys!(SETXATTR, file, name, value, size, flags))
    }
    fn lsetxattr(path: Str, name: Str, value: *const c_void, size: usize, flags: c_int) -> c_int {
        by_path(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &|file| sys!(SETXATTR, file, name, value, size, flags))
    }
    fn fsetxattr(file: c_int, name: Str, value: *const c_void, size: usize, flags: c_int) -> c_int {
        by_descriptor(file, &|| sys!(FSETXATTR, file, name, value, size, flags))
    }
    fn removexattr(path: Str, name: Str) -> c_int {
        by_path(AT_FDCWD, path, 0, &|file| sys!(REMOVEXATTR, file, name))
    }
    fn lremovexattr(path: Str, name: Str) -> c_int {
        by_path(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &|file| sys!(REMOVEXATTR, file, name))
    }
    fn fremovexattr(file: c_int, name: Str) -> c_int {
        by_descriptor(file, &|| sys!(FREMOVEXATTR, file, name))
    }
}
