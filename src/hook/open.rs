//! Opening files. An ordinary read costs no further system call.

use crate::gate::Gate;
use crate::locate::{Call, Place};
use crate::os::{self, AT_FDCWD, Descriptor, O_CREAT, O_NOFOLLOW, O_TRUNC, O_WRONLY, Str, finish};
use crate::text::{Text, bytes};
use crate::wire::{STREAM_MODE, contains, op, state};
use crate::{bash, direct, export, glob, libc, sys};
use core::ffi::{c_int, c_void};
use core::ptr::null_mut;

pub type Stream = *mut c_void;

pub fn open_at(folder: c_int, path: Str, flags: c_int, mode: u32) -> c_int {
    let name = bytes(path);
    // bash tries its terminal before anything else, which is too early to hold it.
    let is_trivial = flags & os::O_PATH != 0 || name == b"/dev/null" || name == b"/dev/tty" && Gate::is_held();
    let Some(gate) = (!is_trivial).then(Gate::for_files).flatten() else {
        return sys!(OPENAT, folder, path, flags, mode);
    };
    let writes = flags & (O_WRONLY | os::O_RDWR | O_CREAT | O_TRUNC) != 0;
    // The guard has to see each start-up file, to know whether it is the user's own.
    let is_start_up = !writes && !name.starts_with(b"/dev/") && bash::start_up_state(gate) == state::STARTING_UP;
    if !writes && !is_start_up && !gate.watches_read_paths && !gate.watches_name(name) {
        // A link could lead to a watched name, so it takes the long way.
        let no_links = if flags & os::O_DIRECTORY == 0 { O_NOFOLLOW } else { 0 };
        let result = sys!(OPENAT, folder, path, flags | no_links, mode);
        if result != -os::ELOOP && result != -os::EACCES {
            return result;
        }
    }
    let is_by_command = flags & O_TRUNC != 0 && gate.watches_truncation_by(bash::running_command());
    let mut state = if is_by_command { state::TRUNCATING_COMMAND } else { 0 };
    if flags & os::O_DIRECTORY != 0 {
        state |= glob::state_for(name);
    }
    // Older fences let a read-only open truncate.
    let report = is_start_up || is_by_command || flags & (O_TRUNC | O_WRONLY | os::O_RDWR) == O_TRUNC;
    let is_watched = |found: &[u8]| {
        report || flags & O_WRONLY == 0 && gate.watches_read(found) || writes && gate.watches_write(found)
    };
    open_directly(folder, path, flags, mode, &is_watched)
        .unwrap_or_else(|| open_resolved(gate, (folder, path), flags, mode, state, &is_watched))
}

type IsWatched<'a> = &'a dyn Fn(&[u8]) -> bool;

/// `None` if the path is watched, crosses a link or is fenced off, or if `openat2` is not to be had.
#[inline(never)]
fn open_directly(folder: c_int, path: Str, flags: c_int, mode: u32, is_watched: IsWatched) -> Option<c_int> {
    let (mut whole, name) = (Text::new(), bytes(path));
    let is_known = (name.starts_with(b"/") || direct::start_at(folder, &mut whole)) && direct::walk(name, &mut whole);
    let result = (is_known && !is_watched(whole.bytes())).then(|| direct::open(folder, path, flags, mode))?;
    (![os::ELOOP, os::EACCES, os::EINVAL, os::ENOSYS, os::EPERM].contains(&-result)).then_some(result)
}

#[inline(never)]
fn open_resolved(
    gate: &Gate,
    (folder, path): (c_int, Str),
    flags: c_int,
    mode: u32,
    state: u32,
    is_watched: IsWatched,
) -> c_int {
    let is_exclusive = flags & (O_CREAT | os::O_EXCL) == O_CREAT | os::O_EXCL;
    let mut place = Place::new(folder, path);
    if let Err(error) = place.resolve(flags & O_NOFOLLOW == 0 && !is_exclusive) {
        return error;
    }
    place.free_lowest_descriptor();
    let (folder, name) = (place.folder(), place.name());
    let mut call = Call::new(op::OPEN, flags, mode, &place);
    call.header.state = state;
    if let Some(number) = place.descriptor_number() {
        call.header.state |= state::VIA_DESCRIPTOR;
        call.header.count = number;
    }
    let no_links = if place.is_magic { 0 } else { O_NOFOLLOW };
    call.mediate(gate, is_watched(place.found()), &|| sys!(OPENAT, folder, name, flags | no_links, mode))
}

