//! Tells whether a shell lists a folder because a star matched it, as in `*/*.py`, or because it was named.

use crate::wire::state;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The hash of the folder in which the last glob began, or zero.
static START: AtomicU32 = AtomicU32::new(0);

fn hash(folder: &[u8]) -> u32 {
    let letters = folder.iter().filter(|byte| !b"./".contains(byte));
    letters.fold(0, |hash: u32, &byte| hash.wrapping_mul(31).wrapping_add(byte.into())) << 1 | 1
}

pub fn state_for(folder: &[u8]) -> u32 {
    let is_start = |end: usize| (end == 0 || folder[end - 1] == b'/') && hash(&folder[..end]) == START.load(Relaxed);
    if (0..folder.len()).any(is_start) { state::MATCHED_BY_GLOB } else { 0 }
}

pub fn note_listing(folder: &[u8]) {
    if state_for(folder) == 0 {
        START.store(hash(folder), Relaxed);
    }
}

/// A store would have the page copied after each fork.
pub fn forget() {
    if START.load(Relaxed) != 0 {
        START.store(0, Relaxed);
    }
}
