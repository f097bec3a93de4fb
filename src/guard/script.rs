//! Finds the script that bash will run, and reads it without taking anything from bash.

use crate::context::paths_on_path;
use crate::path::{Canonical, Last, PathValue};
use crate::preflight::LONGEST_TEXT;
use std::ffi::OsString;
use std::fs::File;
use std::io::Seek;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// bash looks here, then on PATH.
pub(super) fn find_script(name: &OsString, folder: Option<&Canonical>) -> Option<PathValue> {
    let base = folder.cloned().unwrap_or_else(Canonical::root);
    let on_path = paths_on_path(name).filter(|_| !name.as_bytes().contains(&b'/'));
    let mut candidates = [name.into()].into_iter().chain(on_path);
    candidates.find(|path: &std::path::PathBuf| path.exists()).map(|path| PathValue::new(path, &base, Last::Follow))
}

pub(super) fn open_regular(path: &Canonical) -> Option<File> {
    Path::is_file(path.as_path()).then(|| File::open(path).ok())?
}

/// The rest of a regular file, with its offset left alone. A pipe cannot be read without taking from bash.
pub(super) fn read_ahead(mut file: File) -> Option<Vec<u8>> {
    let size = file.metadata().ok().filter(|metadata| metadata.is_file())?.len();
    let start = file.stream_position().ok()?;
    let mut text = vec![0; usize::try_from(size.checked_sub(start)?).ok().filter(|&length| length <= LONGEST_TEXT)?];
    file.read_exact_at(&mut text, start).ok().map(|()| text)
}
