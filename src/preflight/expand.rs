//! Brace and pathname expansion. `None` leaves the word to run time.

use super::state::State;
use crate::effects::Word;
use globset::GlobBuilder;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// Past this the gate, which has bash's own expansion, is the faster judge.
const MOST_WORDS: usize = 256;
const MOST_ENTRIES_READ: usize = 4096;

#[derive(Clone, Copy)]
pub struct Letter {
    pub byte: u8,
    pub is_quoted: bool,
}

impl Letter {
    pub fn is(&self, special: u8) -> bool {
        self.byte == special && !self.is_quoted
    }
}

pub fn plain(letters: &[Letter]) -> OsString {
    OsString::from_vec(letters.iter().map(|letter| letter.byte).collect())
}

pub fn braces(letters: Vec<Letter>) -> Option<Vec<Vec<Letter>>> {
    if letters.iter().filter(|letter| letter.is(b'{')).count() > 16 {
        return None;
    }
    let (mut done, mut pending) = (Vec::new(), vec![letters]);
    while let Some(word) = pending.pop() {
        match (0..word.len())
            .filter(|&open| word[open].is(b'{'))
            .find_map(|open| arms(&word, open).map(|found| (open, found)))
        {
            Some((open, (arms, close))) => {
                pending.extend(arms.iter().rev().map(|arm| [&word[..open], arm, &word[close + 1..]].concat()));
            }
            // A sequence such as `{a..f}` that was not worked out.
            None if word.iter().any(|letter| letter.is(b'{'))
                && word.windows(2).any(|two| two[0].is(b'.') && two[1].is(b'.')) =>
            {
                return None;
            }
            None => done.push(word),
        }
        if done.len() + pending.len() > MOST_WORDS {
            return None;
        }
    }
    Some(done)
}

/// The alternatives of the braces that open here, and where they close.
fn arms(word: &[Letter], open: usize) -> Option<(Vec<Vec<Letter>>, usize)> {
    let (mut arms, mut depth) = (vec![Vec::new()], 0);
    for (index, letter) in word.iter().enumerate().skip(open + 1) {
        if depth == 0 && letter.is(b'}') {
            return if arms.len() > 1 { Some(arms) } else { numbers(&arms[0]) }.map(|arms| (arms, index));
        } else if depth == 0 && letter.is(b',') {
            arms.push(Vec::new());
        } else {
            depth += i32::from(letter.is(b'{')) - i32::from(letter.is(b'}'));
            arms.last_mut()?.push(*letter);
        }
    }
    None
}

fn numbers(sequence: &[Letter]) -> Option<Vec<Vec<Letter>>> {
    let text = plain(sequence).into_string().ok()?;
    let (first, last) = text.split_once("..")?;
    let unpadded = |text: &str| text.parse::<usize>().ok().filter(|number| number.to_string() == text);
    let range = unpadded(first)?..=unpadded(last)?;
    let letters = |number: usize| number.to_string().bytes().map(|byte| Letter { byte, is_quoted: true }).collect();
    (!range.is_empty()).then(|| range.take(MOST_WORDS + 1).map(letters).collect())
}

fn is_pattern(letters: &[Letter]) -> bool {
    let has_class = letters.iter().skip_while(|letter| !letter.is(b'[')).skip(2).any(|letter| letter.is(b']'));
    has_class || letters.iter().any(|letter| letter.is(b'*') || letter.is(b'?'))
}

pub fn glob(letters: &[Letter], state: &State) -> Option<Vec<Word>> {
    let pattern = plain(letters);
    if !is_pattern(letters) {
        return Some(vec![Word::Known(pattern)]);
    }
    if !state.changes.is_empty() || !state.expands_plainly {
        return None;
    }
    let is_absolute = letters[0].byte == b'/';
    let base = if is_absolute { Path::new("/") } else { state.folder.as_ref()?.real.as_path() };
    let mut found = vec![PathBuf::from(if is_absolute { "/" } else { "" })];
    let (mut budget, mut has_matched) = (MOST_ENTRIES_READ, false);
    for part in letters.split(|letter| letter.byte == b'/').skip(usize::from(is_absolute)) {
        if !is_pattern(part) {
            found.iter_mut().for_each(|path| path.push(plain(part)));
            continue;
        }
        let matches = matcher(part)?;
        let mut next = Vec::new();
        for folder in found {
            // Only the gate can tell whether a link that a wildcard matched may be looked into.
            if has_matched && base.join(&folder).is_symlink() {
                return None;
            }
            for entry in fs::read_dir(base.join(&folder)).into_iter().flatten().flatten() {
                budget = budget.checked_sub(1)?;
                let name = entry.file_name();
                if (part[0].byte == b'.' || !name.as_bytes().starts_with(b".")) && matches(&name) {
                    next.push(folder.join(name));
                }
            }
        }
        has_matched = true;
        found = Some(next).filter(|next| next.len() <= MOST_WORDS)?;
    }
    found.retain(|path| base.join(path).symlink_metadata().is_ok());
    found.sort();
    if found.is_empty() {
        found.push(pattern.clone().into());
    }
    Some(found.into_iter().map(|path| Word::Matched(path.into(), pattern.clone())).collect())
}

type Matcher = Box<dyn Fn(&OsString) -> bool>;

fn matcher(part: &[Letter]) -> Option<Matcher> {
    let text = plain(part);
    if part.iter().all(|letter| letter.is(b'*') || !b"*?[".contains(&letter.byte)) {
        return Some(Box::new(move |name| crate::text::matches_wildcard(text.as_bytes(), name.as_bytes())));
    }
    // globset knows no `[:alpha:]`, and would take a quoted or leftover special letter for its own.
    let is_odd =
        |letter: &Letter| b"{}\\:".contains(&letter.byte) || letter.is_quoted && b"*?[]".contains(&letter.byte);
    let text = text.into_string().ok().filter(|_| !part.iter().any(is_odd))?;
    let glob = GlobBuilder::new(&text).build().ok()?.compile_matcher();
    Some(Box::new(move |name| glob.is_match(name)))
}
