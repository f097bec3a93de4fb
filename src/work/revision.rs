//! `git show HEAD:file > file`, which is a checkout in other words. The shell empties the file before git starts.

use super::discard::UNREADABLE;
use super::git::{Git, literal, work_tree_around};
use super::{Assessor, Stake};
use crate::path::Canonical;
use std::ffi::OsStr;

pub const REVISION_PRINTERS: [&str; 2] = ["show", "cat-file"];

/// Whether a command, before it is expanded, has git print a committed file into this one.
pub fn prints_revision(command: &str, file: &OsStr) -> bool {
    let (command, redirections) = command.split_once('>').unwrap_or_default();
    let mut words = command.split_whitespace().skip_while(|word| *word != "git");
    // For the redirection of a loop or a group, bash still shows the command before it.
    (redirections.contains('$') || redirections.contains(&*file.to_string_lossy()))
        && words.any(|word| REVISION_PRINTERS.contains(&word))
        && words.any(|word| word.contains(':') && !word.starts_with('-'))
}

impl Assessor<'_> {
    pub fn replacement_by_revision(&self, path: &Canonical) -> Option<Stake> {
        let top = work_tree_around(&path.parent()?).filter(|top| !self.policy.is_scratch(top))?;
        let (mut git, mut stake) = (Git::at(self, &top)?, Stake::default());
        let Some(status) = git.status(&[literal(path)]) else {
            self.keep_file(path, &mut stake);
            stake.losses.push(UNREADABLE.into());
            return Some(stake);
        };
        status.is_edited(path).then_some(())?;
        // One revision may follow another into the same file.
        let blob = git.line([OsStr::new("hash-object"), "--".as_ref(), path.as_ref()]);
        if blob.is_none_or(|blob| git.run(["cat-file", "-e", &blob]).is_none()) {
            self.keep_file(path, &mut stake);
            stake.lose("discards edits to", std::slice::from_ref(path), "file", &top);
        }
        Some(stake)
    }
}
