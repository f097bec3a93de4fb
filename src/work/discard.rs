//! git commands that overwrite files in the work tree.

use super::clean::{clean, remove_submodules, remove_worktree};
use super::git::Git;
use super::status::{Standing, Status};
use super::{Assessor, Stake};
use crate::effects::Effects;
use crate::path::{Canonical, Last};
use bstr::ByteSlice;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

pub const FORCE: &str = "-f --force";
pub const UNREADABLE: &str = "may discard edits: the repository's state cannot be read";
const UNFINISHED: [&str; 6] =
    ["MERGE_HEAD", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

/// Files that are about to be replaced from a commit, or without one, from the index.
struct Overwrite<'a> {
    source: Option<&'a OsStr>,
    /// None means all.
    pathspecs: &'a [OsString],
    /// False where the user picks each change, or names the very file.
    asks: bool,
    /// git stops by itself at an edit that has not been staged.
    spares_unstaged: bool,
}

pub fn assess<'a>(
    effects: &Effects,
    folder: &Canonical,
    git: &dyn Fn() -> Option<Git<'a>>,
    stake: &mut Stake,
) -> Option<()> {
    let (operands, head) = (&effects.operands[..], OsStr::new("HEAD"));
    let first = operands.first().map(OsString::as_os_str);
    let everything = Overwrite { source: first.or(Some(head)), pathspecs: &[], asks: true, spares_unstaged: false };
    let asks = !effects.has_option("-p --patch");
    let overwrite = match effects.entry.strip_prefix("git ")? {
        "reset" if effects.has_option("--hard") => everything,
        "reset" if effects.has_option("--merge") => Overwrite { spares_unstaged: true, ..everything },
        "rebase" if effects.has_option("--abort --skip") => Overwrite { source: Some(head), ..everything },
        "read-tree" if effects.has_option("--reset") && effects.has_option("-u") => everything,
        "switch" if effects.has_option("-f --force --discard-changes") => everything,
        "checkout-index" if effects.has_option(FORCE) => {
            Overwrite { source: None, pathspecs: operands, asks, ..everything }
        }
        "rm" if effects.has_option(FORCE) && !effects.has_option("--cached -n --dry-run") => {
            Overwrite { source: Some(head), pathspecs: operands, asks: effects.has_option("-r"), ..everything }
        }
        "restore" if !effects.has_option("-S --staged") || effects.has_option("-W --worktree") => {
            let source =
                effects.values_of("-s --source").last().flatten().or(effects.has_option("-S --staged").then_some(head));
            Overwrite { source, pathspecs: operands, asks, ..everything }
        }
        "checkout" => {
            let names_commit = match effects.operands_before_dashes {
                Some(before) => before > 0,
                None if operands.len() == 1
                    && !effects.has_option(FORCE)
                    && !could_be_path(&operands[0], effects, folder) =>
                {
                    return None;
                }
                None => first.is_some_and(|first| first == "-" || git().and_then(|git| git.commit(first)).is_some()),
            };
            match &operands[usize::from(names_commit)..] {
                [] if effects.has_option(FORCE) => everything,
                [] if asks && !effects.has_option("--pathspec-from-file") => return None,
                pathspecs => Overwrite { source: first.filter(|_| names_commit), pathspecs, asks, ..everything },
            }
        }
        "clean" if !effects.has_option("-n --dry-run") => return clean(effects, git()?, stake),
        "submodule deinit" if effects.has_option(FORCE) => return remove_submodules(effects, git()?, stake),
        "worktree remove" => return remove_worktree(effects, &git()?, stake),
        _ => return None,
    };
    overwrite.assess(git()?, stake)
}

/// A word that names no file can only be a branch, and git need not be asked.
fn could_be_path(word: &OsStr, effects: &Effects, folder: &Canonical) -> bool {
    let exists = |within: &std::path::PathBuf| folder.resolve(within.join(word), Last::Keep).exists();
    word.as_bytes().find_byteset("*?[:").is_some() || effects.within.iter().any(exists)
}

