//! Works out a word's value from its text: quoting, `~`, `$HOME` and `$PWD`. Anything else makes it unknown.
//!
//! The tree's own leaves are not used, because it splits and drops parts of words.

use super::expand::{self, Letter};
use super::state::State;
use crate::effects::Word;
use bstr::ByteSlice;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

pub fn expand(text: &[u8], state: &State) -> Vec<Word> {
    let Some(letters) = unquote(text, state) else {
        let is_one_word =
            text.starts_with(b"\"") && text.ends_with(b"\"") && !text.contains(&b'@') || text.starts_with(b"<(");
        return vec![if is_one_word { Word::Unknown } else { Word::UnknownWords }];
    };
    let is_special = |letter: &Letter| !letter.is_quoted && b"{*?[".contains(&letter.byte);
    if !state.expands_plainly && letters.iter().any(is_special) && letters.len() > 2 {
        return vec![Word::UnknownWords];
    }
    let each = |letters: Vec<Letter>| expand::glob(&with_tilde(letters, state)?, state);
    let words = expand::braces(letters).and_then(|arms| arms.into_iter().map(each).collect::<Option<Vec<_>>>());
    words.map_or(vec![Word::UnknownWords], |words| words.concat())
}

fn quoted(bytes: &[u8]) -> impl Iterator<Item = Letter> {
    bytes.iter().map(|&byte| Letter { byte, is_quoted: true })
}

fn unquote(text: &[u8], state: &State) -> Option<Vec<Letter>> {
    let mut letters = Vec::new();
    let (mut rest, mut in_double) = (text, false);
    loop {
        rest = match rest {
            [] => return (!in_double).then_some(letters),
            [b'\\', b'\n', rest @ ..] => rest,
            [b'\\', byte, rest @ ..] if !in_double || b"$`\"\\".contains(byte) => {
                letters.extend(quoted(&[*byte]));
                rest
            }
            [b'"', rest @ ..] => {
                // `~""` is not a home.
                if let [tilde @ Letter { byte: b'~', .. }] = &mut letters[..] {
                    tilde.is_quoted = true;
                }
                in_double = !in_double;
                rest
            }
            [b'\'', rest @ ..] if !in_double => {
                let (inside, rest) = rest.split_once_str("'")?;
                letters.extend(quoted(inside));
                rest
            }
            [b'$', b'\'', rest @ ..] if !in_double => ansi_c(rest, &mut letters)?,
            [b'$', next, ..]
                if next.is_ascii_alphanumeric() || b"_{([@*#?$!-\\".contains(next) || !in_double && *next == b'"' =>
            {
                let (value, rest) = variable(&rest[1..], state)?;
                if !in_double && (value.find_byteset(" \t\n*?[").is_some() || !state.expands_plainly) {
                    return None;
                }
                letters.extend(quoted(value));
                rest
            }
            [b'`', ..] => return None,
            [b'(' | b' ' | b'\n' | b';', ..] if !in_double => return None,
            [byte, rest @ ..] => {
                letters.push(Letter { byte: *byte, is_quoted: in_double });
                rest
            }
        };
    }
}

fn variable<'a, 'b>(text: &'a [u8], state: &'b State) -> Option<(&'b [u8], &'a [u8])> {
    let (name, rest) = match text.strip_prefix(b"{") {
        Some(braced) => braced.split_once_str("}")?,
        None => text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count()),
    };
    let value = match name {
        b"HOME" => state.home.as_deref()?,
        b"PWD" => state.folder.as_ref()?.logical.as_os_str(),
        _ => return None,
    };
    Some((value.as_bytes(), rest))
}

/// The inside of `$'…'`. Returns what follows it.
fn ansi_c<'a>(mut rest: &'a [u8], letters: &mut Vec<Letter>) -> Option<&'a [u8]> {
    let number = |text: &'a [u8], radix: u32, most: usize| {
        let length = text.iter().take(most).take_while(|byte| char::from(**byte).is_digit(radix)).count();
        Some((
            u8::from_str_radix(text[..length].to_str().ok()?, radix).ok().filter(|&byte| byte != 0)?,
            &text[length..],
        ))
    };
    loop {
        let (byte, after) = match rest {
            [b'\'', rest @ ..] => return Some(rest),
            [b'\\', b'x', rest @ ..] => number(rest, 16, 2)?,
            [b'\\', b'0'..=b'7', ..] => number(&rest[1..], 8, 3)?,
            [b'\\', letter, rest @ ..] => (b"\n\t\r\x1b\\'\""[b"ntre\\'\"".find_byte(*letter)?], rest),
            [byte, rest @ ..] => (*byte, rest),
            [] => return None,
        };
        letters.extend(quoted(&[byte]));
        rest = after;
    }
}

/// Expands a `~` at the start, or after the `=` of a word like `of=~/f`.
fn with_tilde(letters: Vec<Letter>, state: &State) -> Option<Vec<Letter>> {
    let name_length =
        letters.iter().take_while(|l| !l.is_quoted && (l.byte.is_ascii_alphanumeric() || l.byte == b'_')).count();
    let start =
        if name_length > 0 && letters.get(name_length).is_some_and(|l| l.is(b'=')) { name_length + 1 } else { 0 };
    let end = letters[start..].iter().position(|letter| letter.is(b'/')).map_or(letters.len(), |length| start + length);
    let prefix = &letters[start..end];
    if !prefix.first().is_some_and(|letter| letter.is(b'~')) || prefix.iter().any(|letter| letter.is_quoted) {
        return Some(letters);
    }
    let folder: OsString = match expand::plain(&prefix[1..]).to_str()? {
        "" => state.home.clone()?,
        "+" => state.folder.as_ref()?.logical.clone().into(),
        "-" => state.previous.as_ref()?.logical.clone().into(),
        // Numbers stand for folders on the stack.
        user if user.starts_with(|first: char| first.is_ascii_digit() || "+-".contains(first)) => return None,
        user => crate::context::home_of(user)?.into(),
    };
    Some(
        letters[..start]
            .iter()
            .copied()
            .chain(quoted(&folder.into_vec()))
            .chain(letters[end..].iter().copied())
            .collect(),
    )
}
