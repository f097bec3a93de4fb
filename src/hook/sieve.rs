//! A Bloom filter written in letters, for a watch list too long to spell out. The guard and the hook both compile this.
//!
//! It holds the endings of names, and whole paths. It may claim to hold more, which only costs a question.
#![allow(dead_code, reason = "each side uses its own half")]

/// The first letter is a salt, and each of the others holds six bits.
pub const LETTERS: usize = 1200;
pub const EMPTY: u8 = b'0';

/// A kind of `wire::entry`, and a text.
pub type Key<'a> = (u8, &'a [u8]);

/// Each bit of a key, as its letter's index and a mask.
fn bits(salt: u8, (kind, text): Key) -> impl Iterator<Item = (usize, u8)> {
    let stir = |hash: u64| (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut hash = text
        .iter()
        .fold(u64::from_le_bytes([0, salt, kind, 0, 0, 0, 0, 0]), |hash, &byte| stir(hash ^ u64::from(byte)));
    (0..8).map(move |_| {
        hash = stir(hash);
        let bit = (hash >> 32) as usize % ((LETTERS - 1) * 6);
        (1 + bit / 6, 1 << (bit % 6))
    })
}

pub fn insert(sieve: &mut [u8; LETTERS], key: Key) {
    bits(sieve[0], key).for_each(|(index, mask)| sieve[index] = EMPTY + ((sieve[index] - EMPTY) | mask));
}

pub fn holds(sieve: &[u8; LETTERS], key: Key) -> bool {
    bits(sieve[0], key).all(|(index, mask)| sieve[index].wrapping_sub(EMPTY) & mask != 0)
}

/// The ends of a name from each of its marks on: `.tar.gz`, then `.gz`.
pub fn endings(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..name.len()).filter(|&at| !name[at].is_ascii_alphanumeric()).map(|at| &name[at..])
}

/// Whether it holds a name on the path, or an ending of one.
pub fn catches(sieve: &[u8; LETTERS], kind: u8, path: &[u8]) -> bool {
    let mut names = path.split(|&byte| byte == b'/').filter(|name| !name.is_empty());
    names.any(|name| [name].into_iter().chain(endings(name)).any(|ending| holds(sieve, (kind, ending))))
}
