//! Resolves links as the kernel would, and goes on through parts that do not exist yet.

use super::{Canonical, Last, below};
use bstr::ByteSlice;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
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

/// Resolves many paths below a few folders, with one listing of each in place of a call for every path.
#[derive(Default)]
pub struct Survey {
    /// For each listed folder, its names and whether each is a link.
    listings: Vec<(Canonical, HashMap<OsString, bool>)>,
}

impl Survey {
    pub fn list(&mut self, folder: &Canonical) {
        const MOST_ENTRIES: usize = 400;
        let Ok(entries) = fs::read_dir(folder) else { return };
        let is_link = |entry: &fs::DirEntry| entry.file_type().map_or(true, |kind| kind.is_symlink());
        let names: HashMap<_, _> =
            entries.flatten().take(MOST_ENTRIES).map(|entry| (entry.file_name(), is_link(&entry))).collect();
        if names.len() < MOST_ENTRIES {
            self.listings.push((folder.clone(), names));
        }
    }

    /// Resolves a path without `.` or `..` below a folder, and says whether it may exist.
    pub fn resolve(&self, folder: &Canonical, path: &[u8]) -> (Canonical, bool) {
        if path.is_empty() {
            return (folder.clone(), true);
        }
        let (first, rest) = path.split_once_str("/").unwrap_or((path, b""));
        let (first, whole) = (OsStr::from_bytes(first), OsStr::from_bytes(path));
        match self.listings.iter().find(|(listed, _)| listed == folder).map(|(_, names)| names.get(first)) {
            Some(None) => (folder.entry(whole), false),
            Some(Some(false)) => self.resolve(&folder.entry(first), rest),
            _ => (folder.resolve(whole, Last::Follow), true),
        }
    }
}
