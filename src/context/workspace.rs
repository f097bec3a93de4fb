//! Finds the workspace. Files inside it are the guarded party's to write, so none of them can widen it.

use super::Places;
use crate::path::{Canonical, Last};
use crate::text::quoted;
use anyhow::{Result, ensure};
use bstr::ByteSlice;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::{env, fs};

pub const WORKSPACE_VARIABLE: &str = "GUARDED_BASH_WORKSPACE";

/// No project lives in these.
const SYSTEM_TREES: [&str; 12] =
    ["/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr"];
/// Projects live below these, but they are not projects themselves.
const SHARED_FOLDERS: [&str; 16] = [
    "/usr/src",
    "/usr/local/src",
    "/run/media",
    "/dev/shm",
    "/home",
    "/media",
    "/mnt",
    "/opt",
    "/root",
    "/srv",
    "/tmp",
    "/var",
    "/var/cache",
    "/var/lib",
    "/var/log",
    "/var/tmp",
];

#[derive(Clone, Debug, Default)]
pub struct Workspace {
    pub folders: Vec<Canonical>,
    /// The repositories' metadata, which for a linked worktree lies elsewhere.
    pub git_folders: Vec<Canonical>,
}

impl Workspace {
    /// From `GUARDED_BASH_WORKSPACE`, if that is set.
    pub fn pinned(current: Option<&Canonical>) -> Result<Option<Self>> {
        let Some(list) = env::var_os(WORKSPACE_VARIABLE).filter(|list| !list.is_empty()) else { return Ok(None) };
        let base = current.cloned().unwrap_or_else(Canonical::root);
        let mut folders = Vec::new();
        for folder in env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()) {
            folders.push(base.resolve(&folder, Last::Follow));
            ensure!(folder.is_dir(), "{WORKSPACE_VARIABLE} names {}, which is not a folder", quoted(&folder));
        }
        Ok(Some(Self::of(folders)))
    }

    pub fn of(folders: Vec<Canonical>) -> Self {
        Self { git_folders: folders.iter().filter_map(git_folder).collect(), folders }
    }

    /// The top of the work tree around a folder, else the folder. `is_private` tells folders that hold credentials.
    pub fn around(start: &Canonical, places: &Places, is_private: &dyn Fn(&Canonical) -> bool) -> Self {
        let can_be = |folder: &Canonical| !places.holds_home(folder) && !is_system(folder) && !is_private(folder);
        let mut tops = start.ancestors().take_while(can_be).filter(|folder| folder.entry(".git").exists());
        let is_submodule =
            |top: &Canonical| pointed_to(top).is_some_and(|target| target.as_bytes().contains_str("/modules/"));
        let mut top = tops.next();
        while top.as_ref().is_some_and(is_submodule)
            && let Some(superproject) = tops.next()
        {
            top = Some(superproject);
        }
        Self::of(top.or_else(|| can_be(start).then(|| start.clone())).into_iter().collect())
    }

    pub fn contains(&self, path: &Canonical) -> bool {
        self.folders.iter().any(|folder| path.is_within(folder))
    }

    /// The folder that grants are saved for.
    pub fn main_folder(&self) -> Option<&Canonical> {
        self.folders.first()
    }

    pub fn linked_worktrees(&self) -> Vec<Canonical> {
        let entries = self.git_folders.iter().flat_map(|git| fs::read_dir(git.entry("worktrees"))).flatten().flatten();
        let trees = entries.filter_map(|entry| pointed_back_to(&Canonical::from_kernel(entry.path()))?.parent());
        trees.filter(Canonical::is_folder).collect()
    }

    /// The folders that `core.hooksPath` names in the repositories' own config.
    pub fn hook_folders(&self) -> Vec<Canonical> {
        let hooks_path = |line: &[u8]| {
            let (key, value) = line.split_once_str("=")?;
            key.trim_ascii()
                .eq_ignore_ascii_case(b"hookspath")
                .then(|| value.trim_ascii().trim_with(|letter| letter == '"').to_vec())
        };
        let configs = self.git_folders.iter().filter_map(|folder| fs::read(folder.entry("config")).ok());
        let paths: Vec<_> = configs.filter_map(|config| config.lines().filter_map(hooks_path).next_back()).collect();
        let in_each = |path: &Vec<u8>| {
            self.folders.iter().map(|top| top.resolve(OsStr::from_bytes(path), Last::Follow)).collect::<Vec<_>>()
        };
        // husky's generated hooks run those in the folder above.
        let with_husky = |hooks: Canonical| hooks.parent().filter(|_| hooks.name() == "_").unwrap_or(hooks);
        paths
            .iter()
            .flat_map(in_each)
            .map(with_husky)
            .filter(|hooks| self.contains(hooks) && !self.folders.contains(hooks))
            .collect()
    }
}

fn is_system(folder: &Canonical) -> bool {
    let path = folder.as_path();
    let is_below_shared = SHARED_FOLDERS.iter().any(|shared| path.starts_with(shared));
    SHARED_FOLDERS.iter().any(|shared| path == OsStr::new(shared))
        || !is_below_shared && SYSTEM_TREES.iter().any(|tree| path.starts_with(tree))
}

/// Where a `.git` file points.
fn pointed_to(top: &Canonical) -> Option<Canonical> {
    let file = Some(top.entry(".git")).filter(|file| file.as_path().is_file())?;
    Some(top.resolve(OsStr::from_bytes(fs::read(file).ok()?.strip_prefix(b"gitdir:")?.trim_ascii()), Last::Follow))
}

/// The `.git` file that a linked worktree's metadata names.
fn pointed_back_to(metadata: &Canonical) -> Option<Canonical> {
    Some(metadata.resolve(OsStr::from_bytes(fs::read(metadata.entry("gitdir")).ok()?.trim_ascii()), Last::Keep))
}

fn git_folder(top: &Canonical) -> Option<Canonical> {
    let own = top.entry(".git");
    if own.is_folder() {
        return Some(own);
    }
    // A linked worktree counts only if the repository points back at it.
    let metadata = pointed_to(top)?;
    let back = pointed_back_to(&metadata)?;
    let common = metadata.parent().filter(|worktrees| worktrees.name() == "worktrees" && back == own)?.parent()?;
    (common.entry("HEAD").exists() && common.entry("objects").is_folder()).then_some(common)
}
