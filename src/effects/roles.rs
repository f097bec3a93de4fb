//! Turns each value into the accesses that its role stands for.

use super::arguments::{Reader, Value};
use super::entry::{Entry, Role, Trait};
use super::{Access, Manner, Started, Use, Word};
use crate::path::Last;
use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

impl Reader<'_> {
    /// `is_final` is false for the options before a subcommand.
    pub(super) fn resolve(&mut self, entry: &Entry, is_final: bool) {
        let spec = self.operand_spec(entry);
        let variant = entry.when.iter().find(|variant| self.effects.has_option(&variant.options));
        self.effects.traits.extend(variant.iter().flat_map(|variant| &variant.traits));
        let mut values = std::mem::take(&mut self.values);
        let count = values.iter().filter(|value| value.is_operand).count();
        for (index, value) in values.iter_mut().filter(|value| value.is_operand).enumerate() {
            value.role = spec.role(index, count);
            self.effects.operands.extend(value.word.value().map(OsString::from));
        }
        let recursive = entry.recursive == "always" || self.effects.has_option(&entry.recursive);
        let within = self.effects.within.clone();
        let here = |role, is_operand| Value { role, word: Word::Known(".".into()), within: within.clone(), is_operand };
        let is_input = |value: &Value| value.is_operand && value.role != Role::Program;
        // Without a path, `grep` reads its input and `grep -r` the folder.
        let looks_here = recursive || !self.effects.has(Trait::Searcher);
        if is_final && self.effects.has(Trait::DefaultsHere) && looks_here && !values.iter().any(is_input) {
            let role = spec.roles.last().copied().filter(|_| !self.effects.is_incomplete).unwrap_or(Role::Text);
            values.push(here(role, true));
        }
        for (wanted, role) in [(Trait::WorksHere, Role::Read), (Trait::Unpacks, Role::Fill)] {
            values.extend((is_final && self.effects.has(wanted)).then(|| here(role, false)));
        }
        for archive in values.iter_mut().filter(|value| value.role == Role::Archive) {
            archive.role = if self.effects.has(Trait::Packs) { Role::Write } else { Role::Read };
            archive.within = Some(Default::default());
        }

        let is_source = |value: &&Value| value.is_operand && ![Role::CopyTo, Role::MoveTo].contains(&value.role);
        let mut sources: Vec<OsString> =
            values.iter().filter(is_source).filter_map(|v| v.word.value()).map(Into::into).collect();
        let has_unknown_source = values.iter().filter(is_source).any(|value| value.word.value().is_none());
        if self.effects.has_option("-T --no-target-directory --parents") || self.effects.has(Trait::Remote) {
            sources.clear();
        }
        let shell_words: Option<Vec<_>> =
            values.iter().filter(|v| v.role == Role::Shell).map(|v| v.word.value()).collect();
        if shell_words.as_ref().is_none_or(|words| !words.is_empty()) {
            self.effects.started.push(Started::Script(shell_words.map(|words| words.join(OsStr::new(" ")))));
        }
        for value in &values {
            let is_target = [Role::CopyTo, Role::MoveTo].contains(&value.role);
            self.effects.is_incomplete |= value.word.value().is_none() && value.role != Role::Text;
            if !(is_target && has_unknown_source) {
                self.push_uses(
                    value,
                    recursive && (value.is_operand || is_target),
                    if is_target { &sources } else { &[] },
                );
            }
        }
    }

    fn push_uses(&mut self, value: &Value, recursive: bool, sources: &[OsString]) {
        use {Access::*, Last::*, Manner as M};
        let Some(path) = value.word.value().and_then(|text| self.path_in(value, text.as_bytes())) else { return };
        let Some(within) = value.within.clone().or_else(|| path.starts_with(b"/").then(Default::default)) else {
            self.effects.is_incomplete = true;
            return;
        };
        let parts: &[(Access, Last, Manner)] = match value.role {
            Role::Read | Role::ProgramFile | Role::PairRead | Role::AtFile | Role::Url => &[(Read, Follow, M::Plain)],
            Role::ReadLink => &[(Read, Keep, M::Plain)],
            Role::CopyTo if self.effects.entry == "cp" && self.effects.has_option("-n --no-clobber") => {
                &[(Write, Follow, M::Append)]
            }
            Role::Write | Role::Fill | Role::CopyTo => &[(Write, Follow, M::Plain)],
            Role::Edit => &[(Read, Follow, M::Plain), (Write, Follow, M::Plain)],
            Role::MirrorTo => &[(Write, Follow, M::Plain), (Delete, Follow, M::Plain)],
            Role::Append => &[(Write, Follow, M::Append)],
            Role::Delete => &[(Delete, Keep, M::Plain)],
            Role::Move => &[(Read, Keep, M::MoveAway), (Delete, Keep, M::MoveAway)],
            Role::Metadata => &[(Write, Follow, M::Metadata)],
            Role::LinkMetadata => &[(Write, Keep, M::Metadata)],
            Role::MakeFolder => &[(Write, Follow, M::MakeFolder)],
            Role::MoveTo => &[(Write, Keep, M::Plant)],
            Role::Maybe => &[(Read, Follow, M::Guessed)],
            _ => &[],
        };
        let replaces_link = self.effects.entry == "ln" && self.effects.has_option("-n --no-dereference");
        self.effects.uses.extend(parts.iter().map(|&(access, last, manner)| Use {
            within: within.clone(),
            last,
            recursive: recursive || value.role == Role::Fill,
            receives: sources.to_vec(),
            receiver: if replaces_link { Keep } else { Follow },
            glob: value.word.glob().map(Into::into),
            ..Use::new(access, OsStr::from_bytes(path), manner)
        }));
    }

    /// The part of a value that names a local file.
    fn path_in<'a>(&self, value: &Value, text: &'a [u8]) -> Option<&'a [u8]> {
        let is_remote = || text.split_once_str(":").is_some_and(|(host, _)| !host.contains(&b'/'));
        let path = match value.role {
            Role::AtFile => {
                let content =
                    text.split_once_str("=").filter(|_| !text.starts_with(b"@")).map_or(text, |(_, rest)| rest);
                content.strip_prefix(b"@")?.split_str(";").next()?
            }
            Role::Url => text.strip_prefix(b"file://")?,
            Role::Maybe => Some(text).filter(|text| has_path_shape(text))?,
            _ if self.effects.has(Trait::Remote) && is_remote() => return None,
            _ => text,
        };
        Some(path).filter(|path| !path.is_empty() && *path != b"-")
    }
}

/// Flags, URLs, `@scope/pkg`, `NAME=value`, `a..b`, sentences and regular expressions are not paths.
fn has_path_shape(text: &[u8]) -> bool {
    let first_part = text.split_str("/").next().unwrap_or_default();
    (text.contains(&b'/') || text == b"..")
        && text.iter().any(|&byte| byte != b'/')
        && !text.starts_with(b"//")
        && !first_part.starts_with(b"-")
        && !first_part.starts_with(b"@")
        && first_part.find_byteset("=: ").is_none()
        && text.find_byteset("\n\\^$|*?[]{}<>\"").is_none()
}
