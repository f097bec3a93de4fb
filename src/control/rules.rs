//! `allow`, `deny`, `grants`, `revoke` and `init`. A config file is edited in place, with its comments.

use super::{resolve, say};
use crate::context::{Places, Workspace, current_folder};
use crate::effects::Access;
use crate::path::{Canonical, Last};
use crate::policy::grants::{self, Grant, Scope, Stored};
use crate::policy::{Layer, Verdict, WORKSPACE_FILE, config};
use crate::text::{escaped, quoted};
use anyhow::{Context, Result, bail, ensure};
use nix::fcntl::{Flock, FlockArg};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use toml_edit::{Array, DocumentMut, Item, Table, value};

const KINDS: [&str; 2] = ["path", "command"];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum What {
    Read,
    Write,
    Delete,
    /// Read, write and delete
    All,
    /// Run a command. A lone * stands for any words
    Run,
}

#[derive(clap::Args)]
pub struct NewRule {
    what: What,
    /// Paths or globs, or for `run`, the command's words after --
    #[arg(required = true)]
    targets: Vec<OsString>,
    /// Only for shells in this workspace (allow only)
    #[arg(long, value_name = "DIR", conflicts_with_all = ["agent", "reason"])]
    workspace: Option<PathBuf>,
    /// Only the folder's own listing, for the present workspace (allow only)
    #[arg(long, conflicts_with_all = ["agent", "reason"])]
    only: bool,
    /// Only for this agent
    #[arg(long)]
    agent: Option<String>,
    /// Shown with a refusal
    #[arg(long)]
    reason: Option<String>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Revocation {
    /// Numbers from `grants`, or paths
    #[arg(group = "which")]
    targets: Vec<OsString>,
    /// Every saved answer. Rules stay
    #[arg(long, group = "which")]
    answers: bool,
}

#[derive(clap::Args)]
pub struct Init {
    /// Write the workspace's .guarded-bash.toml, not your own config
    #[arg(long)]
    project: bool,
}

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

fn target_path(target: &OsString, places: &Places, last: Last) -> Canonical {
    let path = Path::new(target);
    let path = path.strip_prefix("~").map_or(path.into(), |rest| places.home.as_path().join(rest));
    current_folder().unwrap_or_else(Canonical::root).resolve(path, last)
}

/// Changes the user's config under a lock. It is replaced in one step, and only by a valid one.
fn edit_config<T>(places: &Places, edit: impl FnOnce(&str) -> Result<(String, T)>) -> Result<T> {
    fs::create_dir_all(&places.config).with_context(|| format!("cannot create {}", escaped(&places.config)))?;
    let _lock = Flock::lock(File::open(&places.config)?, FlockArg::LockExclusive).map_err(|(_, error)| error)?;
    let file = Canonical::new(places.config_file());
    let before = config::read_text(file.as_path())?.unwrap_or_default();
    config::parse(file.as_path(), &before, Layer::User, None)?;
    let (after, result) = edit(&before)?;
    let after = if before.contains("\r\n") { after.replace("\r\n", "\n").replace('\n', "\r\n") } else { after };
    if after != before {
        config::parse(file.as_path(), &after, Layer::User, None)?;
        let mut fresh = tempfile::NamedTempFile::new_in(file.parent().context("the config is the root")?)?;
        fresh.write_all(after.as_bytes())?;
        fs::metadata(&file).map_or(Ok(()), |old| fresh.as_file().set_permissions(old.permissions()))?;
        fresh.persist(&file).with_context(|| format!("cannot write {}", escaped(&file)))?;
    }
    Ok(result)
}

pub fn add(rule: &NewRule, verdict: Verdict) -> Result<ExitCode> {
    let places = Places::from_environment();
    let accesses: &[Access] = match rule.what {
        What::Read => &[Access::Read],
        What::Write => &[Access::Write],
        What::Delete => &[Access::Delete],
        What::All => &[Access::Read, Access::Write, Access::Delete],
        What::Run => &[],
    };
    if rule.workspace.is_some() || rule.only {
        ensure!(verdict == Verdict::Allow, "a rule that denies for one workspace belongs in its {WORKSPACE_FILE}");
        return grant(rule, accesses, &places);
    }
    let path_pattern = |target: &OsString| {
        let path = target_path(target, &places, if rule.what == What::Delete { Last::Keep } else { Last::Follow });
        let glob = target.to_str().filter(|text| text.contains(['*', '?', '[', '{']) && !path.exists());
        match glob {
            Some(glob) if glob.starts_with(['~', '/']) || glob.starts_with("**") || glob.starts_with("{workspace}") => {
                Some(glob.to_owned())
            }
            Some(glob) => {
                Some(format!("{}/{glob}", pattern_for(&resolve(".".as_ref()), &places)?.trim_end_matches('/')))
            }
            None => pattern_for(&path, &places),
        }
    };
    let patterns = match rule.what {
        What::Run => pattern_for_words(&rule.targets, true).map(|pattern| vec![pattern]),
        _ => rule.targets.iter().map(path_pattern).collect(),
    };
    let patterns = patterns.context("a config file cannot hold a name that is not UTF-8; use --workspace")?;
    let mut table = rule_table(&patterns, accesses, verdict);
    for (key, text) in [("agent", &rule.agent), ("reason", &rule.reason)] {
        text.iter().for_each(|text| table[key] = value(text));
    }
    let kind = KINDS[usize::from(rule.what == What::Run)];
    edit_config(&places, |before| {
        let is_last_already = rules_in(&before.parse()?)
            .iter()
            .rfind(|(own, ..)| *own == kind)
            .is_some_and(|(.., last)| describe(kind, last) == describe(kind, &table));
        // Appended as text, so that comments at the end of the file stay above it.
        let gap = if before.is_empty() || before.ends_with("\n\n") {
            ""
        } else if before.ends_with('\n') {
            "\n"
        } else {
            "\n\n"
        };
        Ok((if is_last_already { before.into() } else { format!("{before}{gap}[[{kind}]]\n{table}") }, ()))
    })?;
    say!("{}\n  in {}", describe(kind, &table), escaped(places.config_file()));
    Ok(ExitCode::SUCCESS)
}

fn grant(rule: &NewRule, accesses: &[Access], places: &Places) -> Result<ExitCode> {
    let workspace = match &rule.workspace {
        Some(folder) => Some(resolve(folder)),
        None => super::load_policy(None)?.0.workspace().main_folder().cloned(),
    };
    let paths = rule.targets.iter().map(|target| target_path(target, places, Last::Follow));
    let of_paths = paths.flat_map(|path| accesses.iter().map(move |&access| Scope::path(access, &path, !rule.only)));
    let scopes: Vec<_> = of_paths.chain((rule.what == What::Run).then(|| Scope::command(&rule.targets))).collect();
    let fresh: Vec<_> =
        scopes.into_iter().map(|scope| Grant::new(scope, workspace.as_ref().map(Stored::new), None)).collect();
    grants::edit_grants(places, |grants| {
        grants.retain(|grant| !fresh.contains(grant));
        grants.extend(fresh.iter().cloned());
    })?;
    for grant in &fresh {
        say!("{}", describe_grant(grant, places));
    }
    Ok(ExitCode::SUCCESS)
}

/// Each rule with its kind and its index among that kind.
fn rules_in(document: &DocumentMut) -> Vec<(&'static str, usize, Table)> {
    let of_kind = |kind| {
        let tables =
            document.get(kind).cloned().and_then(|item| item.into_array_of_tables().ok()).into_iter().flatten();
        tables.enumerate().map(move |(index, table)| (kind, index, table))
    };
    KINDS.into_iter().flat_map(of_kind).collect()
}

fn strings(table: &Table, key: &str) -> Vec<String> {
    table
        .get(key)
        .and_then(Item::as_array)
        .into_iter()
        .flatten()
        .filter_map(|text| text.as_str())
        .map(escaped)
        .collect()
}

fn describe(kind: &str, table: &Table) -> String {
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

fn describe_grant(grant: &Grant, places: &Places) -> String {
    let workspace = grant
        .workspace
        .as_ref()
        .map_or("shells with no workspace".into(), |folder| places.as_word(&folder.to_canonical()));
    let session = grant.session.as_ref().map(|session| format!(", session {}", quoted(session))).unwrap_or_default();
    format!("allow {} (for {workspace}{session})", grant.scope.describe(places))
}

pub fn list() -> Result<ExitCode> {
    let places = Places::from_environment();
    let text = config::read_text(&places.config_file())?.unwrap_or_default();
    config::parse(&places.config_file(), &text, Layer::User, None)?;
    let rules: Vec<_> = rules_in(&text.parse()?).iter().map(|(kind, _, table)| describe(kind, table)).collect();
    let answers: Vec<_> = grants::load_grants(&places)?.iter().map(|grant| describe_grant(grant, &places)).collect();
    let mut numbers = 1..;
    for (heading, lines) in
        [(format!("Rules in {}", escaped(places.config_file())), rules), ("Saved answers".into(), answers)]
    {
        say!("{heading}:{}", if lines.is_empty() { " none" } else { "" });
        for (line, number) in lines.iter().zip(&mut numbers) {
            say!("{number:4}  {line}");
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Removes a table, and leaves the comments above it where they were.
fn remove_rule(text: &str, kind: &str, index: usize) -> Result<String> {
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

pub fn revoke(revocation: &Revocation) -> Result<ExitCode> {
    let places = Places::from_environment();
    let numbers: Vec<usize> = revocation.targets.iter().filter_map(|target| target.to_str()?.parse().ok()).collect();
    let paths: Vec<_> = revocation.targets.iter().map(|target| target_path(target, &places, Last::Follow)).collect();
    let typed = revocation.targets.iter().map(escaped);
    let patterns: Vec<_> = paths.iter().filter_map(|path| pattern_for(path, &places)).chain(typed).collect();
    let mut removed = Vec::new();
    let rule_count = edit_config(&places, |before| {
        let (rules, mut text) = (rules_in(&before.parse()?), before.to_owned());
        for (position, (kind, index, table)) in rules.iter().enumerate().rev() {
            if numbers.contains(&(position + 1)) || strings(table, "match").iter().all(|own| patterns.contains(own)) {
                text = remove_rule(&text, kind, *index)?;
                removed.push(describe(kind, table));
            }
        }
        Ok((text, rules.len()))
    })?;
    grants::edit_grants(&places, |grants| {
        let mut number = rule_count;
        grants.retain(|grant| {
            number += 1;
            let is_named = matches!(&grant.scope, Scope::Path { path, .. } if paths.contains(&path.to_canonical()));
            let goes = revocation.answers || is_named || numbers.contains(&number);
            removed.extend(goes.then(|| describe_grant(grant, &places)));
            !goes
        });
    })?;
    ensure!(revocation.answers || !removed.is_empty(), "nothing matches; `guarded-bashctl grants` lists what there is");
    for line in removed {
        say!("removed: {line}");
    }
    Ok(ExitCode::SUCCESS)
}

pub fn init(init: &Init) -> Result<ExitCode> {
    let places = Places::from_environment();
    let (file, text) = if init.project {
        let workspace = Workspace::around(&resolve(".".as_ref()), &places, &|_| false);
        (
            workspace.main_folder().context("there is no workspace here")?.as_path().join(WORKSPACE_FILE),
            include_str!("workspace.toml"),
        )
    } else {
        fs::create_dir_all(&places.config)?;
        (places.config_file(), include_str!("config.toml"))
    };
    match File::create_new(&file).and_then(|mut created| created.write_all(text.as_bytes())) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
            bail!("{} exists, and was left as it is", escaped(&file))
        }
        written => written.with_context(|| format!("cannot write {}", escaped(&file)))?,
    }
    say!("wrote {}", escaped(&file));
    Ok(ExitCode::SUCCESS)
}
