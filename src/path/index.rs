//! Values by path, found from a path above or below.

use super::{Canonical, below};
use foldhash::{HashMap, HashSet};
use std::borrow::Borrow;
use std::hash::Hash;

pub struct Index<Key, Value> {
    pub values: HashMap<Key, Value>,
    /// The folders that have, or had, something below them. Most have not.
    folders: HashSet<Box<[u8]>>,
}

impl<Key, Value> Default for Index<Key, Value> {
    fn default() -> Self {
        Self { values: HashMap::default(), folders: HashSet::default() }
    }
}

/// From the root down to the path itself.
fn lineage(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let ends = (1..=path.len()).filter(|&end| end == 1 || path.get(end).is_none_or(|&byte| byte == b'/'));
    ends.map(|end| &path[..end])
}

impl<Key: Borrow<[u8]> + Eq + Hash, Value: Default> Index<Key, Value> {
    pub fn entry(&mut self, path: Key) -> &mut Value {
        for folder in lineage(path.borrow()).rev().skip(1) {
            if self.folders.contains(folder) {
                break;
            }
            self.folders.insert(folder.into());
        }
        self.values.entry(path).or_default()
    }

    /// The outermost comes first.
    pub fn at_or_above<'a>(&'a self, path: &Canonical) -> impl Iterator<Item = (&'a Key, &'a Value)> {
        lineage(path.as_bytes()).filter_map(|folder| self.values.get_key_value(folder))
    }

    /// In no order.
    pub fn below(&self, folder: &Canonical) -> impl Iterator<Item = (&Key, &Value)> {
        let candidates = self.folders.contains(folder.as_bytes()).then_some(&self.values).into_iter().flatten();
        candidates.filter(|(path, _)| below((*path).borrow(), folder.as_bytes()).is_some_and(|rest| !rest.is_empty()))
    }
}
