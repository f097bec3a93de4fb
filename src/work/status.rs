//! How files stand with git, and which of them are worth keeping.

use super::git::Git;
use super::ignored::is_cache_folder;
use super::{Assessor, MOST_FILES_KEPT, Stake};
use crate::path::Canonical;
use crate::policy::is_dotenv;
use bstr::ByteSlice;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Changed in the work tree, and perhaps in the index.
    Edited,
    /// Changed in the index only.
    Staged,
    Conflicted,
    Untracked,
    Ignored,
    /// Ignored, but it does not look like build output.
    IgnoredWork,
}

/// Every path that is not clean. A folder stands for all that is below it.
#[derive(Default)]
pub struct Status(pub HashMap<Canonical, Standing>);

impl Git<'_> {
    /// `pathspecs` are as a git command takes them. None means all.
    pub fn status(&mut self, pathspecs: &[OsString]) -> Option<Status> {
        let submodules = if self.is_fenced() { "--ignore-submodules=untracked" } else { "--ignore-submodules=dirty" };
        let options = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignored=matching",
            submodules,
            "--",
        ];
        let arguments = || options.iter().map(OsString::from).chain(pathspecs.iter().cloned());
        let output = self.run(arguments()).or_else(|| {
            self.switch_filters_off();
            self.run(arguments())
        })?;
        let entry = |line: &[u8]| {
            let standing = match line.get(..2)? {
                b"??" => Standing::Untracked,
                b"!!" => Standing::Ignored,
                b"AA" | b"DD" | [b'U', _] | [_, b'U'] => Standing::Conflicted,
                [_, b'D'] | b"D " => return None,
                [_, b' '] => Standing::Staged,
                _ => Standing::Edited,
            };
            Some((Canonical::from_kernel(self.top.entry(OsStr::from_bytes(line.get(3..)?))), standing))
        };
        Some(Status(output.split_str("\0").filter_map(entry).collect()))
    }
}

impl Status {
    /// `None` for a clean file, and for a folder that git would look into.
    pub fn of(&self, path: &Canonical) -> Option<Standing> {
        path.as_path().ancestors().find_map(|folder| self.0.get(folder.as_os_str().as_bytes()).copied())
    }

    pub fn is_edited(&self, path: &Canonical) -> bool {
        matches!(self.0.get(path), Some(Standing::Edited | Standing::Staged))
    }

    pub fn paths(&self, is_wanted: impl Fn(&Canonical, Standing) -> bool) -> Vec<Canonical> {
        let mut paths: Vec<_> =
            self.0.iter().filter(|(path, own)| is_wanted(path, **own)).map(|(path, _)| path.clone()).collect();
        paths.sort();
        paths
    }
}

pub fn is_secret(path: &Canonical) -> bool {
    is_dotenv(path.name()) && path.as_path().symlink_metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
}

/// Follows no link, and enters no other file system.
pub fn walk_tree(root: &Canonical) -> walkdir::IntoIter {
    walkdir::WalkDir::new(root).follow_root_links(false).same_file_system(true).into_iter()
}

impl Assessor<'_> {
    /// Adds what is at and below a path to what is kept. `keeps_clean` is for when no repository will be left.
    pub(super) fn keep_tree(&self, root: &Canonical, status: &Status, keeps_clean: bool, stake: &mut Stake) {
        let (first, mut has_content) = (stake.paths.len(), false);
        let mut walk = walk_tree(root);
        while let Some(entry) = walk.next() {
            let Some((path, file)) =
                entry.ok().and_then(|entry| Some((Canonical::from_kernel(entry.path()), entry.metadata().ok()?)))
            else {
                continue;
            };
            if stake.bytes > self.policy.settings.undo_bytes || stake.paths.len() > MOST_FILES_KEPT {
                return;
            }
            let is_disposable = status.is_build_output(&path, file.is_dir()) || file.is_dir() && is_cache_folder(&path);
            let is_at_stake =
                !is_disposable && (keeps_clean || status.of(&path).is_some()) && !self.is_own_scratch(&path, &file);
            if file.is_dir() && is_disposable {
                walk.skip_current_dir();
            } else if file.is_dir() || is_at_stake && (file.is_file() || file.is_symlink()) {
                has_content |= is_at_stake;
                stake.bytes += if file.is_file() { file.len() } else { 0 };
                stake.paths.push(path);
            }
        }
        if !has_content {
            stake.paths.truncate(first);
        }
    }
}
