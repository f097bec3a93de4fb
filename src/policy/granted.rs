//! The grants that are in force for one shell.

use super::grants::{self, Grant, Scope, Stored};
use super::{Layer, Policy, Ruling, Verdict};
use anyhow::Result;
use std::sync::Arc;

impl Policy {
    /// Those that are for this workspace and session.
    pub(super) fn own_grants(&self, grants: Vec<Grant>) -> impl Iterator<Item = (usize, Grant)> {
        let workspace = self.workspace().main_folder().map(Stored::new);
        grants.into_iter().enumerate().filter(move |(_, grant)| {
            grant.workspace == workspace && grant.session.as_deref().is_none_or(|session| session == self.session())
        })
    }

    /// Picks up answers that were saved since the start, in this or another terminal.
    pub fn refresh_grants(&self) -> Result<()> {
        let fresh = grants::load_grants(self.places()).map(|grants| self.own_grants(grants).collect());
        let mut known = self.grants.write().expect("no panic under this lock");
        known.get_or_insert_default();
        fresh.map(|fresh| *known = Some(fresh))
    }

    fn with_grants<T>(&self, look: impl FnOnce(&[(usize, Grant)]) -> T) -> T {
        let known = || self.grants.read().expect("no panic under this lock");
        if known().is_none() {
            _ = self.refresh_grants();
        }
        look(known().as_deref().unwrap_or_default())
    }

    pub fn granted(&self) -> Vec<Scope> {
        self.with_grants(|grants| grants.iter().map(|(_, grant)| grant.scope.clone()).collect())
    }

    pub(super) fn grant_where(&self, covers: impl Fn(&Scope) -> bool) -> Option<Arc<Ruling>> {
        self.with_grants(|grants| {
            let (index, grant) = grants.iter().find(|(_, grant)| covers(&grant.scope))?;
            let name = if grant.session.is_some() { "granted for this session" } else { "granted for this workspace" };
            let file = format!("{}, grant", grants::grants_file(self.places()).display()).into();
            Some(Arc::new(Ruling { file, line: index + 1, ..Ruling::built_in(Verdict::Allow, Layer::Grant, name) }))
        })
    }
}
