//! The paths that a fence opens, and with which rights.

use super::{Rights, rights};
use crate::effects::Access;
use crate::path::{Canonical, Index};
use landlock::AccessFs;

/// A path that one fence opens beyond what the rules allow.
#[derive(Clone, Debug)]
pub struct Opening {
    pub path: Canonical,
    pub access: Access,
}

#[derive(Default)]
pub struct Plan {
    pub(super) rules: Index<Canonical, Rights>,
}

impl Plan {
    pub(super) fn rules(&self) -> impl Iterator<Item = (&Canonical, Rights)> {
        self.rules.values.iter().map(|(path, rights)| (path, *rights))
    }

    pub fn read_only(mut self) -> Self {
        let is_null = |path: &Canonical| path.as_bytes() == b"/dev/null";
        self.rules
            .values
            .iter_mut()
            .filter(|(path, _)| !is_null(path))
            .for_each(|(_, own)| *own &= rights(Access::Read));
        self
    }

    /// The folder or file whose rule lets this access through.
    pub fn opening_for(&self, access: Access, path: &Canonical) -> Option<&Canonical> {
        let wanted = rights(access) & !(AccessFs::Refer | AccessFs::ReadDir);
        let reaches = |root: &Canonical| access != Access::Delete || path != root;
        self.rules.at_or_above(path).find(|(root, own)| own.contains(wanted) && reaches(root)).map(|(root, _)| root)
    }

    /// Whether anything below this folder is opened.
    pub(super) fn opens_below(&self, folder: &Canonical) -> bool {
        self.rules.below(folder).next().is_some()
    }

    /// The paths that this plan opens and the other does not.
    pub fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Canonical> {
        let is_new = |(path, own): &(&Canonical, Rights)| !other.rights_at(path).contains(*own) && path.exists();
        self.rules().filter(is_new).map(|(path, _)| path)
    }

    pub(super) fn rights_at(&self, path: &Canonical) -> Rights {
        self.rules.at_or_above(path).fold(Rights::empty(), |all, (_, own)| all | *own)
    }
}
