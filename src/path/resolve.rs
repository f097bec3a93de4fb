//! Resolves links as the kernel would, and goes on through parts that do not exist yet.

use super::{Last, below};
use bstr::ByteSlice;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The kernel's limit. Past it the call fails, so what is left is taken as text.
const MOST_LINKS: usize = 40;

pub fn resolve(base: &Path, path: &Path, last: Last) -> PathBuf {
    let mut resolved = if path.is_absolute() { PathBuf::from("/") } else { base.to_path_buf() };
    let mut rest = path.as_os_str().as_bytes().to_vec();
    let (mut at, mut links) = (0, 0);
    while at < rest.len() {
        let end = rest[at..].find_byte(b'/').map_or(rest.len(), |slash| at + slash);
        let name = &rest[at..end];
        at = end + 1;
        match name {
            b"" | b"." => continue,
            b".." => {
                resolved.pop();
                continue;
            }
            _ => resolved.push(OsStr::from_bytes(name)),
        }
        if (end == rest.len() && last == Last::Keep) || links == MOST_LINKS {
            continue;
        }
        if let Some(target) = link_target(&resolved, base) {
            links += 1;
            resolved.pop();
            if target.is_absolute() {
                resolved = PathBuf::from("/");
            }
            (rest, at) = ([target.as_os_str().as_bytes(), &rest[end..]].concat(), 0);
        }
    }
    resolved
}

/// `/proc/self` means the process whose path this is, not the one that resolves it.
fn link_target(path: &Path, working_folder: &Path) -> Option<PathBuf> {
    let bytes = path.as_os_str().as_bytes();
    match below(bytes, b"/proc/self").or_else(|| below(bytes, b"/proc/thread-self")) {
        Some(b"cwd") => Some(working_folder.into()),
        Some(b"root") => Some("/".into()),
        Some(_) => None,
        None => fs::read_link(path).ok(),
    }
}
