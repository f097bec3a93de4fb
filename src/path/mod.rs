//! The path value: one path as typed, lexical and canonical. Nothing else in the program normalises a path.

mod index;
mod resolve;
mod survey;

use crate::text::quoted;
use std::borrow::Borrow;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

pub use index::Index;
pub use survey::Survey;

/// Whether a link in the last place is followed. `link/` is followed either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Last {
    Follow,
    Keep,
}

/// As the user or program gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Typed(OsString);

/// Absolute, with `.` and `..` worked out on the text alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lexical(PathBuf);

/// Where the kernel would end up. This form alone decides inside or outside.
#[derive(Clone, Debug, Eq, PartialOrd, Ord)]
pub struct Canonical(PathBuf);

// There is one spelling of each, so the bytes will do, and they compare far faster than components.
impl PartialEq for Canonical {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Borrow<[u8]> for Canonical {
    fn borrow(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl std::hash::Hash for Canonical {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathValue {
    typed: Typed,
    lexical: Lexical,
    canonical: Canonical,
}

impl Typed {
    pub fn as_os_str(&self) -> &OsStr {
        &self.0
    }
}

impl Lexical {
    pub fn new(typed: &Path, base: &Path) -> Self {
        let [typed, base] = [typed, base].map(|path| path.as_os_str().as_bytes());
        let mut path = Vec::with_capacity(base.len() + typed.len() + 2);
        let parts = [if typed.starts_with(b"/") { b"" } else { base }, typed];
        for name in parts.iter().flat_map(|part| part.split(|&byte| byte == b'/')) {
            match name {
                b"" | b"." => {}
                b".." => path.truncate(path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)),
                _ => [b"/", name].iter().for_each(|part| path.extend_from_slice(part)),
            }
        }
        path.extend(path.is_empty().then_some(b'/'));
        Self(OsString::from_vec(path).into())
    }

    pub fn as_path(&self) -> &Path {
        &self.0
    }
}

impl Canonical {
    /// Resolves an absolute path.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::root().resolve(path, Last::Follow)
    }

    pub fn root() -> Self {
        Self(PathBuf::from("/"))
    }

    /// For a path that the kernel has just reported, such as a process's working folder.
    pub fn from_kernel(path: impl AsRef<Path>) -> Self {
        Self(Lexical::new(path.as_ref(), Path::new("/")).0)
    }

    /// Resolves a path for a process whose working folder this is.
    pub fn resolve(&self, path: impl AsRef<Path>, last: Last) -> Self {
        Self(resolve::resolve(&self.0, path.as_ref(), last))
    }

    /// The entry of this name in this folder, not followed if it is a link.
    pub fn entry(&self, name: impl AsRef<OsStr>) -> Self {
        let separator: &[u8] = if self.as_bytes() == b"/" { b"" } else { b"/" };
        Self(OsString::from_vec([self.as_bytes(), separator, name.as_ref().as_bytes()].concat()).into())
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.parent().map(|parent| Self(parent.into()))
    }

    /// This path and each folder above it.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        self.0.ancestors().map(|folder| Self(folder.into()))
    }

    pub fn name(&self) -> &OsStr {
        self.0.file_name().unwrap_or_default()
    }

    /// Whether this is that folder or lies below it.
    pub fn is_within(&self, folder: &Canonical) -> bool {
        below(self.as_bytes(), folder.as_bytes()).is_some()
    }

    /// Whether there is anything here, be it a dangling link.
    pub fn exists(&self) -> bool {
        self.0.symlink_metadata().is_ok()
    }

    pub fn is_terminal(&self) -> bool {
        self.0.starts_with("/dev/pts") || self.as_bytes().starts_with(b"/dev/tty")
    }

    pub fn is_folder(&self) -> bool {
        self.0.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
    }

    pub fn as_path(&self) -> &Path {
        &self.0
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_os_str().as_bytes()
    }
}

impl AsRef<Path> for Canonical {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<OsStr> for Canonical {
    fn as_ref(&self) -> &OsStr {
        self.0.as_os_str()
    }
}

/// The part of a normalised path below a folder: empty for the folder itself, `None` for a path elsewhere.
pub fn below<'a>(path: &'a [u8], folder: &[u8]) -> Option<&'a [u8]> {
    // Most folders are told apart by their length, or else their last letter, which is quicker to see.
    let ends_with_a_name = folder == b"/" || path.get(folder.len()).is_none_or(|&next| next == b'/');
    folder.last().filter(|&last| ends_with_a_name && path.get(folder.len() - 1) == Some(last))?;
    path.strip_prefix(folder).map(|rest| rest.strip_prefix(b"/").unwrap_or(rest))
}

impl PathValue {
    pub fn new(typed: impl AsRef<OsStr>, base: &Canonical, last: Last) -> Self {
        let typed = Path::new(typed.as_ref());
        Self::leading_to(typed, base, base.resolve(typed, last))
    }

    /// For a path that a process has already followed to its end.
    pub fn leading_to(typed: &Path, base: &Canonical, canonical: Canonical) -> Self {
        Self { typed: Typed(typed.into()), lexical: Lexical::new(typed, &base.0), canonical }
    }

    /// An entry of this folder, shown below the folder's typed form.
    pub fn join(&self, name: impl AsRef<Path>, last: Last) -> Self {
        let name = name.as_ref();
        Self {
            typed: Typed(Path::new(&self.typed.0).join(name).into()),
            lexical: Lexical::new(name, &self.lexical.0),
            canonical: self.canonical.resolve(name, last),
        }
    }

    pub fn typed(&self) -> &Typed {
        &self.typed
    }

    pub fn lexical(&self) -> &Lexical {
        &self.lexical
    }

    pub fn canonical(&self) -> &Canonical {
        &self.canonical
    }

    pub fn goes_through_link(&self) -> bool {
        self.lexical.0.as_os_str() != self.canonical.0.as_os_str()
    }
}

impl From<Canonical> for PathValue {
    fn from(canonical: Canonical) -> Self {
        Self { typed: Typed(canonical.0.clone().into()), lexical: Lexical(canonical.0.clone()), canonical }
    }
}

impl fmt::Display for PathValue {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&quoted(&self.typed.0))?;
        if self.goes_through_link() {
            write!(formatter, " (resolves to {})", quoted(&self.canonical))?;
        }
        Ok(())
    }
}
