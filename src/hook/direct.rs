//! The short way to a file: where a path crosses no link, its text says where it leads.

use crate::locate::path_of;
use crate::os::{self, Str};
use crate::sys;
use crate::text::Text;
use core::ffi::c_int;

/// Puts a folder's path, with a closing `/`, in place of the text. False if it has none.
pub fn start_at(folder: c_int, whole: &mut Text) -> bool {
    path_of(folder, whole);
    let is_known = whole.bytes().starts_with(b"/");
    if whole.bytes() != b"/" {
        whole.push(b"/");
    }
    is_known
}

/// Goes along a path from the folder in the text, and leaves a closing `/`. False if that does not fit.
pub fn walk(path: &[u8], whole: &mut Text) -> bool {
    if path.starts_with(b"/") {
        whole.truncate(0).push(b"/");
    }
    for name in path.split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." => {
                let slash = whole.bytes().iter().enumerate().rev().skip(1).find(|(_, byte)| **byte == b'/');
                whole.truncate(slash.map_or(1, |(at, _)| at + 1));
            }
            _ => _ = whole.push(name).push(b"/"),
        }
    }
    !whole.overflowed
}

/// Fails with ELOOP at any link.
pub fn open(folder: c_int, path: Str, flags: c_int, mode: u32) -> c_int {
    const RESOLVE_NO_SYMLINKS: u64 = 4;
    let creates = flags & (os::O_CREAT | os::O_TMPFILE_ALONE) != 0;
    let how = [u64::from(flags as u32), if creates { u64::from(mode & 0o7777) } else { 0 }, RESOLVE_NO_SYMLINKS];
    sys!(OPENAT2, folder, path, how.as_ptr(), size_of_val(&how))
}
