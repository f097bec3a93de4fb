//! git commands that remove whole files and trees from the work tree.

use super::discard::FORCE;
use super::git::Git;
use super::status::{Standing, Status, is_secret};
use super::{Assessor, Stake};
use crate::effects::Effects;
use crate::path::{Canonical, Last};
use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// git quotes a name that holds a quote, a backslash or a control character, as C does.
fn unquote(name: &[u8]) -> Vec<u8> {
    let Some(mut rest) = name.strip_prefix(b"\"").and_then(|name| name.strip_suffix(b"\"")) else { return name.into() };
    let mut plain = Vec::new();
    while let Some((byte, after)) = match rest {
        [b'\\', a @ b'0'..=b'3', b, c, after @ ..] => Some(((a & 3) << 6 | (b & 7) << 3 | c & 7, after)),
        [b'\\', letter, after @ ..] => Some((b"abtnvfr".find_byte(*letter).map_or(*letter, |at| at as u8 + 7), after)),
        _ => rest.split_first().map(|(byte, after)| (*byte, after)),
    } {
        plain.push(byte);
        rest = after;
    }
    plain
}

pub fn clean(effects: &Effects, mut git: Git, stake: &mut Stake) -> Option<()> {
    if git.assessor.policy.is_scratch(&git.top) {
        return None;
    }
    let mut arguments: Vec<OsString> = vec!["clean".into(), "--dry-run".into()];
    for (name, value) in effects
        .options
        .iter()
        .filter(|(name, _)| ["-d", "-x", "-X", "-f", "--force", "-e", "--exclude"].contains(&&**name))
    {
        arguments.extend([name.into()].into_iter().chain(value.clone()));
    }
    arguments.extend(["--".into()].into_iter().chain(effects.operands.iter().cloned()));
    let listing = git.run(arguments)?;
    let names = listing.lines().filter_map(|line| line.strip_prefix(b"Would remove ")).map(unquote);
    let doomed: Vec<_> = names
        .map(|name| git.folder.resolve(OsStr::from_bytes(name.trim_end_with(|letter| letter == '/')), Last::Keep))
        .collect();
    let mut status = if doomed.is_empty() { return None } else { git.status(&effects.operands)? };
    status.find_ignored_work(&doomed, &git.top, git.assessor.policy.settings.undo_bytes);
    remove_trees(git.assessor, &doomed, &status, &git.folder, stake);
    if effects.has_option("-i --interactive") {
        stake.losses.clear();
    }
    Some(())
}

pub fn remove_worktree(effects: &Effects, git: &Git, stake: &mut Stake) -> Option<()> {
    let name = effects.operands.first()?;
    let listing = git.run(["worktree", "list", "--porcelain"])?;
    let mut trees = listing
        .lines()
        .filter_map(|line| line.strip_prefix(b"worktree "))
        .map(|path| Canonical::new(OsStr::from_bytes(path)));
    let top = trees.find(|top| *top == git.folder.resolve(name, Last::Follow) || top.as_path().ends_with(name))?;
    let mut status = Git::at(git.assessor, &top)?.status(&[])?;
    // Unforced, git itself objects to all but ignored files.
    status.0.retain(|_, standing| effects.has_option(FORCE) || *standing == Standing::Ignored);
    remove_trees(git.assessor, &[top], &status, &git.folder, stake);
    Some(())
}

pub fn remove_submodules(effects: &Effects, mut git: Git, stake: &mut Stake) -> Option<()> {
    for top in git.status(&effects.operands)?.paths(|path, standing| standing == Standing::Edited && path.is_folder()) {
        let status = Git::at(git.assessor, &top)?.status(&[])?;
        remove_trees(git.assessor, &[top], &status, &git.folder, stake);
    }
    Some(())
}

fn remove_trees(assessor: &Assessor, roots: &[Canonical], status: &Status, shown_from: &Canonical, stake: &mut Stake) {
    roots.iter().for_each(|root| assessor.keep_tree(root, status, false, stake));
    let files: Vec<_> = stake.paths.iter().filter(|path| !path.is_folder()).cloned().collect();
    let those = |is_wanted: &dyn Fn(&Canonical, Standing) -> bool| {
        files
            .iter()
            .filter(|path| status.of(path).is_some_and(|standing| is_wanted(path, standing)))
            .cloned()
            .collect::<Vec<_>>()
    };
    stake.lose(
        "discards edits to",
        &those(&|_, standing| matches!(standing, Standing::Edited | Standing::Staged)),
        "file",
        shown_from,
    );
    stake.lose("deletes", &those(&|_, standing| standing == Standing::Untracked), "untracked file", shown_from);
    stake.lose(
        "deletes",
        &those(&|path, standing| matches!(standing, Standing::Ignored | Standing::IgnoredWork) && is_secret(path)),
        ".env file",
        shown_from,
    );
}
