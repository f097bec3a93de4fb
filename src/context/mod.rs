//! What surrounds a run: the home, the workspace, and who called.

mod caller;
mod files;
mod process;
mod programs;
mod workspace;

use crate::path::{Canonical, Last};
use anyhow::{Context as _, Result};
use nix::unistd::getuid;
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use caller::{AGENT_VARIABLE, Caller, SESSION_VARIABLE};
pub use files::{lock_folder, make_private_folder, replace_file};
pub use process::{Process, Status, value_in};
pub use programs::{own_programs, paths_on_path, programs_on_path};
pub use workspace::{WORKSPACE_VARIABLE, Workspace};

pub const SYSTEM_CONFIG_FOLDER: &str = "/etc/guarded-bash";
/// Where root keeps the hook, so that a program that drops its privileges can still load it.
pub const SYSTEM_CACHE_FOLDER: &str = "/var/cache/guarded-bash";
pub const CONFIG_VARIABLE: &str = "GUARDED_BASH_CONFIG";
pub const PROFILE_VARIABLE: &str = "GUARDED_BASH_PROFILE";

/// The user's folders, fixed when the guard starts: a script that changes HOME does not move them.
#[derive(Clone, Debug)]
pub struct Places {
    /// As `~` expands.
    pub home_as_typed: PathBuf,
    pub home: Canonical,
    pub config: Canonical,
    pub state: Canonical,
}

/// An environment variable that holds an absolute path.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

pub fn text_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// For a folder that has been deleted, where it was.
pub fn current_folder() -> Option<Canonical> {
    let former = || {
        let link = Process::current().link("cwd")?;
        link.as_bytes().strip_suffix(b" (deleted)").map(|path| OsStr::from_bytes(path).into())
    };
    env::current_dir().ok().or_else(former).map(Canonical::from_kernel)
}

/// `$PWD` if it names this folder, as bash decides it.
pub fn logical_folder(real: &Canonical) -> PathBuf {
    let names_it = |path: &PathBuf| path == real.as_path() || Canonical::new(path) == *real;
    path_variable("PWD").filter(names_it).unwrap_or_else(|| real.as_path().into())
}

/// An account's home, by its name or number. libc's look-up loads libraries, which crashes a static program.
pub fn home_of(account: impl AsRef<OsStr>) -> Option<PathBuf> {
    let line = Command::new("/usr/bin/getent").env_clear().args(["passwd", "--"]).arg(account).output().ok()?.stdout;
    line.split(|&byte| byte == b':').nth(5).map(|home| OsStr::from_bytes(home).into())
}

impl Places {
    pub fn from_environment() -> Self {
        let of_account = || home_of(getuid().to_string());
        let home_as_typed = path_variable("HOME").or_else(of_account).unwrap_or_else(|| "/nonexistent".into());
        let home = Canonical::new(&home_as_typed);
        let own = |variable, default: &str| {
            home.resolve(path_variable(variable).unwrap_or_else(|| default.into()).join("guarded-bash"), Last::Follow)
        };
        Self {
            config: own("XDG_CONFIG_HOME", ".config"),
            state: own("XDG_STATE_HOME", ".local/state"),
            home_as_typed,
            home,
        }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.as_path().join("config.toml")
    }

    /// A path in the state folder, which is made if it is missing.
    pub fn in_state(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.state.as_path().join(name);
        let folder = path.parent().unwrap_or(&path);
        make_private_folder(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(path)
    }

    /// Whether a folder is the home or lies above it.
    pub fn holds_home(&self, folder: &Canonical) -> bool {
        self.home.is_within(folder)
    }

    /// The path as a shell word, with `~` for the home.
    pub fn as_word(&self, path: &Canonical) -> String {
        match path.as_path().strip_prefix(&self.home) {
            Ok(rest) if rest.as_os_str().is_empty() => "~".into(),
            Ok(rest) => format!("~/{}", crate::text::shell_word(rest)),
            Err(_) => crate::text::shell_word(path),
        }
    }
}
