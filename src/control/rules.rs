//! `allow`, `deny`, `grants` and `revoke`.

use super::config_file::{
    KINDS, describe, edit_config, pattern_for, pattern_for_words, remove_rule, rule_table, rules_in, strings,
};
use super::{resolve, say};
use crate::context::{Places, current_folder};
use crate::effects::Access;
use crate::path::{Canonical, Last};
use crate::policy::grants::{self, Grant, Scope, Stored};
use crate::policy::{Verdict, WORKSPACE_FILE, config};
use crate::text::{escaped, quoted};
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use toml_edit::value;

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

fn target_path(target: &OsString, places: &Places, last: Last) -> Canonical {
    let path = Path::new(target);
    let path = path.strip_prefix("~").map_or(path.into(), |rest| places.home.as_path().join(rest));
    current_folder().unwrap_or_else(Canonical::root).resolve(path, last)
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
    config::parse(&places.config_file(), &text)?;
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