impl Git<'_> {
    /// Drops the files whose present content is what HEAD, the stash or a recent branch has at that path.
    fn without_saved(&self, files: &mut Vec<Canonical>) -> Option<()> {
        let names: Vec<_> =
            files.iter().map(|file| crate::path::below(file.as_bytes(), self.top.as_bytes())).collect::<Option<_>>()?;
        names.iter().all(|name| !name.contains(&b'\n')).then_some(()).filter(|()| (1..=500).contains(&names.len()))?;
        let tips = self.line(["for-each-ref", "--sort=-committerdate", "--count=30", "--format=%(objectname)"])?;
        let questions = tips
            .lines()
            .chain(["HEAD"])
            .flat_map(|tip| names.iter().map(move |name| [tip.as_bytes(), b":", name, b"\n"].concat()));
        let saved =
            self.run_with_input(["cat-file", "--batch-check=%(objectname)"], &questions.flatten().collect::<Vec<_>>())?;
        let saved: HashSet<_> = saved.lines().zip((0..names.len()).cycle()).collect();
        let regular = files.iter().filter(|file| !file.as_path().is_symlink());
        let blobs =
            self.run([OsStr::new("hash-object"), "--".as_ref()].into_iter().chain(regular.map(AsRef::as_ref)))?;
        let (mut blobs, mut index) = (blobs.lines(), 0..);
        files.retain(|file| {
            let blob = match std::fs::read_link(file) {
                Ok(target) => self.run_with_input(["hash-object", "--stdin"], target.as_os_str().as_bytes()),
                Err(_) => blobs.next().map(Vec::from),
            };
            !index.next().zip(blob).is_some_and(|(index, blob)| saved.contains(&(blob.trim_ascii_end(), index)))
        });
        Some(())
    }
}

impl Overwrite<'_> {
    fn assess(&self, mut git: Git, stake: &mut Stake) -> Option<()> {
        // filter-branch has a work tree of its own.
        if git.assessor.policy.is_scratch(&git.top) || git.folder.as_bytes().contains_str("/.git-rewrite/") {
            return None;
        }
        let Some(status) = git.status(self.pathspecs) else {
            let is_repository = git.line(["rev-parse", "--is-inside-work-tree"]).is_some_and(|answer| answer == "true");
            stake.losses.extend(is_repository.then(|| UNREADABLE.into()));
            return None;
        };
        let is_replaced = |standing| {
            standing == Standing::Conflicted
                || standing == Standing::Edited && !self.spares_unstaged
                || standing == Standing::Staged && self.source.is_some()
        };
        let replaced = status.paths(|path, standing| is_replaced(standing) && !path.is_folder());
        // While a merge or rebase is unfinished, what is staged is its own work.
        let is_unfinished = || {
            let folder = git
                .run(["rev-parse", "--absolute-git-dir"])
                .map(|folder| Canonical::from_kernel(OsStr::from_bytes(folder.trim_ascii_end())));
            folder.is_some_and(|folder| UNFINISHED.iter().any(|name| folder.entry(name).exists()))
        };
        let counts_staged = replaced.iter().any(|path| status.0[path] == Standing::Staged) && !is_unfinished();
        let is_edit = |path: &&Canonical| {
            status.0[*path] == Standing::Edited || counts_staged && status.0[*path] == Standing::Staged
        };
        let mut edits: Vec<_> = replaced.iter().filter(is_edit).cloned().collect();

        let mut in_the_way = Vec::new();
        if let Some(source) = self.source.filter(|source| *source != "HEAD").and_then(|source| git.commit(source)) {
            let listing = git.run(["ls-tree", "-r", "-z", "--full-tree", "--name-only", &source]).unwrap_or_default();
            let incoming: HashSet<_> =
                listing.split_str("\0").map(|name| git.top.entry(OsStr::from_bytes(name))).collect();
            in_the_way = status.paths(|path, standing| {
                matches!(standing, Standing::Untracked | Standing::Ignored) && incoming.contains(path)
            });
        }
        git.without_saved(&mut edits);
        replaced.iter().chain(&in_the_way).for_each(|path| git.assessor.keep_file(path, stake));
        if self.asks {
            stake.lose("discards edits to", &edits, "file", &git.folder);
            stake.lose("overwrites", &in_the_way, "untracked file", &git.folder);
        }
        Some(())
    }
}

impl Assessor<'_> {
    /// Even if this run made it: an edit of a moment ago is no scratch file.
    pub(super) fn keep_file(&self, path: &Canonical, stake: &mut Stake) {
        stake.needs_copies = true;
        Assessor::new(self.policy, self.strength, None).keep_tree(path, &Status::default(), true, stake);
    }
}
