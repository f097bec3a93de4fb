//! The hook's list, in the form in which it fits into one variable.

use crate::sieve;
use crate::wire::entry;
use bstr::ByteSlice;
use foldhash::HashSet;

/// The hook compares a path with each entry, so further paths go into a sieve where they can.
const MOST_SPELT_OUT: usize = 48;
const EVERYTHING: [(u8, &[u8]); 3] =
    [(entry::READ_PATH, b""), (entry::WRITE_PATH, b""), (entry::TRUNCATING_COMMAND, b"")];

#[derive(Clone, Default)]
pub struct Entries(Vec<(u8, Vec<u8>)>);

fn written<'a>(entries: impl IntoIterator<Item = (u8, &'a [u8])>) -> Vec<u8> {
    entries.into_iter().flat_map(|(kind, text)| [&entry::heading(kind, text.len())[..], text].concat()).collect()
}

impl Entries {
    pub fn push(&mut self, kind: u8, text: &[u8]) {
        if self.0.len() > MOST_SPELT_OUT || !self.0.iter().any(|own| own.0 == kind && own.1 == text) {
            self.0.push((kind, text.into()));
        }
    }

    /// Adds what an enclosing guard watches. What is free under one of the two need not be free under the other.
    pub fn add_enclosing(&mut self, encoded: &[u8]) {
        const FREEING: [u8; 4] = [entry::FREE_FOLDER, entry::SHELLS_ONLY, entry::INERT, entry::CONFINED];
        self.0.iter_mut().filter(|own| own.0 == entry::WORKSPACE).for_each(|own| own.0 = entry::INNER_WORKSPACE);
        self.0.retain(|own| !FREEING.contains(&own.0));
        // Another release may write them in another way.
        let is_understood = written(entry::all(encoded)) == encoded && !encoded.is_empty();
        let enclosing = if is_understood { entry::all(encoded).collect() } else { EVERYTHING.to_vec() };
        for (kind, text) in
            enclosing.into_iter().filter(|(kind, _)| !FREEING.contains(kind) && *kind != entry::SETTINGS)
        {
            self.push(kind, text);
        }
    }

    /// Where they do not fit, everything is reported.
    pub fn encode(&self, room: usize) -> Vec<u8> {
        let spelt_out = Some(self.0.len()).filter(|&count| count <= MOST_SPELT_OUT);
        let mut attempts =
            spelt_out.into_iter().chain([MOST_SPELT_OUT / 2, 0]).filter_map(|count| self.sifted_after(count));
        attempts.find(|whole| whole.len() <= room).unwrap_or_else(|| written(EVERYTHING))
    }

    /// `None` if that would make two sieves.
    fn sifted_after(&self, count: usize) -> Option<Vec<u8>> {
        let (mut entries, mut keys) = (Vec::new(), HashSet::default());
        for (index, (kind, text)) in self.0.iter().enumerate() {
            match key_of(text).filter(|_| index >= count && [entry::READ_PATH, entry::WRITE_PATH].contains(kind)) {
                Some(key) => {
                    keys.extend((!keys.contains(&(entry::READ_PATH, key))).then_some((*kind, key)));
                    let mut folders = folders_above(text).filter(|_| *kind == entry::WRITE_PATH);
                    // Once one is known, so are those above it.
                    _ = folders.all(|folder| keys.insert((*kind, folder)));
                }
                None => entries.push((*kind, &text[..])),
            }
        }
        let sieve = (!keys.is_empty()).then(|| self.sieve_of(&keys));
        entries.extend(sieve.iter().map(|letters| (entry::SIEVE, &letters[..])));
        (entries.iter().filter(|(kind, _)| *kind == entry::SIEVE).count() < 2).then(|| written(entries))
    }

    /// Salted, if possible, so that it does not catch the workspace itself by chance.
    fn sieve_of(&self, keys: &HashSet<sieve::Key>) -> [u8; sieve::LETTERS] {
        let mut letters = [sieve::EMPTY; sieve::LETTERS];
        for salt in b'0'..=b'3' {
            letters.fill(sieve::EMPTY);
            letters[0] = salt;
            keys.iter().for_each(|&key| sieve::insert(&mut letters, key));
            let is_caught =
                |path| [entry::READ_PATH, entry::WRITE_PATH].iter().any(|&kind| sieve::catches(&letters, kind, path));
            if !self.0.iter().any(|(kind, path)| *kind == entry::WORKSPACE && is_caught(path)) {
                break;
            }
        }
        letters
    }
}

/// A name, or the ending of one, that every path which an entry watches has.
fn key_of(text: &[u8]) -> Option<&[u8]> {
    let text = text.strip_suffix(b"/")?;
    let whole_name = text.rfind_byte(b'/').map(|slash| &text[slash + 1..]);
    whole_name.or_else(|| sieve::endings(text).next()).filter(|key| !key.is_empty())
}

/// Moving one of these would take the watched path along. The nearest comes first.
fn folders_above(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    (1..text.len()).rev().filter(|&end| text[0] == b'/' && text[end - 1] == b'/').map(|end| &text[..end])
}
