//! Splits a command's words into options and operands, as its table entry describes them.

use super::entry::{Entry, Operands, Role, Trait};
use super::{Effects, Started, Table, Word};
use crate::invocation::{Invocation, Source};
use bstr::ByteSlice;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub struct Reader<'a> {
    table: &'a Table,
    words: &'a [Word],
    next: usize,
    /// Each value with its role and the folder in force where it stood. Operands get their role at the end.
    pub(super) values: Vec<Value>,
    pub effects: Effects,
}

pub(super) struct Value {
    pub role: Role,
    pub word: Word,
    pub within: Option<PathBuf>,
    pub is_operand: bool,
}

fn option_role(entry: &Entry, name: &[u8]) -> Option<Role> {
    entry
        .options
        .iter()
        .find(|(_, names)| names.split(' ').any(|known| known.as_bytes() == name))
        .map(|(role, _)| *role)
}

fn is_assignment(word: &[u8]) -> bool {
    word.split_once_str("=").is_some_and(|(name, _)| !name.is_empty() && !name.contains(&b'/'))
}

impl<'a> Reader<'a> {
    pub fn new(table: &'a Table, words: &'a [Word]) -> Self {
        let effects = Effects { within: Some(PathBuf::new()), ..Effects::default() };
        Self { table, words, next: 0, values: Vec::new(), effects }
    }

    pub fn read(&mut self, name: &str, entry: &Entry, first: usize) {
        self.effects.entry = name.to_owned();
        self.effects.own_arguments = first;
        self.effects.traits.extend(&entry.traits);
        self.next = first;
        if entry.traits.contains(&Trait::Shell) {
            self.read_shell();
        } else if let Some((name, subcommand)) = self.read_words(name, entry) {
            self.resolve(entry, false);
            self.effects.options.retain(|(_, value)| value.is_some());
            return self.read(&name, &subcommand, self.next);
        }
        self.resolve(entry, true);
    }

    fn read_shell(&mut self) {
        let known: Vec<_> = self.words[1..].iter().map_while(Word::value).collect();
        let invocation = Invocation::parse(&known);
        self.effects.is_incomplete = known.len() + 1 < self.words.len();
        match invocation.source {
            Source::Text(index) if !invocation.runs_nothing => self.take(Role::Shell, self.words[index + 1].clone()),
            Source::File(index) => {
                self.effects.operands.push(known[index].into());
                self.take(Role::Read, self.words[index + 1].clone());
            }
            _ => {}
        }
    }

    /// Stops at a subcommand, and returns its name and entry.
    fn read_words(&mut self, name: &str, entry: &Entry) -> Option<(String, Entry)> {
        let (mut options_are_over, mut operands, mut has_expression) = (false, 0, false);
        let (mut spec, mut options_in_spec) = (self.operand_spec(entry), self.effects.options.len());
        let has = |wanted| entry.traits.contains(&wanted);
        while let Some(word) = self.words.get(self.next) {
            let is_first = self.next == self.effects.own_arguments;
            self.next += 1;

            let text = word.value().map(OsStr::as_bytes);
            let key = text.and_then(|text| text.split_once_str("=")).map(|(key, _)| [key, b"="].concat());
            match text {
                Some(b"--") if !options_are_over => {
                    options_are_over = true;
                    self.effects.operands_before_dashes = Some(operands);
                    continue;
                }
                Some(text @ [b'-', _, ..]) if !options_are_over => {
                    has_expression |= operands > 0;
                    self.read_option(entry, text);
                    continue;
                }
                Some(letters) if is_first && has(Trait::Bundled) => {
                    letters.iter().for_each(|&letter| self.note_option(entry, &[b'-', letter], None));
                    continue;
                }
                Some(text) if key.as_ref().is_some_and(|key| option_role(entry, key).is_some()) => {
                    let key = key.unwrap_or_default();
                    self.note_option(entry, &key, Some(&text[key.len()..]));
                    continue;
                }
                // BSD's `sed -i ''`: the empty word is a suffix, not the program.
                Some(b"") if operands == 0 && self.effects.has_option("-i") => continue,
                Some(b"(" | b"!" | b")" | b",") if has(Trait::OperandsFirst) => continue,
                Some(_) if has(Trait::OperandsFirst) && has_expression => continue,
                _ => {}
            }

            if options_in_spec != self.effects.options.len() {
                (spec, options_in_spec) = (self.operand_spec(entry), self.effects.options.len());
            }
            let ahead = spec.roles.get(spec.repeated.map_or(operands, |repeated| repeated.min(operands))).copied();
            if ahead == Some(Role::Assignment) && text.is_some_and(|text| is_assignment(text) || text == b"-") {
                continue;
            }
            let ahead = if ahead == Some(Role::Assignment) { spec.roles.last().copied() } else { ahead };
            let rest = self.next - 1..self.words.len();
            match (ahead, text) {
                (Some(Role::Command), _) => self.effects.started.push(Started::Command(rest)),
                (Some(Role::Template), _) => self.effects.started.push(Started::Template(rest)),
                (Some(Role::Subcommand), Some(text)) => {
                    let name = format!("{name} {}", text.as_bstr());
                    let listed =
                        self.table.entry(&name).or_else(|| self.table.entry(&format!("{} *", self.effects.entry)));
                    return Some((name, listed.map_or_else(Entry::unlisted, |entry| Entry::clone(&entry))));
                }
                // An unknown word could be an option, or several words, and shift the roles of the rest.
                (_, None) if spec.roles.len() > 1 && (*word == Word::UnknownWords || spec.repeated != Some(0)) => {
                    self.values.retain(|value| !value.is_operand || spec.repeated != Some(0));
                    self.effects.is_incomplete = true;
                }
                (Some(Role::Subcommand), None) => self.effects.is_incomplete = true,
                _ => {
                    options_are_over |= has(Trait::OptionsFirst);
                    operands += 1;
                    let within = self.effects.within.clone();
                    self.values.push(Value { role: Role::Text, word: word.clone(), within, is_operand: true });
                    continue;
                }
            }
            break;
        }
        None
    }

