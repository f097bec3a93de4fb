//! Resolves the policy's many fixed paths with few system calls: most lie below a few folders, and most are missing.

use super::{Canonical, Last};
use bstr::ByteSlice;
use foldhash::HashMap;
use nix::errno::Errno;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

/// After this many looks into one folder, listing it is likely to be quicker.
const LOOKS_BEFORE_LISTING: usize = 16;
const MOST_ENTRIES: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Missing,
    Link,
    Plain,
}

/// What is known of the names in a folder.
#[derive(Default)]
struct Folder {
    kinds: HashMap<Vec<u8>, Kind>,
    is_listed: bool,
}

#[derive(Default)]
pub struct Survey(Mutex<HashMap<Vec<u8>, Folder>>);

impl Folder {
    fn list(&mut self, path: &[u8]) {
        let Ok(entries) = std::fs::read_dir(OsStr::from_bytes(path)) else { return };
        let describe = |entry: std::fs::DirEntry| {
            let is_plain = entry.file_type().is_ok_and(|kind| !kind.is_symlink());
            (entry.file_name().into_encoded_bytes(), if is_plain { Kind::Plain } else { Kind::Link })
        };
        let kinds: HashMap<_, _> = entries.flatten().take(MOST_ENTRIES).map(describe).collect();
        if kinds.len() < MOST_ENTRIES {
            *self = Self { kinds, is_listed: true };
        }
    }

    fn kind(&mut self, path: &[u8], name: &[u8]) -> Kind {
        if let Some(known) = self.kinds.get(name).copied().or(self.is_listed.then_some(Kind::Missing)) {
            return known;
        }
        let kind = match nix::fcntl::readlink(path) {
            Ok(_) => Kind::Link,
            Err(Errno::EINVAL) => Kind::Plain,
            Err(_) => Kind::Missing,
        };
        self.kinds.insert(name.into(), kind);
        if self.kinds.len() == LOOKS_BEFORE_LISTING {
            self.list(&path[..path.len() - name.len()]);
        }
        kind
    }
}

impl Survey {
    /// For a folder in which many paths are known to lie.
    pub fn list(&self, folder: &Canonical) {
        self.in_folder(folder.entry("").as_bytes(), |known| known.list(folder.as_bytes()));
    }

    /// The folder's path ends with a slash.
    fn in_folder<T>(&self, folder: &[u8], look: impl FnOnce(&mut Folder) -> T) -> T {
        let mut folders = self.0.lock().expect("no panic under this lock");
        match folders.get_mut(folder) {
            Some(known) => look(known),
            None => look(folders.entry(folder.into()).or_default()),
        }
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
        let mut start = whole.as_bytes().len() - path.len();
        for name in names {
            let so_far = &whole.as_bytes()[..start + name.len()];
            match self.in_folder(&so_far[..start], |known| known.kind(so_far, name)) {
                Kind::Plain => start = so_far.len() + 1,
                Kind::Link => return the_long_way(),
                Kind::Missing => return (whole, false),
            }
        }
        (whole, true)
    }
}
