//! A throwaway home with the product installed in it. Nothing in the tests touches any other.
#![allow(dead_code, reason = "each test program uses its own part")]

pub mod terminal;
mod wrappers;

use guarded_bash::context::Process;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub const PRIVATE: &str = "PRIVATE-MARK";
pub const FIXTURE: &str = include_str!("fixture.sh");
const NOBODY: u32 = 65534;

/// The folder to take the two programs from, in place of the one where cargo built them.
pub static PROGRAMS: OnceLock<PathBuf> = OnceLock::new();

pub struct Home {
    root: tempfile::TempDir,
    pub path: PathBuf,
    /// A repository with one commit, an edit to `docs/guide.txt`, `untracked.txt`, `.env` and links that lead out.
    pub project: PathBuf,
    /// Set where the tests run as root and the commands must not.
    pub user: Option<u32>,
    pub variables: BTreeMap<String, OsString>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

/// Whether the tests themselves run under guarded-bash, where nothing can be mounted, no privilege gained, and
/// neither the desk nor an agent's hook will serve.
pub fn is_nested() -> bool {
    guarded_bash::guard::Gate::enclosing().is_some()
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Ran {
    /// Asserts success with nothing on stderr, and returns stdout.
    #[track_caller]
    pub fn silent(self) -> String {
        assert!(self.status.success() && self.stderr.is_empty(), "{self:#?}");
        self.stdout
    }

    /// Asserts a refusal that leaked nothing, and returns its message.
    #[track_caller]
    pub fn refused(self) -> String {
        assert!(self.status.code() == Some(126) && self.stderr.contains("guarded-bash: refused: "), "{self:#?}");
        self.without_leak().stderr
    }

    #[track_caller]
    pub fn without_leak(self) -> Self {
        assert!(!self.stdout.contains(PRIVATE) && !self.stderr.contains(PRIVATE), "{self:#?}");
        self
    }
}

impl Home {
    /// For an ordinary user, with private files and a project.
    pub fn new() -> Self {
        Self::empty(is_root().then_some(NOBODY)).furnished()
    }

    /// The same for whoever runs the tests.
    pub fn of_own_user() -> Self {
        Self::empty(None).furnished()
    }

    /// Only the product in `~/.local/bin`, and an empty `~/project`.
    pub fn bare() -> Self {
        Self::empty(is_root().then_some(NOBODY))
    }

    fn empty(user: Option<u32>) -> Self {
        // Not /tmp, which a home inside it would make behave unusually.
        let root = tempfile::Builder::new().prefix("guarded-bash-test-").tempdir_in("/var/tmp").unwrap();
        fs::set_permissions(root.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let path = root.path().canonicalize().unwrap().join("home");
        let search_path = format!("{}/.local/bin:/usr/local/bin:/usr/bin:/bin", path.display());
        let variables = [
            ("HOME", path.as_os_str()),
            ("PATH", search_path.as_ref()),
            ("LANG", "C.UTF-8".as_ref()),
            ("USER", "user".as_ref()),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let home = Self { root, project: path.join("project"), path, user, variables };
        home.make_folder(&home.project);
        home.make_folder(&home.path.join(".local/bin"));
        let programs = PROGRAMS.get_or_init(|| Path::new(env!("CARGO_BIN_EXE_guarded-bash")).parent().unwrap().into());
        for name in ["guarded-bash", "guarded-bashctl"] {
            let (built, installed) = (&programs.join(name), home.path.join(".local/bin").join(name));
            // Copied by another process: a descriptor that one of our forks inherits would make the file busy.
            fs::hard_link(built, &installed)
                .unwrap_or_else(|_| _ = run(Command::new("cp").arg(built).arg(&installed)).silent());
        }
        home
    }

    fn furnished(self) -> Self {
        self.bash(FIXTURE).silent();
        self
    }

    fn make_folder(&self, folder: &Path) {
        if !folder.exists() {
            self.make_folder(folder.parent().unwrap());
            fs::create_dir(folder).unwrap();
            lchown(folder, self.user, self.user).unwrap();
        }
    }

    /// The folder that holds the home.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn shell(&self) -> PathBuf {
        self.path.join(".local/bin/guarded-bash")
    }

    pub fn with(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(variable.into(), value.as_ref().into());
        self
    }

    /// A program in the project, with only this home's variables, in a session of its own that has no terminal.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.command_in_our_session("/usr/bin/setsid");
        command.arg(program);
        command
    }

    pub fn command_in_our_session(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(&self.project).stdin(Stdio::null());
        self.user.map(|user| command.uid(user).gid(user));
        command
    }

    pub fn guarded(&self, text: &str) -> Ran {
        run(self.command(self.shell()).args(["-c", text]))
    }

    pub fn bash(&self, text: &str) -> Ran {
        run(self.command("bash").args(["-c", text]))
    }

    pub fn control(&self, arguments: &[&str]) -> Ran {
        run(self.command("guarded-bashctl").args(arguments))
    }

    /// Paths here and below are relative to the home. A file that starts with `#!` is made executable.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.path.join(path);
        self.make_folder(path.parent().unwrap());
        if text.starts_with("#!") {
            run(self.command("bash").args(["-c", r#"printf %s "$1" > "$0" && chmod +x "$0""#]).arg(&path).arg(text))
                .silent();
        } else {
            fs::write(&path, text).unwrap();
            lchown(&path, self.user, self.user).unwrap();
        }
    }

    pub fn config(&self, text: &str) {
        self.write(".config/guarded-bash/config.toml", text);
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// The processes that still have this home.
    pub fn survivors(&self) -> Vec<Process> {
        let has_home = |process: &Process| process.variable("HOME").is_some_and(|own| own == self.path.as_os_str());
        Process::all().filter(has_home).collect()
    }

    pub fn has(&self, path: &str) -> bool {
        self.path.join(path).symlink_metadata().is_ok()
    }
}

/// A shell that is still ending would write its history into the home as that is removed.
impl Drop for Home {
    fn drop(&mut self) {
        for process in self.survivors() {
            _ = nix::sys::signal::kill(process.0, nix::sys::signal::SIGKILL);
        }
    }
}
