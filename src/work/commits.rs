//! Whether commits, or their changes, are also kept somewhere else.

use super::git::Git;
use crate::text::{first_few, quoted};
use bstr::ByteSlice;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub fn lines(text: Option<String>) -> Vec<String> {
    text.iter().flat_map(|text| text.lines()).map(String::from).collect()
}

impl Git<'_> {
    /// The commits up to `tip` that no ref reaches once those named are gone, nor any of `others`.
    pub fn orphans(&self, tip: &str, gone: &[String], others: &[String]) -> Vec<String> {
        let excluded = gone.iter().map(|name| format!("--exclude={name}"));
        let arguments =
            ["rev-list", tip, "--not"].map(String::from).into_iter().chain(others.iter().cloned()).chain(excluded);
        lines(self.line(arguments.chain(["--all".into()])))
    }

    /// Whether the work tree already holds the changes between two commits.
    pub fn has_applied(&self, range: &[&str]) -> bool {
        let patch = self.run([&["diff-tree", "-r", "-p", "--binary", "--root", "--no-commit-id"], range].concat());
        let check =
            ["-C".as_ref(), self.top.as_path().as_os_str(), "apply".as_ref(), "--reverse".as_ref(), "--check".as_ref()];
        patch.is_some_and(|patch| patch.is_empty() || self.run_with_input(check, &patch).is_some())
    }

    /// The looser test, for a stash that was applied and then edited or merged by hand.
    pub fn has_added_lines(&self, stash: &str) -> bool {
        let patch =
            self.run(["diff-tree", "-r", "-p", "-U0", "--no-prefix", &format!("{stash}^"), stash]).unwrap_or_default();
        let (mut present, mut added) = (HashSet::new(), 0);
        for line in patch.lines() {
            if let Some(name) = line.strip_prefix(b"+++ ") {
                let file = Some(self.top.entry(OsStr::from_bytes(name.trim_ascii_end())))
                    .filter(|file| file.as_path().is_file());
                present =
                    file.and_then(|file| std::fs::read(file).ok()).unwrap_or_default().lines().map(Vec::from).collect();
            } else if line.starts_with(b"Binary files")
                || line.strip_prefix(b"+").inspect(|_| added += 1).is_some_and(|text| !present.contains(text))
            {
                return false;
            }
        }
        added > 0
    }

    /// Merged by squashing, rebasing or picking.
    pub fn is_merged_otherwise(&self, tip: &str) -> bool {
        let changes_files = |base: &String| self.run(["diff-tree", "--quiet", "-r", base, tip]).is_none();
        let Some(base) = self.line(["merge-base", "HEAD", tip]).filter(changes_files) else { return false };
        let unpicked =
            self.line(["rev-list", "--cherry-pick", "--right-only", "--no-merges", &format!("HEAD...{tip}")]);
        unpicked.is_some_and(|commits| commits.is_empty()) || self.has_applied(&[&base, tip])
    }

    pub fn subjects(&self, commits: &[String]) -> String {
        let subject = |commit: &String| {
            self.line(["log", "-1", "--no-show-signature", "--format=%s", commit]).map(quoted).unwrap_or_default()
        };
        first_few(
            commits.iter().enumerate().map(|(index, commit)| if index < 3 { subject(commit) } else { String::new() }),
            3,
        )
    }
}