fn open_for_stream(path: Str, mode: Str) -> c_int {
    let letters = bytes(mode).split(|&byte| byte == b',').next().unwrap_or_default();
    let (access, creation) = match letters.first() {
        Some(b'r') => (0, 0),
        Some(b'w') => (O_WRONLY, O_CREAT | O_TRUNC),
        Some(b'a') => (O_WRONLY, O_CREAT | os::O_APPEND),
        _ => return -os::EINVAL,
    };
    let flag = |letter, flag| if letters.contains(&letter) { flag } else { 0 };
    let access = if letters.contains(&b'+') { os::O_RDWR } else { access };
    open_at(AT_FDCWD, path, access | creation | flag(b'x', os::O_EXCL) | flag(b'e', os::O_CLOEXEC), STREAM_MODE)
}

/// Hands a descriptor to libc, which takes it over unless it fails.
pub fn wrap(descriptor: c_int, wrapper: impl FnOnce() -> Stream) -> Stream {
    if finish(descriptor) < 0 {
        return null_mut();
    }
    let stream = wrapper();
    if stream.is_null() {
        sys!(CLOSE, descriptor);
    }
    stream
}

fn open_stream(path: Str, mode: Str) -> Stream {
    if contains(bytes(mode), b",ccs=") {
        return reopen_stream(path, mode, libc!(fopen(c"/dev/null".as_ptr() => Str, mode => Str) -> Stream));
    }
    let descriptor = open_for_stream(path, mode);
    wrap(descriptor, || libc!(fdopen(descriptor => c_int, mode => Str) -> Stream))
}

fn reopen_stream(path: Str, mode: Str, stream: Stream) -> Stream {
    let reopen = |path| libc!(freopen(path => Str, mode => Str, stream => Stream) -> Stream);
    if path.is_null() || stream.is_null() {
        return if stream.is_null() { stream } else { reopen(path) };
    }
    let Ok(opened) = Descriptor::new(finish(open_for_stream(path, mode))) else { return null_mut() };
    // The stream's own number may be free, and must not be taken.
    let opened = opened.moved_up();
    let mut plain_mode = Text::<64>::new();
    bytes(mode).iter().filter(|&&letter| letter != b'x').for_each(|&letter| _ = plain_mode.push(&[letter]));
    let stream = libc!(freopen(c"/dev/null".as_ptr() => Str, plain_mode.c_str() => Str, stream => Stream) -> Stream);
    if !stream.is_null() {
        let close_on_exec = if bytes(mode).contains(&b'e') { os::O_CLOEXEC } else { 0 };
        sys!(DUP3, opened.0, libc!(fileno(stream => Stream) -> c_int), close_on_exec);
    }
    stream
}

export! {
    fn open as open64(path: Str, flags: c_int, mode: u32) -> c_int {
        finish(open_at(AT_FDCWD, path, flags, mode))
    }
    fn __open_2 as __open64_2(path: Str, flags: c_int) -> c_int {
        finish(open_at(AT_FDCWD, path, flags, 0))
    }
    fn openat as openat64(folder: c_int, path: Str, flags: c_int, mode: u32) -> c_int {
        finish(open_at(folder, path, flags, mode))
    }
    fn __openat_2 as __openat64_2(folder: c_int, path: Str, flags: c_int) -> c_int {
        finish(open_at(folder, path, flags, 0))
    }
    fn creat as creat64(path: Str, mode: u32) -> c_int {
        finish(open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode))
    }
    fn truncate as truncate64(path: Str, length: i64) -> c_int {
        let opened = Descriptor::new(open_at(AT_FDCWD, path, O_WRONLY | os::O_NONBLOCK | os::O_CLOEXEC, 0));
        finish(opened.map_or_else(|error| error, |file| sys!(FTRUNCATE, file.0, length)))
    }
    fn fopen as fopen64(path: Str, mode: Str) -> Stream {
        open_stream(path, mode)
    }
    fn freopen as freopen64(path: Str, mode: Str, stream: Stream) -> Stream {
        reopen_stream(path, mode, stream)
    }
    fn opendir(path: Str) -> Stream {
        let descriptor = open_at(AT_FDCWD, path, os::O_DIRECTORY | os::O_NONBLOCK | os::O_CLOEXEC, 0);
        glob::note_listing(bytes(path));
        wrap(descriptor, || libc!(fdopendir(descriptor => c_int) -> Stream))
    }
}
