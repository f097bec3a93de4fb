//! Finds the files that the user's start-up files would load, without running them.

use crate::path::{Canonical, Last};
use crate::policy::Policy;
use crate::text::matches_wildcard;
use bstr::ByteSlice;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

const MOST_SOURCED: usize = 128;
const START_UP_FILES: [&str; 5] = [".bashrc", ".bash_profile", ".bash_login", ".profile", ".bash_aliases"];

/// The files that the start-up files name after `source`. Agents load `~/.bashrc` from their own commands.
pub fn sourced_at_start(policy: &Policy) -> Vec<Canonical> {
    let home = &policy.places().home;
    let mut files: Vec<_> = START_UP_FILES.iter().map(|name| home.resolve(name, Last::Follow)).collect();
    let mut next = 0;
    let mut variables = Variables::from([("HOME".into(), vec![home.as_bytes().into()])]);
    while let Some(file) = files.get(next).filter(|_| next < MOST_SOURCED) {
        let text = (file.as_path().is_file() && policy.is_installed(file))
            .then(|| std::fs::read(file).ok())
            .flatten()
            .unwrap_or_default();
        for found in sourced_by(&text, &mut variables) {
            files.extend((!files.contains(&found)).then_some(found));
        }
        next += 1;
    }
    files
}

/// The paths that each variable may hold.
type Variables = HashMap<Vec<u8>, Vec<Vec<u8>>>;

/// Follows plain assignments and `for` loops, as dotfiles use them to name their parts. Anything else is left to ask.
fn sourced_by(text: &[u8], variables: &mut Variables) -> Vec<Canonical> {
    let lines = text.lines().filter(|line| !line.trim_ascii_start().starts_with(b"#"));
    let mut sourced = Vec::new();
    for statement in lines.flat_map(|line| line.split_str(";")) {
        let statement = statement.replace("\"", "").replace("'", "");
        let words: Vec<_> = statement.fields_with(char::is_whitespace).collect();
        let paths = |words: &[&[u8]]| words.iter().flat_map(|word| paths_in(word, variables)).collect::<Vec<_>>();
        for pair in words.windows(2).filter(|pair| matches!(pair[0], b"." | b"\\." | b"source")) {
            sourced.extend(paths(&pair[1..]).iter().map(|path| Canonical::new(OsStr::from_bytes(path))));
        }
        let assigned = match &words[..] {
            [b"for", name, b"in", values @ ..] => Some((*name, paths(values))),
            [word] | [b"export", word] => word.split_once_str("=").map(|(name, value)| (name, paths(&[value]))),
            _ => None,
        };
        variables.extend(assigned.map(|(name, paths)| (name.into(), paths)));
    }
    sourced
}

/// Expands a leading `~` or variable, and stars in the last part. Those need their folder read too.
fn paths_in(word: &[u8], variables: &Variables) -> Vec<Vec<u8>> {
    let (first, rest) = word.split_at(word.find_byte(b'/').unwrap_or(word.len()));
    let name = if first == b"~" { b"HOME" } else { first.trim_with(|letter| "${}".contains(letter)) };
    let starts = match first {
        [] => vec![Vec::new()],
        [b'~' | b'$', ..] => variables.get(name).cloned().unwrap_or_default(),
        _ => Vec::new(),
    };
    let matches = |path: Vec<u8>| match path.rsplit_once_str("/").filter(|(_, last)| last.contains(&b'*')) {
        Some((folder, _)) => {
            let entries = std::fs::read_dir(OsStr::from_bytes(folder)).into_iter().flatten().flatten();
            let paths = entries.map(|entry| entry.path().into_os_string().into_vec());
            paths.filter(|entry| matches_wildcard(&path, entry)).take(MOST_SOURCED).chain([folder.into()]).collect()
        }
        None => vec![path],
    };
    starts.into_iter().flat_map(|start| matches([&start, rest].concat())).collect()
}
