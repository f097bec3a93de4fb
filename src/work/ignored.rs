//! Tells build output and caches from other things that git ignores, such as notes, settings and data.

use super::status::{Standing, Status, is_secret, walk_tree};
use crate::path::Canonical;
use crate::text::matches_wildcard;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use walkdir::DirEntry;

const CACHE_FOLDERS: &str = "node_modules __pycache__ .pytest_cache .mypy_cache .tox .gradle .next";
const OUTPUT_FOLDERS: &str = "build build-* *-build* _build .build dist out target bin obj coverage htmlcov _site \
    *.egg-info vendor tmp .tmp temp log logs cache .*cache .turbo .nuxt .output .svelte-kit";
const BUILD_ENDINGS: &str = "o a so d lo la obj pyc class jar out log tmp map gcda tsbuildinfo";

/// Larger ignored folders are taken for output, whatever their name. Looking further would slow their removal.
const MOST_ENTRIES: usize = 1000;
/// The most that is kept of what may well be of no value.
pub const MOST_BYTES: u64 = 64 << 20;

fn is_among(name: &OsStr, patterns: &str) -> bool {
    patterns.split(' ').any(|pattern| matches_wildcard(pattern.as_bytes(), name.as_bytes()))
}

fn has_build_ending(path: &Canonical) -> bool {
    path.as_path().extension().is_some_and(|ending| is_among(ending, BUILD_ENDINGS))
}

pub fn is_cache_folder(folder: &Canonical) -> bool {
    is_among(folder.name(), CACHE_FOLDERS)
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| folder.entry(mark).exists())
}

/// Whether the path, or a folder on the way to it from `top`, is named as output or a cache.
pub fn is_named_as_output(path: &Canonical, top: &Canonical) -> bool {
    let mut names = path.as_path().strip_prefix(top).into_iter().flatten();
    names.any(|name| is_among(name, OUTPUT_FOLDERS) || is_among(name, CACHE_FOLDERS))
}

impl Status {
    pub fn is_build_output(&self, path: &Canonical, is_folder: bool) -> bool {
        self.of(path) == Some(Standing::Ignored)
            && (is_folder || !self.0.contains_key(path) || has_build_ending(path))
            && !is_secret(path)
    }

    /// Marks the ignored folders among or around the doomed paths that do not look like output, and fit in `room`.
    pub fn find_ignored_work(&mut self, doomed: &[Canonical], top: &Canonical, room: u64) {
        let roots: HashSet<_> = doomed.iter().collect();
        let may_be_work = |path: &Canonical| !is_named_as_output(path, top) && !has_build_ending(path);
        let is_doomed = |path: &Canonical| path.ancestors().any(|above| roots.contains(&above));
        let folders = self.paths(|path, standing| {
            standing == Standing::Ignored
                && may_be_work(path)
                && is_doomed(path)
                && path.is_folder()
                && !is_cache_folder(path)
        });
        let is_part = |path: &&Canonical| !self.0.contains_key(*path) && self.of(path) == Some(Standing::Ignored);
        let parts: Vec<_> = doomed.iter().filter(is_part).filter(|path| may_be_work(path)).cloned().collect();

        let (mut entries_left, mut bytes_left) = (MOST_ENTRIES, room.min(MOST_BYTES));
        for group in folders.chunks(1).chain([&parts[..]]) {
            let found: Vec<_> = group.iter().flat_map(entries_outside_caches).take(entries_left + 1).collect();
            let bytes = || found.iter().flat_map(DirEntry::metadata).map(|file| file.len()).sum();
            if let Some(entries) = entries_left.checked_sub(found.len())
                && let Some(bytes) = bytes_left.checked_sub(bytes())
            {
                (entries_left, bytes_left) = (entries, bytes);
                self.0.extend(group.iter().map(|path| (path.clone(), Standing::IgnoredWork)));
            }
        }
    }
}

fn entries_outside_caches(root: &Canonical) -> impl Iterator<Item = DirEntry> {
    let is_cache =
        |entry: &DirEntry| entry.file_type().is_dir() && is_cache_folder(&Canonical::from_kernel(entry.path()));
    walk_tree(root).filter_entry(move |entry| !is_cache(entry)).flatten()
}
