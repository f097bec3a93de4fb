//! Writes the user's files so that neither a crash nor a second writer spoils them.

use crate::path::Canonical;
use crate::text::escaped;
use anyhow::{Context, Result};
use nix::fcntl::{Flock, FlockArg};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

/// Keeps other writers of the folder's files waiting until it is dropped.
pub fn lock_folder(folder: &Canonical) -> Result<Flock<File>> {
    Ok(Flock::lock(File::open(folder)?, FlockArg::LockExclusive).map_err(|(_, error)| error)?)
}

pub fn make_private_folder(folder: &Path) -> std::io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700).recursive(true).create(folder)
}

/// Replaces a file in one step. A link to it stays a link, and its mode and owner are kept.
pub fn replace_file(file: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
    let file = Canonical::new(file);
    let write = || -> Result<()> {
        let folder = file.parent().context("it is the root")?;
        fs::create_dir_all(&folder)?;
        let mut fresh = tempfile::NamedTempFile::new_in(folder)?;
        fresh.write_all(content.as_ref())?;
        if let Ok(old) = fs::metadata(&file) {
            _ = fchown(&fresh, Some(old.uid()), Some(old.gid()));
            fresh.as_file().set_permissions(old.permissions())?;
        }
        fresh.as_file().sync_all()?;
        Ok(fresh.persist(&file).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", escaped(&file)))
}
