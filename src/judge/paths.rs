//! The findings on the paths that a step names.

use super::uses::is_real_access;
use super::{Finding, Judge, Moment, removes_everything, targets};
use crate::effects::{Access, Manner, Use, Word};
use crate::path::{Canonical, Last, PathValue};
use crate::policy::{Actor, Layer, Query, Verdict};
use crate::preflight::{Deferred, Step};
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

impl Judge<'_> {
    pub(super) fn path_findings(
        self,
        step: &Step,
        moment: Moment,
        findings: &mut Vec<Finding>,
        deferred: &mut Vec<Deferred>,
    ) {
        let name = step
            .words
            .first()
            .and_then(Word::value)
            .and_then(|program| Path::new(program).file_name().or(Some(program)));
        let actor = name.map_or_else(Actor::shell, |name| Actor::with_effects(&name.to_string_lossy(), &step.effects));
        let mut emptied: HashMap<Canonical, HashSet<OsString>> = HashMap::new();
        for used in &step.effects.uses {
            let Some(base) =
                step.folder.clone().or_else(|| used.within.join(&used.path).is_absolute().then(Canonical::root))
            else {
                continue;
            };
            for path in targets(used, &base) {
                if step.earlier.may_redirect(&path, &base) {
                    deferred.push(Deferred {
                        line: step.line,
                        text: path.to_string(),
                        why: "an earlier step may relink it",
                    });
                    continue;
                }
                let is_whole_tree =
                    used.recursive && (used.access != Access::Delete || removes_everything(&step.effects, used));
                let query = Query {
                    manner: used.manner,
                    is_whole_tree,
                    folder: Some(&base),
                    ..Query::new(used.access, &path, &actor)
                };
                if is_whole_tree && used.access == Access::Delete && used.manner == Manner::Plain {
                    emptied
                        .entry(path.canonical().parent().unwrap_or_else(Canonical::root))
                        .or_default()
                        .insert(path.canonical().name().into());
                }
                let mut finding = self.access(&query);
                finding.set_recursive(used.recursive);
                // `grep -r word *` names a link only by chance. The fence has the search pass over it.
                let is_crossed_link = || {
                    actor.is_searcher
                        && used.recursive
                        && step.effects.uses.len() > 2
                        && self.0.settings.wants_fence()
                        && path.goes_through_link()
                        && !self.0.workspace().contains(path.canonical())
                        && self.0.workspace().contains(&base.resolve(&used.path, Last::Keep))
                };
                let is_idle_look = || {
                    step.is_probe
                        && used.access == Access::Read
                        && finding.ruling.layer == Layer::Fallback
                        && !path.canonical().exists()
                };
                if finding.verdict() != Verdict::Allow
                    && (is_idle_look() || is_crossed_link() || !is_real_access(&query, &finding.ruling, moment))
                {
                    continue;
                }
                self.veil(&mut finding, used, &base, findings);
                findings.push(finding);
                findings.extend(self.guarded_inside(&query));
            }
        }
        findings.extend(emptied.into_iter().filter_map(|(folder, names)| self.wipe(&folder, &names, &actor)));
    }

    /// `rm -rf ~/*` names everything in the home, which is to wipe it.
    fn wipe(self, folder: &Canonical, names: &HashSet<OsString>, actor: &Actor) -> Option<Finding> {
        if !self.0.places().holds_home(folder) {
            return None;
        }
        let entries = || std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let is_all = names.len() > 1
            && entries().filter(|name| !name.as_bytes().starts_with(b".")).all(|name| names.contains(&name))
            && folder.exists();
        let path = folder.clone().into();
        (is_all || names.contains(OsStr::new("*")))
            .then(|| self.access(&Query { is_whole_tree: true, ..Query::new(Access::Delete, &path, actor) }))
    }

    /// A glob reads the folder it looks in. If that is private, so are the names it matched.
    fn veil(self, finding: &mut Finding, used: &Use, base: &Canonical, findings: &mut Vec<Finding>) {
        let Some(glob) = &used.glob else { return };
        let is_fixed = |part: &&Path| !part.as_os_str().as_bytes().iter().any(|byte| b"*?[".contains(byte));
        let listed = Path::new(glob)
            .ancestors()
            .find(is_fixed)
            .filter(|part| !part.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let listing =
            self.access(&Query::new(Access::Read, &PathValue::new(listed, base, Last::Follow), &Actor::shell()));
        if listing.verdict() != Verdict::Allow {
            finding.set_veil(PathValue::new(glob, base, Last::Keep));
            findings.push(listing);
        }
    }
}
