//! Reads one config file. Anything wrong in it is an error that names the file and the line.

use super::command::{self, CommandRule};
use super::condition::Condition;
use super::pattern;
use super::profile::{ALL, Profile};
use super::rule::{Layer, PathRule, Ruling, Verdict};
use crate::effects::{Access, Entry};
use crate::text::{escaped, quoted};
use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::fs::OpenOptions;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use toml::Spanned;

pub const LARGEST_FILE: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    Audit,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub profile: Option<Profile>,
    pub mode: Option<Mode>,
    pub require_fence: Option<bool>,
    pub prompt_seconds: Option<u32>,
    pub undo_megabytes: Option<u32>,
    pub undo_days: Option<u32>,
    #[serde(default)]
    pub program: Vec<Entry>,
    #[serde(default)]
    path: Vec<Written>,
    #[serde(default)]
    command: Vec<Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "match")]
    patterns: Vec<Spanned<String>>,
    access: Option<Spanned<Vec<Access>>>,
    verdict: Verdict,
    reason: Option<String>,
    agent: Option<String>,
}

/// A config file with its rules for the present agent.
#[derive(Default)]
pub struct Loaded {
    pub config: Config,
    pub paths: Vec<PathRule>,
    pub commands: Vec<CommandRule>,
}

/// The text of a settings file, or `None` if there is no such file.
pub fn read_text(file: &Path) -> Result<Option<String>> {
    let read = || {
        let opened = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(file);
        if opened.as_ref().is_err_and(|error| [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind())) {
            return Ok(None);
        }
        let opened = opened?;
        let metadata = opened.metadata()?;
        ensure!(metadata.is_file() || file == Path::new("/dev/null"), "it is not a regular file");
        ensure!(metadata.len() <= LARGEST_FILE, "it is larger than {} MiB", LARGEST_FILE >> 20);
        let mut text = String::new();
        opened.take(LARGEST_FILE).read_to_string(&mut text)?;
        Ok(Some(text))
    };
    read().with_context(|| format!("{}: cannot read the file", escaped(file)))
}

fn line_at(text: &str, offset: usize) -> usize {
    text.as_bytes()[..offset.min(text.len())].iter().filter(|&&byte| byte == b'\n').count() + 1
}

pub fn parse_toml<T: DeserializeOwned>(file: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error: toml::de::Error| {
        anyhow!(
            "{}:{}: {}",
            escaped(file),
            line_at(text, error.span().unwrap_or_default().start),
            escaped(error.message())
        )
    })
}

pub fn parse(file: &Path, text: &str, layer: Layer, agent: Option<&str>) -> Result<Loaded> {
    let mut config: Config = parse_toml(file, text)?;
    let line_starts: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line = |offset| line_starts.partition_point(|&start| start < offset) + 1;
    let fault = |offset, cause: String| anyhow!("{}:{}: {cause}", escaped(file), line(offset));
    let rulings = |written: &Written, check: fn(&str) -> Result<(), String>| -> Result<Vec<Arc<Ruling>>> {
        let each = |pattern: &Spanned<String>| {
            let start = pattern.span().start;
            check(pattern.get_ref())
                .map_err(|cause| fault(start, format!("bad pattern {}: {cause}", quoted(pattern.get_ref()))))?;
            let (name, reason) = (pattern.get_ref().clone().into(), written.reason.clone().map(Into::into));
            let file = file.to_string_lossy().into_owned().into();
            Ok(Arc::new(Ruling {
                verdict: written.verdict,
                layer,
                name,
                file,
                line: line(start),
                reason,
                is_quiet: false,
            }))
        };
        let rulings = written.patterns.iter().map(each).collect::<Result<_>>()?;
        Ok(if written.agent.is_none() || written.agent.as_deref() == agent { rulings } else { Vec::new() })
    };

    let mut loaded = Loaded::default();
    for written in std::mem::take(&mut config.path) {
        let mut accesses = written.access.as_ref().map_or(ALL.to_vec(), |listed| listed.get_ref().clone());
        if let Some(listed) = &written.access {
            ensure!(
                !accesses.is_empty(),
                fault(listed.span().start, "`access` is empty; leave it out to mean all three".into())
            );
            accesses.extend(accesses.contains(&Access::Write).then_some(Access::Connect));
        }
        loaded.paths.extend(rulings(&written, pattern::check)?.into_iter().map(|ruling| {
            let (accesses, text) = (accesses.clone().into(), ruling.name.clone());
            PathRule { ruling, accesses, condition: Condition::Always, text, patterns: OnceLock::new() }
        }));
    }
    for written in std::mem::take(&mut config.command) {
        if let Some(listed) = &written.access {
            return Err(fault(listed.span().start, "a [[command]] rule has no `access`".into()));
        }
        let rulings = rulings(&written, command::check)?.into_iter();
        loaded.commands.extend(rulings.map(|ruling| CommandRule { text: ruling.name.clone(), ruling }));
    }
    Ok(Loaded { config, ..loaded })
}
