//! Reads the log from its oldest entry on, and keeps up with it as it grows and is rotated.

use super::{Entry, files};
use crate::context::Places;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

pub struct Reader {
    current: PathBuf,
    open: Option<File>,
    /// A line that is still being written.
    unfinished: Vec<u8>,
}

impl Reader {
    pub fn new(places: &Places) -> Self {
        let [older, current] = files(places);
        Self { current, open: File::open(older).ok(), unfinished: Vec::new() }
    }

    /// Lines that cannot be read are passed over.
    pub fn read_new(&mut self) -> Vec<Entry> {
        let inode = |file: &File| file.metadata().ok().map(|metadata| metadata.ino());
        let successor =
            File::open(&self.current).ok().filter(|current| inode(current) != self.open.as_ref().and_then(inode));
        for mut file in self.open.iter().chain(&successor) {
            _ = file.read_to_end(&mut self.unfinished);
        }
        self.open = successor.or(self.open.take());
        let whole = self.unfinished.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let text: Vec<_> = self.unfinished.drain(..whole).collect();
        text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }
}
