//! Keeps long config files in the state folder as they are once checked. Parsing a thousand rules takes 3 ms.

use super::config::{Config, parse, read_text};
use crate::context::{Places, replace_file};
use anyhow::Result;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::Path;

/// Raised with each change to [`Config`] or to what it checks.
const LAYOUT: u32 = 2;
const SHORTEST_CACHED: usize = 4096;
/// About what rules take once they are loaded.
const HEAP_PER_BYTE: usize = 12;

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// `None` if there is no such file. A copy that is stale, damaged or out of reach only costs time.
pub fn load(file: &Path, places: &Places) -> Result<Option<Config>> {
    let Some(text) = read_text(file)? else { return Ok(None) };
    if text.len() < SHORTEST_CACHED {
        return parse(file, &text).map(Some);
    }
    crate::sys::map_heap(text.len() * HEAP_PER_BYTE);
    let name = format!("cache/{:016x}", digest(file));
    let stamp = digest((LAYOUT, env!("CARGO_PKG_VERSION"), &text)).to_le_bytes();
    let copy = std::fs::read(places.state.as_path().join(&name)).unwrap_or_default();
    if let Some(config) = copy.strip_prefix(&stamp).and_then(|rest| postcard::from_bytes(rest).ok()) {
        return Ok(Some(config));
    }
    let config = parse(file, &text)?;
    let save = || replace_file(places.in_state(name)?, postcard::to_extend(&config, stamp.to_vec())?);
    _ = save();
    Ok(Some(config))
}
