//! What is known of the shell at one point of the text: above all, where it is.

use crate::path::{Canonical, Last, Lexical, PathValue};
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

static HAS_CDPATH: LazyLock<bool> = LazyLock::new(|| std::env::var_os("CDPATH").is_some_and(|value| !value.is_empty()));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    pub logical: PathBuf,
    pub real: Canonical,
}

/// Where earlier steps may have made, moved or removed a link.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub anywhere: bool,
    at: Rc<Vec<Lexical>>,
}

#[derive(Clone, Debug)]
pub struct State {
    pub folder: Option<Folder>,
    pub previous: Option<Folder>,
    pub stack: Vec<Option<Folder>>,
    pub home: Option<OsString>,
    /// Shared, since the state is copied for each branch and subshell.
    pub functions: Rc<HashSet<Vec<u8>>>,
    pub changes: Changes,
    pub is_conditional: bool,
    pub may_have_exited: bool,
    pub exits_on_error: bool,
    pub expands_plainly: bool,
    pub has_cdpath: bool,
    /// A name may no longer lead to the installed program.
    pub has_own_path: bool,
}

impl Changes {
    pub fn note(&mut self, path: Lexical) {
        self.anywhere |= self.at.len() == 32;
        if !self.anywhere && !self.at.contains(&path) {
            Rc::make_mut(&mut self.at).push(path);
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.anywhere && self.at.is_empty()
    }

    /// Whether the path could lead elsewhere by the time it is used.
    pub fn may_redirect(&self, path: &PathValue, base: &Canonical) -> bool {
        let typed = Path::new(path.typed().as_os_str());
        let is_name = |part: &Component| matches!(part, Component::Normal(_));
        let climbs_back = typed.components().skip_while(|part| !is_name(part)).any(|part| part == Component::ParentDir);
        (path.goes_through_link() || climbs_back) && self.touch(typed, base.as_path())
    }

    fn touch(&self, typed: &Path, base: &Path) -> bool {
        let is_changed =
            |part: &Path| self.at.iter().any(|at| Lexical::new(part, base).as_path().starts_with(at.as_path()));
        self.anywhere || typed.ancestors().filter(|part| !part.as_os_str().is_empty()).any(is_changed)
    }
}

impl State {
    pub fn new(folder: Option<&Canonical>, logical: &Path, home: &Path) -> Self {
        Self {
            folder: folder.map(|real| Folder { logical: logical.into(), real: real.clone() }),
            previous: None,
            stack: Vec::new(),
            home: Some(home.into()),
            functions: Rc::default(),
            changes: Changes::default(),
            is_conditional: false,
            may_have_exited: false,
            exits_on_error: false,
            expands_plainly: true,
            has_cdpath: *HAS_CDPATH,
            has_own_path: false,
        }
    }

    pub fn is_sure(&self) -> bool {
        !self.is_conditional && !self.may_have_exited
    }

    pub fn conditional(&self) -> Self {
        Self { is_conditional: true, ..self.clone() }
    }

    /// After code that cannot be seen has run in this shell.
    pub fn forget(&mut self) {
        (self.folder, self.previous, self.home) = (None, None, None);
        self.stack.clear();
        self.changes.anywhere = true;
        self.expands_plainly = false;
    }

    /// Keeps what holds whether or not a branch ran.
    pub fn merge(&mut self, branch: Self) {
        fn keep_if_same<T: PartialEq + Default>(own: &mut T, other: T) {
            if *own != other {
                *own = T::default();
            }
        }
        self.take_changes(&branch);
        keep_if_same(&mut self.folder, branch.folder);
        keep_if_same(&mut self.previous, branch.previous);
        keep_if_same(&mut self.stack, branch.stack);
        keep_if_same(&mut self.home, branch.home);
        self.functions = branch.functions;
        self.may_have_exited |= branch.may_have_exited;
        self.exits_on_error |= branch.exits_on_error;
        self.expands_plainly &= branch.expands_plainly;
        self.has_cdpath |= branch.has_cdpath;
        self.has_own_path |= branch.has_own_path;
    }

    /// All that outlasts a subshell.
    pub fn take_changes(&mut self, subshell: &Self) {
        self.changes.anywhere |= subshell.changes.anywhere;
        if !Rc::ptr_eq(&self.changes.at, &subshell.changes.at) {
            subshell.changes.at.iter().for_each(|path| self.changes.note(path.clone()));
        }
    }

    pub fn define(&mut self, functions: impl IntoIterator<Item = Vec<u8>>) {
        Rc::make_mut(&mut self.functions).extend(functions);
    }

    pub fn assign(&mut self, variable: &[u8]) {
        match variable {
            b"HOME" => self.home = None,
            b"PWD" => self.folder = None,
            b"OLDPWD" => self.previous = None,
            b"PATH" => self.has_own_path = true,
            b"CDPATH" => self.has_cdpath = true,
            b"IFS" | b"GLOBIGNORE" => self.expands_plainly = false,
            _ => {}
        }
    }

    /// Where `cd` would arrive.
    pub fn destination(&self, target: &OsStr, is_physical: bool) -> Option<Folder> {
        let target = Path::new(target);
        let from = match (&self.folder, target.components().next()) {
            (_, Some(Component::RootDir)) => &Folder { logical: "/".into(), real: Canonical::root() },
            (_, Some(Component::Normal(_))) if self.has_cdpath => return None,
            (folder, _) => folder.as_ref()?,
        };
        let logical = Lexical::new(target, &from.logical);
        let real =
            if is_physical { from.real.resolve(target, Last::Follow) } else { Canonical::new(logical.as_path()) };
        let is_plain_folder = real.as_path() == logical.as_path() && real.is_folder();
        let logical = if is_physical { real.as_path() } else { logical.as_path() }.into();
        (is_plain_folder || !self.changes.touch(target, &from.logical)).then_some(Folder { logical, real })
    }

    /// Moves the shell. If the move may fail, the base is unknown, and the state after success is returned.
    pub fn enter(&mut self, destination: Option<Folder>) -> Option<Self> {
        let may_fail = destination.as_ref().is_some_and(|folder| !folder.real.is_folder());
        self.previous = std::mem::replace(&mut self.folder, destination);
        let succeeded = may_fail.then(|| self.clone());
        if may_fail {
            (self.folder, self.previous) = (None, None);
            self.stack.clear();
        }
        succeeded
    }
}