    fn read_option(&mut self, entry: &Entry, text: &[u8]) {
        let is_single_dash = entry.traits.contains(&Trait::SingleDash);
        if option_role(entry, text).is_some() {
            return self.note_option(entry, text, None);
        }
        if text.starts_with(b"--") || is_single_dash && option_role(entry, &text[..2]).is_none() {
            let (name, value) = text.split_once_str("=").map_or((text, None), |(name, value)| (name, Some(value)));
            return self.note_option(entry, name, value);
        }
        for (index, &letter) in text.iter().enumerate().skip(1) {
            let (name, rest) = ([b'-', letter], &text[index + 1..]);
            if option_role(entry, &name).is_some() {
                return self.note_option(entry, &name, Some(rest).filter(|rest| !rest.is_empty()));
            }
            self.note_option(entry, &name, None);
        }
    }

    fn note_option(&mut self, entry: &Entry, name: &[u8], attached: Option<&[u8]>) {
        let attached = attached.map(|value| Word::Known(OsStr::from_bytes(value).into()));
        let guesses = entry.operands.roles.contains(&Role::Maybe) && entry.operands.roles.len() == 1;
        let role = option_role(entry, name).unwrap_or(Role::Attached);
        let value = match role {
            Role::Attached => attached,
            Role::Template => return self.read_template(),
            Role::Pair | Role::PairRead => self.next_word().and(self.next_word()),
            _ => attached.or_else(|| self.next_word()),
        };
        self.effects.options.push((name.to_str_lossy().into(), value.as_ref().and_then(Word::value).map(Into::into)));
        if let Some(value) = value {
            self.take(
                if role == Role::Attached && guesses && name.starts_with(b"--") { Role::Maybe } else { role },
                value,
            );
        }
    }

    fn next_word(&mut self) -> Option<Word> {
        self.next += 1;
        self.words.get(self.next - 1).cloned()
    }

    fn read_template(&mut self) {
        let start = self.next;
        let is_end = |word: &Word| word.value().is_some_and(|word| word == ";" || word == "+");
        let end = self.words[start..].iter().position(is_end).map_or(self.words.len(), |length| start + length);
        if start < end {
            self.effects.started.push(Started::Template(start..end));
        }
        self.next = end + 1;
    }

    fn take(&mut self, role: Role, word: Word) {
        if role == Role::Chdir {
            self.effects.within = self.effects.within.take().zip(word.value()).map(|(old, new)| old.join(new));
        }
        self.values.push(Value { role, word, within: self.effects.within.clone(), is_operand: false });
    }

    /// The operands' roles, less those that an option has filled.
    pub(super) fn operand_spec(&self, entry: &Entry) -> Operands {
        let variant = entry.when.iter().find(|variant| self.effects.has_option(&variant.options));
        let mut spec = variant.map_or(&entry.operands, |variant| &variant.operands).clone();
        let given = |roles: &[Role]| self.values.iter().any(|value| !value.is_operand && roles.contains(&value.role));
        if given(&[Role::Program, Role::ProgramFile])
            && spec.roles.first().is_some_and(|role| [Role::Program, Role::ProgramFile].contains(role))
        {
            spec.roles.remove(0);
            spec.repeated = spec.repeated.map(|repeated| repeated.saturating_sub(1));
        }
        if given(&[Role::CopyTo, Role::MoveTo]) && spec.roles.len() > 1 {
            spec.roles.pop();
        }
        spec
    }
}
