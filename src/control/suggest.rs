//! `suggest`: the smallest policy under which the logged refusals would have been allowed.

use super::config_file::{pattern_for, pattern_for_words, rule_table};
use super::log::Filter;
use super::say;
use crate::approval::distinct;
use crate::audit::{self, Outcome};
use crate::effects::Access;
use crate::path::Canonical;
use crate::policy::grants::{Scope, Stored};
use crate::policy::{CREDENTIALS, Policy, Verdict};
use crate::text::escaped;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

/// With this many files in one folder, the folder is the shorter rule.
const MANY: usize = 4;

fn condense(paths: &BTreeSet<Canonical>, policy: &Policy) -> Vec<Canonical> {
    let is_ordinary = |folder: &Canonical| {
        !policy.places().holds_home(folder)
            && folder.as_path().components().count() > 2
            && policy.guarded_below(folder, Access::Read).next().is_none()
    };
    let mut children: BTreeMap<Canonical, usize> = BTreeMap::new();
    paths.iter().filter_map(Canonical::parent).for_each(|folder| *children.entry(folder).or_default() += 1);
    let is_plain = |folder: &Canonical| {
        policy.plain_ruling(Access::Read, folder).name != CREDENTIALS && !policy.workspace().contains(folder)
    };
    let folders = children
        .into_iter()
        .filter(|(folder, count)| *count >= MANY && is_ordinary(folder) && is_plain(folder))
        .map(|(folder, _)| folder);
    let all: BTreeSet<_> = paths.iter().cloned().chain(folders).collect();
    all.iter().filter(|path| !path.ancestors().skip(1).any(|folder| all.contains(&folder))).cloned().collect()
}

pub fn run(filter: &Filter) -> Result<ExitCode> {
    let (policy, _) = super::load_policy(None)?;
    let entries = filter.select(audit::Reader::new(policy.places()).read_new());
    let (mut wanted, mut commands, mut left_out) = ([const { BTreeSet::new() }; 3], Vec::new(), Vec::new());
    for entry in entries.iter().filter(|entry| entry.outcome != Outcome::Allowed) {
        let was_declined = entry.answer.is_some();
        match entry.scope.as_ref().filter(|_| !was_declined) {
            Some(Scope::Path { access, path, .. }) if !policy.places().holds_home(&path.to_canonical()) => {
                let access = if access.0 == Access::Connect { Access::Write } else { access.0 };
                let is_new = policy.plain_ruling(access, &path.to_canonical()).verdict != Verdict::Allow
                    || entry.rule != "outside the workspace" && policy.workspace().contains(&path.to_canonical());
                wanted[access as usize].extend(is_new.then(|| path.to_canonical()));
            }
            Some(Scope::Command { command }) => {
                commands.extend(pattern_for_words(&command.iter().map(Stored::to_os_string).collect::<Vec<_>>(), false))
            }
            _ => left_out.push(format!("{} ({})", entry.what, if was_declined { "you said no" } else { &entry.rule })),
        }
    }

    let mut accesses_of: BTreeMap<Canonical, Vec<Access>> = BTreeMap::new();
    for access in [Access::Read, Access::Write, Access::Delete] {
        condense(&wanted[access as usize], &policy)
            .into_iter()
            .for_each(|path| accesses_of.entry(path).or_default().push(access));
    }
    say!("# Suggested from the log. Read it before you add it to your config.");
    let holds_credentials = |path: &Canonical| policy.plain_ruling(Access::Read, path).name == CREDENTIALS;
    let key = |(path, accesses): (&Canonical, &Vec<Access>)| (holds_credentials(path), accesses.clone());
    for group in distinct(accesses_of.iter().map(key)) {
        let patterns: Vec<_> = accesses_of
            .iter()
            .filter(|&own| key(own) == group)
            .filter_map(|(path, _)| pattern_for(path, policy.places()))
            .collect();
        let warning = if group.0 { "# These are credentials: any guarded command could then use them.\n" } else { "" };
        say!("\n{warning}[[path]]\n{}", rule_table(&patterns, &group.1, Verdict::Allow).to_string().trim_end());
    }
    if !commands.is_empty() {
        say!("\n[[command]]\n{}", rule_table(&distinct(commands), &[], Verdict::Allow).to_string().trim_end());
    }
    for (index, what) in distinct(left_out).iter().enumerate() {
        say!("{}# Left out: {}", if index == 0 { "\n" } else { "" }, escaped(what));
    }
    Ok(ExitCode::SUCCESS)
}
