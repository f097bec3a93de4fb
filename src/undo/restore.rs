//! Puts a record's files back.

use super::{Item, Record, copy};
use crate::path::{Canonical, Last};
use crate::text::{escaped, quoted};
use anyhow::{Context, Result, ensure};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Outcome {
    pub restored: Vec<Canonical>,
    /// Something else is there now, and was left alone.
    pub left: Vec<Canonical>,
    pub failures: Vec<anyhow::Error>,
}

fn has_same_content(one: &Path, other: &Path) -> bool {
    let bytes = |path: &Path| File::open(path).map(|file| BufReader::new(file).bytes().map_while(Result::ok));
    let size = |path: &Path| path.symlink_metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
    size(one) == size(other) && bytes(one).and_then(|one| Ok(one.eq(bytes(other)?))).unwrap_or(false)
}

impl Record {
    fn content(&self, number: usize) -> PathBuf {
        self.folder().join(number.to_string())
    }

    fn is_in_place(&self, item: &Item, path: &Canonical) -> bool {
        match item {
            Item::File { number, .. } => has_same_content(path.as_path(), &self.content(*number)),
            Item::Link { target, .. } => fs::read_link(path).is_ok_and(|found| found == target.to_os_string()),
            _ => path.is_folder(),
        }
    }

    /// `may_replace` is asked about each path where something different now lies.
    pub fn restore(&self, items: &[Item], may_replace: &mut dyn FnMut(&Canonical) -> bool) -> Outcome {
        let mut outcome = Outcome::default();
        let (mut seen, mut names_of_inodes, mut made_folders) = (HashSet::new(), HashMap::new(), Vec::new());
        // Where a run took one path twice, the first is what was there before it.
        for (item, path) in
            items.iter().filter_map(|item| Some((item, item.path()?))).filter(|(_, path)| seen.insert(path.clone()))
        {
            let is_taken = path.exists();
            if is_taken && self.is_in_place(item, &path) {
                continue;
            }
            if is_taken && (path.is_folder() || matches!(item, Item::Folder { .. }) || !may_replace(&path)) {
                outcome.left.push(path);
                continue;
            }
            match self
                .put_back(item, &path, &mut names_of_inodes)
                .with_context(|| format!("cannot restore {}", quoted(&path)))
            {
                Err(error) => outcome.failures.push(error),
                Ok(()) if matches!(item, Item::Folder { .. }) => made_folders.push(item),
                Ok(()) => outcome.restored.push(path),
            }
        }
        // Last, since a folder may be one that cannot be written.
        for folder in made_folders.iter().rev() {
            if let Item::Folder { path, mode, owner } = folder {
                outcome.failures.extend(set_attributes(path.to_canonical().as_path(), *mode, *owner).err());
            }
        }
        outcome
    }

    fn put_back(
        &self,
        item: &Item,
        path: &Canonical,
        names_of_inodes: &mut HashMap<([u64; 2], jiff::Timestamp), Canonical>,
    ) -> Result<()> {
        // Undo runs outside the fence, so a link that was put on the way since must not lead it elsewhere.
        let leads_to = Canonical::root().resolve(path, Last::Keep);
        ensure!(leads_to == *path, "a link now leads to {}", escaped(&leads_to));
        let parent = path.parent().context("it is the root")?;
        if !parent.is_folder() {
            fs::create_dir_all(&parent)?;
        }
        if let Item::Folder { .. } = item {
            return Ok(fs::create_dir(path)?);
        }
        let fresh = tempfile::Builder::new().make_in(&parent, |fresh| match item {
            Item::Link { target, .. } => symlink(target.to_os_string(), fresh),
            Item::File { number, inode, modified, .. } => match names_of_inodes.get(&(*inode, *modified)) {
                Some(other_name) => fs::hard_link(other_name, fresh),
                None => {
                    let content = self.content(*number);
                    // The file may be one that its owner cannot read.
                    let made_readable = |error: io::Error| match error.kind() {
                        io::ErrorKind::PermissionDenied => fs::set_permissions(&content, Permissions::from_mode(0o400))
                            .and_then(|()| copy(&content, fresh)),
                        _ => Err(error),
                    };
                    copy(&content, fresh).or_else(made_readable)?.set_modified((*modified).into())
                }
            },
            _ => Ok(()),
        })?;
        if let Item::File { mode, owner, inode, modified, .. } = item {
            set_attributes(fresh.path(), *mode, *owner)?;
            names_of_inodes.entry((*inode, *modified)).or_insert_with(|| path.clone());
        }
        Ok(fresh.persist(path)?)
    }
}

fn set_attributes(path: &Path, mode: u32, [user, group]: [u32; 2]) -> Result<()> {
    // Only root can give a file away.
    _ = lchown(path, Some(user), Some(group));
    Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
}
