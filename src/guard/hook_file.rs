//! Puts the embedded hook where the loader can find it.

use crate::context::{Places, SYSTEM_CACHE_FOLDER, make_private_folder, path_variable};
use crate::path::Canonical;
use crate::sys;
use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use std::fs::{self, File, Metadata, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::SystemTime;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/hook.so"));
const PREFIX: &str = "guarded-bash-hook-";
const NAME: &str = concat!("guarded-bash-hook-", env!("HOOK_DIGEST"), ".so");

/// The file's time. Any write changes it, and it is quicker to compare than the content.
const SEAL: SystemTime = SystemTime::UNIX_EPOCH;

pub struct HookFile {
    pub path: Canonical,
    /// It lies in a temp folder for this run only, because the state folder cannot hold it.
    pub is_temporary: bool,
    stamp: [i64; 3],
}

fn stamp(file: &Metadata) -> [i64; 3] {
    [file.ino() as i64, file.mtime(), file.mode().into()]
}

impl HookFile {
    pub fn install(places: &Places) -> Result<Self> {
        let system = nix::unistd::geteuid().is_root().then(|| Canonical::new(SYSTEM_CACHE_FOLDER));
        if !places.state.exists() && places.home.is_folder() {
            _ = make_private_folder(places.state.as_path());
        }
        let lasting = |folder: Canonical| {
            let path = folder.entry(NAME);
            Self::check(&path, false).or_else(|_| Self::write(&folder, Some(&path))).ok()
        };
        let temp_folders =
            || ["/dev/shm".into(), "/tmp".into(), "/var/tmp".into()].into_iter().chain(path_variable("TMPDIR"));
        let temporary = || temp_folders().find_map(|folder| Self::write(&Canonical::new(folder), None).ok());
        let installed = system.into_iter().chain([places.state.clone()]).find_map(lasting).or_else(temporary);
        installed.context("the hook cannot be loaded: neither the state folder nor a temp folder can hold a library")
    }

    fn check(path: &Canonical, is_temporary: bool) -> Result<Self> {
        ensure!(path.as_bytes().find_byteset(" :|$").is_none(), "LD_PRELOAD cannot name it");
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let is_as_written = metadata.len() == LIBRARY.len() as u64 && metadata.modified()? == SEAL;
        ensure!(is_as_written && sys::can_be_loaded(&file), "it cannot be loaded");
        Ok(Self { path: path.clone(), is_temporary, stamp: stamp(&metadata) })
    }

    fn write(folder: &Canonical, lasting: Option<&Canonical>) -> Result<Self> {
        if folder.as_bytes() == SYSTEM_CACHE_FOLDER.as_bytes() && fs::create_dir(folder).is_ok() {
            fs::set_permissions(folder, Permissions::from_mode(0o755))?;
        }
        let mut file = tempfile::Builder::new().prefix(PREFIX).suffix(".so").tempfile_in(folder)?;
        file.write_all(LIBRARY)?;
        file.as_file().set_modified(SEAL)?;
        file.as_file().sync_all()?;
        file.as_file().set_permissions(Permissions::from_mode(0o444))?;
        let written = Self::check(&Canonical::from_kernel(file.path()), lasting.is_none())?;
        let Some(path) = lasting else { return Ok(file.keep().map(|_| written)?) };
        // Another guard may have just put one there, and its fence is tied to that very file.
        if let Err(taken) = file.persist_noclobber(path)
            && Self::check(path, false).is_err()
        {
            taken.file.persist(path)?;
        }
        Self::check(path, false)
    }

    pub(super) fn is_one(path: &[u8]) -> bool {
        path.contains_str(PREFIX)
    }

    /// The loader only warns about a library that it cannot load, so the guard looks before each exec.
    pub(super) fn is_intact(&self) -> bool {
        self.path.as_path().metadata().is_ok_and(|file| stamp(&file) == self.stamp)
    }

    pub fn discard(&self) {
        if self.is_temporary {
            _ = fs::remove_file(&self.path);
        }
    }
}

impl Drop for HookFile {
    fn drop(&mut self) {
        self.discard();
    }
}
