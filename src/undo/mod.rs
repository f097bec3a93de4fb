//! The undo store: what commands took, kept under the state folder.
//!
//! A record is a folder named `NANOSECONDS+BYTES`. It holds `manifest.jsonl`, which is a [`Heading`] and then
//! [`Item`]s, and the files under numbers. A file is in the store and in the manifest before its command may go on.

mod restore;

use crate::context::{Places, make_private_folder};
use crate::path::Canonical;
use crate::policy::Policy;
use crate::policy::grants::Stored;
use crate::text::escaped;
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use nix::fcntl::OFlag;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub use restore::Outcome;

const VERSION: u32 = 1;
const MANIFEST: &str = "manifest.jsonl";
const MOST_RECORDS: usize = 2000;

#[derive(Debug, Deserialize, Serialize)]
pub struct Heading {
    pub version: u32,
    pub time: Timestamp,
    pub command: String,
    pub workspace: Option<Stored>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Item {
    File {
        path: Stored,
        number: usize,
        mode: u32,
        owner: [u32; 2],
        modified: Timestamp,
        inode: [u64; 2],
    },
    Link {
        path: Stored,
        target: Stored,
    },
    Folder {
        path: Stored,
        mode: u32,
        owner: [u32; 2],
    },
    /// A command that brings commits back.
    Note {
        text: String,
    },
}

pub struct Record {
    pub id: u128,
    pub bytes: u64,
    store: PathBuf,
    items: usize,
}

fn store(places: &Places) -> PathBuf {
    places.state.as_path().join("undo")
}

/// Newest first.
pub fn records(places: &Places) -> Vec<Record> {
    let record = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (id, bytes) = name.split_once('+')?;
        Some(Record { id: id.parse().ok()?, bytes: bytes.parse().ok()?, store: store(places), items: 0 })
    };
    let mut records: Vec<_> = fs::read_dir(store(places)).into_iter().flatten().flatten().filter_map(record).collect();
    records.sort_by_key(|record| std::cmp::Reverse(record.id));
    records
}

impl Item {
    pub fn path(&self) -> Option<Canonical> {
        match self {
            Self::File { path, .. } | Self::Link { path, .. } | Self::Folder { path, .. } => Some(path.to_canonical()),
            Self::Note { .. } => None,
        }
    }
}

impl Record {
    pub fn begin(policy: &Policy, command: &str) -> Result<Self> {
        let time = Timestamp::now();
        let record = Self { id: time.as_nanosecond() as u128, bytes: 0, store: store(policy.places()), items: 0 };
        make_private_folder(&record.folder())?;
        let command = crate::text::shortened(&crate::audit::mask_secrets(command), 500);
        record.append(&[Heading {
            version: VERSION,
            time,
            command,
            workspace: policy.workspace().main_folder().map(Stored::new),
        }])?;
        Ok(record)
    }

    fn folder(&self) -> PathBuf {
        self.store.join(format!("{}+{}", self.id, self.bytes))
    }

    pub fn exists(&self) -> bool {
        self.folder().exists()
    }

    fn append(&self, lines: &[impl Serialize]) -> Result<()> {
        let text = lines.iter().map(|line| Ok(serde_json::to_string(line)? + "\n")).collect::<Result<String>>()?;
        Ok(File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(self.folder().join(MANIFEST))?
            .write_all(text.as_bytes())?)
    }

    /// Keeps all that can be kept, and reports the first path that could not.
    pub fn add(&mut self, paths: &[Canonical], notes: &[String], needs_copies: bool) -> Result<()> {
        let (folder, mut failure) = (self.folder(), None);
        let mut items: Vec<_> = notes.iter().map(|text| Item::Note { text: text.clone() }).collect();
        let mut bytes = self.bytes;
        for path in paths {
            self.items += 1;
            match keep(path, &folder, self.items, needs_copies, &mut bytes).with_context(|| escaped(path)) {
                Ok(item) => items.push(item),
                Err(error) => failure = failure.or(path.exists().then_some(error)),
            }
        }
        self.append(&items)?;
        self.bytes = bytes;
        fs::rename(folder, self.folder())?;
        failure.map_or(Ok(()), Err)
    }

    pub fn read(&self) -> Result<(Heading, Vec<Item>)> {
        let text = fs::read_to_string(self.folder().join(MANIFEST))?;
        let mut lines = text.lines();
        let heading: Heading = serde_json::from_str(lines.next().unwrap_or_default())?;
        ensure!(heading.version <= VERSION, "format {} is from a newer guarded-bash", heading.version);
        // A last line may be cut short. Its command never ran.
        Ok((heading, lines.filter_map(|line| serde_json::from_str(line).ok()).collect()))
    }

    pub fn remove(&self) -> Result<()> {
        _ = fs::remove_file(self.folder().join(MANIFEST));
        Ok(fs::remove_dir_all(self.folder())?)
    }

    /// Removes other records, oldest first, until the store is within its bounds.
    pub fn make_room(&self, policy: &Policy) {
        let oldest = self.id.saturating_sub(policy.settings.undo_age.as_nanos());
        let mut total = self.bytes;
        for (index, record) in records(policy.places()).iter().filter(|record| record.id != self.id).enumerate() {
            total += record.bytes;
            if total > policy.settings.undo_bytes || record.id < oldest || index >= MOST_RECORDS {
                _ = record.remove();
            }
        }
    }
}

/// The kernel shares the blocks where the file system can.
fn copy(source: &Path, fresh: &Path) -> std::io::Result<File> {
    let (mut source, mut copy) =
        (File::open(source)?, File::options().write(true).create_new(true).mode(0o600).open(fresh)?);
    std::io::copy(&mut source, &mut copy).inspect_err(|_| _ = fs::remove_file(fresh))?;
    Ok(copy)
}

fn keep(path: &Canonical, folder: &Path, number: usize, needs_copy: bool, bytes: &mut u64) -> Result<Item> {
    let held = File::from(crate::fence::open_without_links(path, OFlag::O_PATH | OFlag::O_NOFOLLOW, 0)?);
    let (file, stored) = (held.metadata()?, Stored::new(path));
    let (mode, owner) = (file.mode() & 0o7777, [file.uid(), file.gid()]);
    if file.is_dir() {
        return Ok(Item::Folder { path: stored, mode, owner });
    } else if file.is_symlink() {
        return Ok(Item::Link { path: stored, target: Stored::new(fs::read_link(path)?) });
    }
    ensure!(file.is_file(), "it is not a regular file");
    let (source, copy) =
        (PathBuf::from(format!("/proc/self/fd/{}", held.as_raw_fd())), folder.join(number.to_string()));
    let link = || {
        nix::unistd::linkat(
            nix::fcntl::AT_FDCWD,
            &source,
            nix::fcntl::AT_FDCWD,
            &copy,
            nix::fcntl::AtFlags::AT_SYMLINK_FOLLOW,
        )
    };
    // Through a second name, a linked file could still be changed.
    if needs_copy || file.nlink() > 1 || link().is_err() {
        self::copy(&source, &copy)?;
    }
    *bytes += file.len();
    Ok(Item::File {
        path: stored,
        number,
        mode,
        owner,
        modified: file.modified()?.try_into()?,
        inode: [file.dev(), file.ino()],
    })
}
