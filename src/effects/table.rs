//! Looks programs up in the built-in table and the user's entries.

use super::arguments::Reader;
use super::entry::{Entry, Operands, Role, Trait};
use super::{Effects, Word};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Arc, Mutex};

include!(concat!(env!("OUT_DIR"), "/effects_index.rs"));

#[derive(Default)]
pub struct Table {
    users: HashMap<String, Arc<Entry>>,
    /// The built-in entries that were needed: reading them all would double the start-up delay.
    known: Mutex<HashMap<String, Option<Arc<Entry>>>>,
}

/// The table's name for a program: no folder and no version.
pub fn program_name(program: &OsStr) -> &str {
    let name = Path::new(program).file_name().and_then(OsStr::to_str).unwrap_or_default();
    let bare = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || ".-".contains(letter));
    if ["python", "pypy", "perl", "ruby", "lua", "php", "pip", "gcc", "g++", "clang"].contains(&bare) {
        bare
    } else {
        name
    }
}

fn names_in(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim)
}

impl Table {
    pub fn add(&mut self, entry: Entry) {
        let entry = Arc::new(entry);
        self.users.extend(names_in(&entry.names).map(|name| (name.to_owned(), entry.clone())));
    }

    /// Whether the user has an entry for the program or one of its subcommands.
    pub fn is_users(&self, name: &str) -> bool {
        self.users.keys().any(|own| own.split(' ').next() == Some(name))
    }

    pub fn entry(&self, name: &str) -> Option<Arc<Entry>> {
        if let Some(entry) = self.users.get(name) {
            return Some(entry.clone());
        }
        let mut known = self.known.lock().expect("no panic under this lock");
        if let Some(entry) = known.get(name) {
            return entry.clone();
        }
        let text = NAMES.binary_search_by_key(&name, |(listed, _)| listed).ok().map(|row| ENTRIES[NAMES[row].1]);
        let entry = text.map(|text| Arc::new(toml::from_str(text).expect("a test reads every entry")));
        known.entry(name.to_owned()).or_insert(entry).clone()
    }

    /// The effects of a command whose program goes by this name. Without a name it is not looked up.
    pub fn effects(&self, name: Option<&str>, words: &[Word]) -> Effects {
        let mut reader = Reader::new(self, words);
        match name.and_then(|name| Some((name, self.entry(name)?))) {
            Some((name, entry)) => reader.read(name, &entry, 1),
            None => reader.read("", &Entry::unlisted(), 1),
        }
        reader.effects
    }
}

impl Entry {
    pub(super) fn unlisted() -> Self {
        let operands = Operands { roles: vec![Role::Maybe], repeated: Some(0) };
        Self { operands, traits: vec![Trait::SingleDash], ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::effects::{Manner, Started};

    fn summary(command: &str) -> String {
        let words: Vec<_> = shlex::split(command).unwrap().into_iter().map(|word| Word::Known(word.into())).collect();
        let effects = Table::default().effects(Some(program_name(words[0].value().unwrap())), &words);
        let uses = effects.uses.iter().map(|used| {
            let access = if used.manner == Manner::Guessed { "maybe".into() } else { used.access.to_string() };
            format!("{access} {}{}", used.within.join(&used.path).display(), if used.recursive { "…" } else { "" })
        });
        let started = effects.started.iter().map(|started| match started {
            Started::Command(range) | Started::Template(range) => {
                format!("run {}", words[range.start].value().unwrap().display())
            }
            Started::Script(text) => format!("shell {}", text.as_ref().unwrap().display()),
        });
        uses.chain(started).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn every_entry_reads_its_examples_as_written() {
        let mut names = std::collections::HashSet::new();
        for text in ENTRIES {
            let entry: Entry = toml::from_str(text).unwrap_or_else(|error| panic!("{error} in\n{text}"));
            assert!(text.starts_with("names = "), "{text}");
            names_in(&entry.names).for_each(|name| assert!(names.insert(name.to_owned()), "{name} is listed twice"));
            let examples: Vec<_> =
                text.lines().filter_map(|line| line.strip_prefix("#: ")?.split_once(" =>")).collect();
            assert!(!examples.is_empty(), "{} has no example", entry.names);
            for (command, expected) in examples {
                assert_eq!(summary(command), expected.trim(), "{command}");
            }
        }
    }
}
