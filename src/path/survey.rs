//! Resolves the policy's many fixed paths with few system calls: most lie below a few folders, and most are missing.

use super::{Canonical, Last, below};
use bstr::ByteSlice;
use nix::errno::Errno;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

const MOST_ENTRIES: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Missing,
    Link,
    Plain,
}

type Kinds = Vec<(Vec<u8>, Kind)>;

#[derive(Default)]
pub struct Survey {
    /// For each listed folder, its names and what they are.
    listings: Vec<(Canonical, Kinds)>,
    /// Folders on the way that were looked at one by one.
    seen: Mutex<Kinds>,
}

fn kind_in(known: &[(Vec<u8>, Kind)], wanted: &[u8]) -> Option<Kind> {
    known
        .iter()
        .find(|(name, _)| name.len() == wanted.len() && name.last() == wanted.last() && name == wanted)
        .map(|(_, kind)| *kind)
}

impl Survey {
    pub fn list(&mut self, folder: &Canonical) {
        let Ok(entries) = std::fs::read_dir(folder) else { return };
        let describe = |entry: std::fs::DirEntry| {
            let is_plain = entry.file_type().is_ok_and(|kind| !kind.is_symlink());
            (entry.file_name().into_encoded_bytes(), if is_plain { Kind::Plain } else { Kind::Link })
        };
        let names: Vec<_> = entries.flatten().take(MOST_ENTRIES).map(describe).collect();
        if names.len() < MOST_ENTRIES {
            self.listings.push((folder.clone(), names));
        }
    }

    fn kind(&self, path: &[u8], name: &[u8], is_last: bool) -> Kind {
        let is_parent =
            |folder: &Canonical| below(path, folder.as_bytes()).is_some_and(|rest| rest.len() == name.len());
        if let Some((_, names)) = self.listings.iter().find(|(folder, _)| is_parent(folder)) {
            return kind_in(names, name).unwrap_or(Kind::Missing);
        }
        let mut seen = self.seen.lock().expect("no panic under this lock");
        kind_in(&seen, path).unwrap_or_else(|| {
            let kind = match nix::fcntl::readlink(path) {
                Ok(_) => Kind::Link,
                Err(Errno::EINVAL) => Kind::Plain,
                Err(_) => Kind::Missing,
            };
            seen.extend((!is_last).then(|| (path.into(), kind)));
            kind
        })
    }

    /// Resolves a path below a folder, and says whether it may exist.
    pub fn resolve(&self, folder: &Canonical, path: &[u8]) -> (Canonical, bool) {
        if path.is_empty() {
            return (folder.clone(), true);
        }
        let the_long_way = || (folder.resolve(OsStr::from_bytes(path), Last::Follow), true);
        let names = path.split(|&byte| byte == b'/');
        if names.clone().any(|name| matches!(name, b"" | b"." | b"..")) || path.starts_with_str("proc/") {
            return the_long_way();
        }
        let whole = folder.entry(OsStr::from_bytes(path));
        let mut end = whole.as_bytes().len() - path.len();
        for name in names {
            end += name.len();
            match self.kind(&whole.as_bytes()[..end], name, end == whole.as_bytes().len()) {
                Kind::Plain => end += 1,
                Kind::Link => return the_long_way(),
                Kind::Missing => return (whole, false),
            }
        }
        (whole, true)
    }
}
