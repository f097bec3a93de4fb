//! What `rm`, `mv` and programs that remove files would take.

use super::git::{Git, literal, work_tree_around};
use super::ignored::{MOST_BYTES, is_named_as_output};
use super::status::{Status, is_secret};
use super::{Assessor, MOST_FILES_KEPT, Stake};
use crate::effects::{Access, Effects, Manner};
use crate::judge::{removes_everything, targets};
use crate::path::Canonical;
use crate::text::quoted;
use std::collections::{BTreeMap, HashMap};

/// Past this many paths, asking git about everything is quicker.
const MOST_PATHSPECS: usize = 200;

/// What git said of the folders in which one process has removed files.
#[derive(Default)]
pub struct Snapshots(Vec<Snapshot>);

struct Snapshot {
    top: Canonical,
    folder: Canonical,
    status: Option<Status>,
}

impl Assessor<'_> {
    pub(super) fn removals(
        &self,
        effects: &Effects,
        folder: &Canonical,
        is_sweep: &dyn Fn() -> bool,
        stake: &mut Stake,
    ) {
        let (mut doomed, mut moved, mut destinations) = (Vec::new(), Vec::new(), Vec::new());
        for used in &effects.uses {
            let is_removed = used.access == Access::Delete && removes_everything(effects, used);
            let is_moved_over = used.manner == Manner::Plant && !effects.has_option("-n --no-clobber -b --backup");
            let is_destination = effects.entry == "mv" && used.manner == Manner::Plant;
            let is_lost = is_removed || is_moved_over;
            let paths = if is_lost || is_destination { targets(used, folder) } else { Vec::new() };
            for path in paths.iter().filter(|_| is_lost) {
                let path = path.canonical().clone();
                let Ok(file) = path.as_path().symlink_metadata() else { continue };
                let is_moved = used.manner == Manner::MoveAway;
                // rm itself refuses `.` and `..`.
                let is_refused = effects.entry == "rm"
                    && used
                        .path
                        .as_encoded_bytes()
                        .rsplit(|&byte| byte == b'/')
                        .find(|name| !name.is_empty())
                        .is_some_and(|name| matches!(name, b"." | b".."));
                if is_refused
                    || file.is_dir() && !(is_removed && used.recursive)
                    || !file.is_dir() && self.is_own_scratch(&path, &file)
                {
                    continue;
                }
                stake.losses.extend(self.loss_of_foundation(&path, is_moved));
                if is_moved { &mut moved } else { &mut doomed }.push(path);
            }
            destinations.extend(paths.into_iter().filter(|_| is_destination));
        }
        // What is removed from a temp folder or from build output is not kept, so it is kept on its way there.
        let is_output =
            |path: &Canonical| self.policy.workspace().folders.iter().any(|top| is_named_as_output(path, top));
        if destinations.iter().any(|path| self.policy.is_scratch(path.canonical())) {
            stake.needs_copies = true;
            doomed.append(&mut moved);
        } else if destinations.iter().any(|path| is_output(path.canonical())) {
            moved.retain(|path| !is_output(path));
            self.keep_if_small(moved, folder, stake);
        }
        doomed.extend(self.worktrees_inside(&doomed));
        let is_recursive = effects
            .uses
            .iter()
            .any(|used| used.recursive && used.manner == Manner::Plain && used.access == Access::Delete);
        self.remove_all(doomed, folder, &|| is_recursive || effects.entry == "rm" && is_sweep(), stake);
    }

    fn keep_if_small(&self, paths: Vec<Canonical>, folder: &Canonical, stake: &mut Stake) {
        let mut own = Stake::default();
        self.remove_all(paths, folder, &|| false, &mut own);
        if own.bytes <= MOST_BYTES.min(self.policy.settings.undo_bytes) && own.paths.len() <= MOST_FILES_KEPT {
            stake.needs_copies = true;
            stake.paths.append(&mut own.paths);
            stake.bytes += own.bytes;
        }
    }

    /// To the repository around it, a linked worktree is only an untracked or ignored folder.
    fn worktrees_inside(&self, doomed: &[Canonical]) -> Vec<Canonical> {
        let folders: Vec<_> = doomed.iter().filter(|path| path.is_folder()).collect();
        let is_inside = |tree: &Canonical| folders.iter().any(|folder| tree != *folder && tree.is_within(folder));
        let trees = (!folders.is_empty()).then(|| self.policy.workspace().linked_worktrees());
        trees.into_iter().flatten().filter(is_inside).collect()
    }

    /// The workspace itself, and its history.
    pub fn loss_of_foundation(&self, path: &Canonical, is_moved: bool) -> Option<String> {
        let workspace = self.policy.workspace();
        let verb = if is_moved { "moves away" } else { "removes" };
        let is_core_of = |git: &&Canonical| {
            let is_core = ["objects", "refs"].iter().any(|name| path.is_within(&git.entry(name)))
                && !path.is_within(&git.entry("refs/original"))
                && !path.as_bytes().ends_with(b".lock");
            let has_objects = || {
                walkdir::WalkDir::new(git.entry("objects"))
                    .into_iter()
                    .flatten()
                    .any(|entry| entry.file_type().is_file())
            };
            (git.is_within(path) || is_core) && has_objects()
        };
        match (
            workspace.folders.iter().find(|folder| folder.is_within(path)),
            workspace.git_folders.iter().find(is_core_of),
        ) {
            (Some(folder), _) => Some(format!("{verb} the whole workspace {}", quoted(folder))),
            (_, Some(git)) => Some(format!("{verb} the repository's history in {}", quoted(git))),
            _ => None,
        }
    }

    fn remove_all(
        &self,
        doomed: Vec<Canonical>,
        shown_from: &Canonical,
        is_sweep: &dyn Fn() -> bool,
        stake: &mut Stake,
    ) {
        let mut by_repository: BTreeMap<Option<Canonical>, Vec<Canonical>> = BTreeMap::new();
        let mut tops = HashMap::new();
        for path in doomed
            .into_iter()
            .filter(|path| !self.policy.is_scratch(path) || self.loss_of_foundation(path, false).is_some())
        {
            let parent = path.parent().unwrap_or_else(Canonical::root);
            let top = match path.entry(".git").exists() {
                true => Some(path.clone()),
                false => tops.entry(parent).or_insert_with_key(work_tree_around).clone(),
            };
            let top = top.filter(|top| !self.policy.places().holds_home(top));
            // A repository that goes whole is scratch, or ignored output of the one around it. A linked worktree is neither.
            let outer = path.parent().filter(|parent| {
                top.as_ref() == Some(&path)
                    && path.entry(".git").is_folder()
                    && self.policy.workspace().contains(parent)
            });
            by_repository.entry(outer.and_then(|parent| work_tree_around(&parent)).or(top)).or_default().push(path);
        }
        for (top, paths) in by_repository {
            let pathspecs: Vec<_> = paths.iter().map(literal).filter(|_| paths.len() <= MOST_PATHSPECS).collect();
            let status = top.as_ref().and_then(|top| {
                let mut status = Git::at(self, top)?.status(&pathspecs)?;
                status.find_ignored_work(&paths, top, self.policy.settings.undo_bytes);
                Some(status)
            });
            let history = top.map(|top| top.entry(".git"));
            let touches_history =
                |path: &Canonical| history.as_ref().is_some_and(|git| git.is_within(path) || path.is_within(git));
            let keeps_clean = status.is_none()
                || paths.iter().any(|path| touches_history(path) && !path.as_bytes().ends_with(b".lock"));
            let (status, first) = (status.unwrap_or_default(), stake.paths.len());
            paths.iter().for_each(|path| self.keep_tree(path, &status, keeps_clean, stake));

            // A file that was named is meant to go. One in a tree may have been forgotten.
            let kept = stake.paths[first..].iter().filter(|path| self.policy.workspace().contains(path));
            let edited: Vec<_> = kept.clone().filter(|path| status.is_edited(path)).cloned().collect();
            let secrets: Vec<_> = kept.filter(|path| is_secret(path) && !paths.contains(path)).cloned().collect();
            if !edited.is_empty() && is_sweep() {
                stake.lose("discards edits to", &edited, "file", shown_from);
            }
            stake.lose("deletes", &secrets, ".env file", shown_from);
        }
    }

    /// One file that a running program is about to remove or replace.
    pub fn single_removal(&self, path: &Canonical, is_sweep: bool, snapshots: &mut Snapshots) -> Stake {
        let mut stake = Stake::default();
        // A folder that goes by itself is empty.
        stake.losses.extend((!path.is_folder()).then(|| self.loss_of_foundation(path, false)).flatten());
        let is_file_at_stake =
            path.as_path().symlink_metadata().is_ok_and(|file| !file.is_dir() && !self.is_own_scratch(path, &file));
        let is_internal = path
            .ancestors()
            .any(|folder| ["__pycache__", "node_modules", ".git"].iter().any(|name| folder.name() == *name));
        if is_file_at_stake && !is_internal && !self.policy.is_scratch(path) {
            match self.status_around(path, snapshots) {
                Some(status) => {
                    self.keep_tree(path, status, false, &mut stake);
                    let workspace =
                        self.policy.workspace().main_folder().filter(|_| is_sweep && status.is_edited(path));
                    workspace.inspect(|top| stake.lose("discards edits to", std::slice::from_ref(path), "file", top));
                }
                None => self.keep_tree(path, &Status::default(), true, &mut stake),
            }
        }
        stake
    }

    /// Whether git could bring this file back as it is.
    pub fn is_committed(&self, path: &Canonical, snapshots: &mut Snapshots) -> bool {
        self.status_around(path, snapshots).is_some_and(|status| status.of(path).is_none())
    }

    /// Asks git about the file's folder and, after a few folders, about everything.
    fn status_around<'a>(&self, path: &Canonical, snapshots: &'a mut Snapshots) -> Option<&'a Status> {
        const MOST_SNAPSHOTS: usize = 3;
        let folder = path.parent()?;
        let top = work_tree_around(&folder).filter(|top| !self.policy.places().holds_home(top))?;
        let covers = |known: &Snapshot| known.top == top && path.is_within(&known.folder);
        if !snapshots.0.iter().any(covers) {
            let folder = if snapshots.0.len() >= MOST_SNAPSHOTS { top.clone() } else { folder };
            let status = Git::at(self, &top).and_then(|mut git| git.status(&[literal(&folder)]));
            snapshots.0.push(Snapshot { top: top.clone(), folder, status });
        }
        snapshots.0.iter().find(|known| covers(known))?.status.as_ref()
    }
}
