//! From what arguments say to the paths that are really at stake.

use super::Moment;
use crate::effects::{Access, Effects, Manner, Trait, Use};
use crate::path::{Canonical, PathValue};
use crate::policy::{Query, Ruling, Verdict};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The paths that a use stands for: `cp a b folder` writes `folder/a` and `folder/b`.
pub fn targets(used: &Use, base: &Canonical) -> Vec<PathValue> {
    let typed = if used.path == "." && !used.within.as_os_str().is_empty() {
        used.within.clone()
    } else {
        used.within.join(&used.path)
    };
    if !used.receives.is_empty() {
        let folder = PathValue::new(&typed, base, used.receiver);
        if folder.canonical().is_folder() {
            let name = |source: &OsString| {
                Path::new(source).file_name().filter(|_| !source.as_bytes().ends_with(b"/.")).map(OsString::from)
            };
            return used
                .receives
                .iter()
                .map(|source| name(source).map_or_else(|| folder.clone(), |name| folder.join(name, used.last)))
                .collect();
        }
    }
    vec![PathValue::new(typed, base, used.last)]
}

/// False for a move, and for `find -name … -delete` and others that pick what they remove.
pub fn removes_everything(effects: &Effects, used: &Use) -> bool {
    let is_unfiltered = || {
        effects.entry == "find"
            && effects
                .options
                .iter()
                .all(|(name, _)| ["-delete", "-depth", "-mindepth", "-xdev", "-type"].contains(&&**name))
    };
    used.manner == Manner::MoveAway || !effects.has(Trait::Removes) || is_unfiltered()
}

/// False where there turns out to be nothing to ask about.
pub(super) fn is_real_access(query: &Query, ruling: &Ruling, moment: Moment) -> bool {
    let path = query.path.canonical();
    match query.manner {
        Manner::Guessed => {
            path.exists()
                || path.parent().is_some_and(|parent| parent.parent().is_some() && parent.exists())
                    && moment == Moment::Preflight
        }
        Manner::MakeFolder => !path.is_folder(),
        Manner::Execute => path.exists() && !path.is_folder(),
        // Only the fence can tell whether a file that is missing now is ever read.
        _ => {
            moment == Moment::Preflight
                || query.access != Access::Read
                || ruling.verdict == Verdict::Deny
                || path.exists()
        }
    }
}
