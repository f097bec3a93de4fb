//! Shows users' text as text: nothing in it can move the cursor, forge a line or reorder what is displayed.

use bstr::ByteSlice;
use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

fn is_unsafe_to_show(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// One line, with control characters and bytes that are not UTF-8 escaped.
pub fn escaped(text: impl AsRef<OsStr>) -> String {
    let mut shown = String::new();
    for chunk in ByteSlice::utf8_chunks(text.as_ref().as_bytes()) {
        for letter in chunk.valid().chars() {
            match letter {
                '\n' | '\t' | '\r' => shown.extend(letter.escape_default()),
                _ if is_unsafe_to_show(letter) => push_hex(&mut shown, letter.encode_utf8(&mut [0; 4]).as_bytes()),
                _ => shown.push(letter),
            }
        }
        push_hex(&mut shown, chunk.invalid());
    }
    shown
}

fn push_hex(shown: &mut String, bytes: &[u8]) {
    bytes.iter().for_each(|byte| _ = write!(shown, "\\x{byte:02x}"));
}

pub fn quoted(text: impl AsRef<OsStr>) -> String {
    format!("'{}'", escaped(text))
}

/// The word as it would be typed into bash.
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    match word.to_str().filter(|plain| !plain.chars().any(is_unsafe_to_show)) {
        Some(plain) if !plain.is_empty() && plain.chars().all(|c| c.is_alphanumeric() || "_-+./:=@%,".contains(c)) => {
            plain.to_owned()
        }
        Some(plain) => format!("'{}'", plain.replace('\'', r"'\''")),
        None => {
            let doubled = word.as_bytes().replace("\\", r"\\").replace("'", r"\'");
            format!("$'{}'", escaped(OsStr::from_bytes(&doubled)))
        }
    }
}

pub fn shell_line<Word: AsRef<OsStr>>(words: &[Word]) -> String {
    words.iter().map(shell_word).collect::<Vec<_>>().join(" ")
}

/// Cuts the middle out of a text longer than `most` characters.
pub fn shortened(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.to_owned();
    }
    let (head, tail) = (most / 2, length - (most - most / 2).saturating_sub(1));
    text.chars().take(head).chain(['…']).chain(text.chars().skip(tail)).collect()
}

/// `1 file`, `3 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn first_few(items: impl IntoIterator<Item = String>, few: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(few).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Whether a text matches a pattern in which `*` stands for any run of bytes.
pub fn matches_wildcard(pattern: &[u8], text: &[u8]) -> bool {
    let Some(star) = pattern.find_byte(b'*') else { return pattern == text };
    let (head, rest) = (&pattern[..star], &pattern[star + 1..]);
    let (middle, tail) = rest.rsplit_once_str("*").unwrap_or((b"", rest));
    let between = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    let after = |text, part| <[u8]>::find(text, part).map(|at| &text[at + <[u8]>::len(part)..]);
    between.and_then(|between| middle.split_str("*").try_fold(between, after)).is_some()
}

/// Writes to stderr in one piece. Unlike `eprint!`, it does not panic if nobody is listening.
pub fn complain(message: &str) {
    _ = std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes());
}
