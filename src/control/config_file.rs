//! Writes rules into the user's config file and takes them out, leaving its comments as they are.

use crate::context::{Places, lock_folder, replace_file};
use crate::effects::Access;
use crate::path::Canonical;
use crate::policy::{Verdict, config};
use crate::text::escaped;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use toml_edit::{Array, DocumentMut, Item, Table, value};

pub(super) const KINDS: [&str; 2] = ["path", "command"];

/// A path as a pattern that matches just that path.
pub fn pattern_for(path: &Canonical, places: &Places) -> Option<String> {
    let literal = |path: &Path| path.to_str().map(|text| globset::escape(text).replace('\\', "\\\\"));
    match path.as_path().strip_prefix(&places.home) {
        Ok(rest) => Some(format!("~/{}", literal(rest)?).trim_end_matches('/').to_owned()),
        Err(_) => literal(path.as_path()),
    }
}

/// A command as a pattern. White space separates a pattern's words, so inside one it is matched by `?`.
pub fn pattern_for_words(words: &[OsString], keeps_globs: bool) -> Option<String> {
    let word = |word: &OsString| {
        let text = word.to_str()?;
        let text = if keeps_globs { text.to_owned() } else { globset::escape(text).replace('\\', "\\\\") };
        Some(if keeps_globs && words.len() == 1 {
            text
        } else if text.is_empty() {
            "{,}".into()
        } else {
            text.replace(char::is_whitespace, "?")
        })
    };
    Some(words.iter().map(word).collect::<Option<Vec<_>>>()?.join(" "))
}

pub fn rule_table(patterns: &[String], accesses: &[Access], verdict: Verdict) -> Table {
    let mut table = Table::new();
    table["match"] = value(patterns.iter().collect::<Array>());
    if (1..3).contains(&accesses.len()) {
        table["access"] = value(accesses.iter().map(Access::to_string).collect::<Array>());
    }
    table["verdict"] = value(verdict.to_string());
    table
}

/// Changes the user's config under a lock. It is replaced in one step, and only by a valid one.
pub(super) fn edit_config<T>(places: &Places, edit: impl FnOnce(&str) -> Result<(String, T)>) -> Result<T> {
    fs::create_dir_all(&places.config).with_context(|| format!("cannot create {}", escaped(&places.config)))?;
    let _lock = lock_folder(&places.config)?;
    let file = Canonical::new(places.config_file());
    let before = config::read_text(file.as_path())?.unwrap_or_default();
    config::parse(file.as_path(), &before)?;
    let (after, result) = edit(&before)?;
    let after = if before.contains("\r\n") { after.replace("\r\n", "\n").replace('\n', "\r\n") } else { after };
    if after != before {
        config::parse(file.as_path(), &after)?;
        replace_file(&file, after)?;
    }
    Ok(result)
}

/// Each rule with its kind and its index among that kind.
pub(super) fn rules_in(document: &DocumentMut) -> Vec<(&'static str, usize, Table)> {
    let of_kind = |kind| {
        let tables =
            document.get(kind).cloned().and_then(|item| item.into_array_of_tables().ok()).into_iter().flatten();
        tables.enumerate().map(move |(index, table)| (kind, index, table))
    };
    KINDS.into_iter().flat_map(of_kind).collect()
}

pub(super) fn strings(table: &Table, key: &str) -> Vec<String> {
    table
        .get(key)
        .and_then(Item::as_array)
        .into_iter()
        .flatten()
        .filter_map(|text| text.as_str())
        .map(escaped)
        .collect()
}

pub(super) fn describe(kind: &str, table: &Table) -> String {
    let text = |key| table.get(key).and_then(Item::as_str).map(escaped);
    let accesses = Some(strings(table, "access").join(", ")).filter(|listed| !listed.is_empty());
    let what = if kind == "command" { "run".into() } else { accesses.unwrap_or_else(|| "read, write, delete".into()) };
    let notes = [
        text("agent").map(|agent| format!(" (only for {agent})")),
        text("reason").map(|reason| format!(" ({reason})")),
    ];
    format!(
        "{} {what} {}{}",
        text("verdict").unwrap_or_default(),
        strings(table, "match").join(", "),
        notes.into_iter().flatten().collect::<String>()
    )
}

/// Removes a table, and leaves the comments above it where they were.
pub(super) fn remove_rule(text: &str, kind: &str, index: usize) -> Result<String> {
    let document = toml_edit::Document::parse(text)?;
    let table = document.get(kind).and_then(Item::as_array_of_tables).and_then(|tables| tables.get(index));
    let table = table.context("rules written inline have to be removed by hand")?;
    let start = table.span().context("the rule has no place in the file")?.start;
    let end = table.iter().filter_map(|(_, item)| item.span()).map(|span| span.end).max().unwrap_or(start);
    let end = text[end..].find('\n').map_or(text.len(), |rest| end + rest + 1);
    let before = if text[end..].trim().is_empty() {
        text[..start].strip_suffix("\n\n").map(|kept| format!("{kept}\n"))
    } else {
        None
    };
    Ok(before.unwrap_or_else(|| text[..start].into()) + &text[end..])
}
