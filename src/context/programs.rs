//! Finds programs: this installation's own, and those on PATH.

use crate::path::Canonical;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The two programs of this installation.
pub fn own_programs() -> Option<&'static [Canonical; 2]> {
    static PROGRAMS: LazyLock<Option<[Canonical; 2]>> = LazyLock::new(|| {
        let running = Canonical::from_kernel(env::current_exe().ok()?);
        let folder = running.parent()?;
        let shell = if running.name() == "guarded-bashctl" { folder.entry("guarded-bash") } else { running };
        Some([shell, folder.entry("guarded-bashctl")])
    });
    PROGRAMS.as_ref()
}

/// This name in each folder on PATH, whether or not it is there.
pub fn paths_on_path(name: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
    folders.into_iter().map(move |folder| folder.join(&name))
}

/// The programs of this name: those on PATH, then the system's.
pub fn programs_on_path(name: &str) -> impl Iterator<Item = Canonical> {
    let programs = paths_on_path(name).chain(["/usr/bin", "/bin"].map(|folder| Path::new(folder).join(name)));
    programs.filter(|program| program.is_absolute() && program.is_file()).map(Canonical::new)
}
