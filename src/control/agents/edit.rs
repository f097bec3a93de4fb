//! The changes that `setup` makes to one file, and how each is taken back.

use super::document::{Document, value_at};
use crate::text::escaped;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::PathBuf;

/// Ends each line that `setup` adds to a shell's start-up file.
pub const LINE_MARK: &str = "# guarded-bashctl setup";

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Edit {
    Set {
        keys: Vec<String>,
        value: Value,
    },
    /// The guard's entry in a list of hooks.
    Hook {
        keys: Vec<String>,
        entry: Value,
    },
    Line(String),
}

#[derive(Clone, Deserialize, Serialize)]
pub struct FileEdits {
    pub file: PathBuf,
    pub edits: Vec<Edit>,
}

fn owned(keys: &[&str]) -> Vec<String> {
    keys.iter().map(|&key| key.into()).collect()
}

/// Where the guard's entry is in a list of hooks, whichever installation wrote it.
pub fn own_hook(hooks: Option<&Value>) -> Option<usize> {
    let is_own = |entry: &Value| match entry["hooks"].as_array().map(Vec::as_slice) {
        Some([only]) => only["command"].as_str().is_some_and(|command| {
            ["guarded-bashctl hook ", "guarded-bashctl' hook "].iter().any(|call| command.contains(call))
        }),
        _ => false,
    };
    hooks?.as_array()?.iter().position(is_own)
}

impl Edit {
    pub fn set(keys: &[&str], value: impl Into<Value>) -> Self {
        Self::Set { keys: owned(keys), value: value.into() }
    }

    pub fn hook(event: &str, entry: Value) -> Self {
        Self::Hook { keys: owned(&["hooks", event]), entry }
    }

    fn apply(&self, document: &mut Document) -> Result<()> {
        let content = document.content()?;
        match self {
            Self::Set { keys, value } if value_at(&content, keys) != Some(value) => document.set(keys, Some(value)),
            Self::Hook { keys, entry } => {
                let hooks = value_at(&content, keys);
                let index = own_hook(hooks);
                let is_there = hooks.zip(index).is_some_and(|(hooks, index)| hooks[index] == *entry);
                if is_there { Ok(()) } else { document.set_item(keys, index, Some(entry)) }
            }
            _ => Ok(()),
        }
    }

    /// A value that the user has changed since is theirs, and stays.
    fn revert(&self, document: &mut Document, original: &Value) -> Result<()> {
        let content = document.content()?;
        let keys = match self {
            Self::Set { keys, value } if value_at(&content, keys) == Some(value) => {
                document.set(keys, value_at(original, keys))?;
                keys
            }
            Self::Hook { keys, .. } => {
                let Some(index) = own_hook(value_at(&content, keys)) else { return Ok(()) };
                document.set_item(keys, Some(index), None)?;
                keys
            }
            _ => return Ok(()),
        };
        for keys in (1..=keys.len()).rev().map(|length| &keys[..length]) {
            let is_empty =
                value_at(&document.content()?, keys).is_some_and(|left| [json!({}), json!([])].contains(left));
            if is_empty && value_at(original, keys).is_none() {
                document.set(keys, None)?;
            }
        }
        Ok(())
    }
}

/// Gives a new text the byte order mark and line ends of the old.
fn styled_like(old: &str, new: &str) -> String {
    let mark = if old.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let is_crlf = old.contains("\r\n") && old.matches("\r\n").count() == old.matches('\n').count();
    let end = if old.trim().is_empty() && !new.ends_with('\n') { "\n" } else { "" };
    let new = format!("{mark}{new}{end}");
    if is_crlf { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new }
}

impl FileEdits {
    pub fn line(&self) -> Option<&str> {
        if let [Edit::Line(line)] = &self.edits[..] { Some(line) } else { None }
    }

    pub fn content(&self, text: &str) -> Result<Value> {
        Document::parse(&self.file, text).and_then(|document| document.content()).with_context(|| self.fault())
    }

    fn fault(&self) -> String {
        format!("{}: cannot use these settings", escaped(&self.file))
    }

    fn edited(&self, text: &str, edit: impl Fn(&Edit, &mut Document) -> Result<()>) -> Result<String> {
        let mut document = Document::parse(&self.file, text).with_context(|| self.fault())?;
        let untouched = document.text();
        self.edits.iter().try_for_each(|each| edit(each, &mut document)).with_context(|| self.fault())?;
        Ok(if document.text() == untouched { text.into() } else { styled_like(text, &document.text()) })
    }

    pub fn applied(&self, text: &str) -> Result<String> {
        match self.line() {
            Some(line) if text.lines().any(|own| own == line) => Ok(text.into()),
            Some(line) if text.is_empty() || text.ends_with('\n') => Ok(format!("{text}{line}\n")),
            Some(line) => Ok(format!("{text}\n{line}\n")),
            None => self.edited(text, Edit::apply),
        }
    }

    /// `original` is the text before the edits, which says what they replaced.
    pub fn reverted(&self, text: &str, original: &str) -> Result<String> {
        if let Some(line) = self.line() {
            return Ok(text.split_inclusive('\n').filter(|own| own.trim_end() != line).collect());
        }
        let original = self.content(original)?;
        self.edited(text, |edit, document| edit.revert(document, &original))
    }
}
