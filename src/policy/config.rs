//! Reads one config file. Anything wrong in it is an error that names the file and the line.

use super::command::{self, CommandRule};
use super::condition::Condition;
use super::pattern;
use super::profile::{ALL, Profile};
use super::rule::{Layer, PathRule, Ruling, Verdict};
use crate::effects::{Access, Entry};
use crate::text::{escaped, quoted};
use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::fs::OpenOptions;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use toml::Spanned;

pub const LARGEST_FILE: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    Audit,
}

/// A config file, with its rules as they are written or as they are once checked.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Config<Rule = Checked> {
    pub profile: Option<Profile>,
    pub mode: Option<Mode>,
    pub require_fence: Option<bool>,
    pub prompt_seconds: Option<u32>,
    pub undo_megabytes: Option<u32>,
    pub undo_days: Option<u32>,
    #[serde(default)]
    pub program: Vec<Entry>,
    #[serde(default = "Vec::new")]
    path: Vec<Rule>,
    #[serde(default = "Vec::new")]
    command: Vec<Rule>,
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

/// One pattern of a rule.
#[derive(Deserialize, Serialize)]
pub struct Checked {
    pattern: String,
    line: usize,
    access: Option<Vec<Access>>,
    verdict: Verdict,
    reason: Option<String>,
    agent: Option<String>,
}

pub fn read_text(file: &Path) -> Result<Option<String>> {
    let text = read_bytes(file)?.map(String::from_utf8).transpose();
    text.with_context(|| format!("{}: the file is not UTF-8 text", escaped(file)))
}

/// The content of a settings file, or `None` if there is no such file.
pub fn read_bytes(file: &Path) -> Result<Option<Vec<u8>>> {
    let read = || {
        let opened = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(file);
        if opened.as_ref().is_err_and(|error| [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind())) {
            return Ok(None);
        }
        let opened = opened?;
        let metadata = opened.metadata()?;
        ensure!(metadata.is_file() || file == Path::new("/dev/null"), "it is not a regular file");
        ensure!(metadata.len() <= LARGEST_FILE, "it is larger than {} MiB", LARGEST_FILE >> 20);
        let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
        opened.take(LARGEST_FILE).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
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

pub fn parse(file: &Path, text: &str) -> Result<Config> {
    let Config::<Written> {
        profile,
        mode,
        require_fence,
        prompt_seconds,
        undo_megabytes,
        undo_days,
        program,
        path,
        command,
    } = parse_toml(file, text)?;
    let line_starts: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line = |offset| line_starts.partition_point(|&start| start < offset) + 1;
    let fault = |offset, cause: &str| anyhow!("{}:{}: {cause}", escaped(file), line(offset));
    if let Some(listed) = path.iter().filter_map(|rule| rule.access.as_ref()).find(|listed| listed.get_ref().is_empty())
    {
        return Err(fault(listed.span().start, "`access` is empty; leave it out to mean all three"));
    }
    if let Some(listed) = command.iter().find_map(|rule| rule.access.as_ref()) {
        return Err(fault(listed.span().start, "a [[command]] rule has no `access`"));
    }
    let checked = |rules: Vec<Written>, check: fn(&str) -> Result<(), String>| -> Result<Vec<Checked>> {
        let each = |(rule, pattern): (&Written, &Spanned<String>)| {
            let (start, pattern) = (pattern.span().start, pattern.get_ref().clone());
            check(&pattern).map_err(|cause| fault(start, &format!("bad pattern {}: {cause}", quoted(&pattern))))?;
            let access = rule.access.clone().map(Spanned::into_inner);
            let (verdict, reason, agent) = (rule.verdict, rule.reason.clone(), rule.agent.clone());
            Ok(Checked { pattern, line: line(start), access, verdict, reason, agent })
        };
        rules.iter().flat_map(|rule| rule.patterns.iter().map(move |pattern| (rule, pattern))).map(each).collect()
    };
    let (path, command) = (checked(path, pattern::check)?, checked(command, command::check)?);
    Ok(Config { profile, mode, require_fence, prompt_seconds, undo_megabytes, undo_days, program, path, command })
}

impl Config {
    /// Takes out the rules that apply to this agent.
    pub fn take_rules(
        &mut self,
        file: &Path,
        layer: Layer,
        agent: Option<&str>,
    ) -> (impl Iterator<Item = PathRule>, impl Iterator<Item = CommandRule>) {
        // One copy serves all of its rules, for as long as the program runs.
        let file = &*file.to_string_lossy().into_owned().leak();
        let applies = move |rule: &Checked| rule.agent.is_none() || rule.agent.as_deref() == agent;
        let ruling = move |Checked { pattern, line, verdict, reason, .. }| {
            let (name, file, reason) = (Cow::from(&*pattern.leak()), file.into(), reason.map(Into::into));
            Arc::new(Ruling { verdict, layer, name, file, line, reason, is_quiet: false })
        };
        let path_rule = move |mut rule: Checked| {
            let with_connect = |mut listed: Vec<Access>| {
                listed.extend(listed.contains(&Access::Write).then_some(Access::Connect));
                listed.into()
            };
            let (accesses, ruling) = (rule.access.take().map_or(ALL.into(), with_connect), ruling(rule));
            PathRule {
                text: ruling.name.clone(),
                ruling,
                accesses,
                condition: Condition::Always,
                patterns: OnceLock::new(),
            }
        };
        let command_rule = move |rule| {
            let ruling = ruling(rule);
            CommandRule { text: ruling.name.clone(), ruling }
        };
        (self.path.drain(..).filter(applies).map(path_rule), self.command.drain(..).filter(applies).map(command_rule))
    }
}
