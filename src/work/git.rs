//! Asks git about a repository. The repository can name programs for git to run, so git runs in a read-only fence.

use super::Assessor;
use crate::context::value_in;
use crate::effects::{Access, Effects};
use crate::fence::{Opening, Plan};
use crate::path::{Canonical, Last};
use crate::sys::{self, Grouping, Spawn};
use bstr::ByteSlice;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

/// An alias cannot take one of these names, so they need no look-up.
const BUILT_IN: &str = "add am apply archive bisect blame branch bundle cat-file check-attr check-ignore checkout \
    checkout-index cherry cherry-pick clean clone commit commit-tree config credential describe diff diff-files \
    diff-index diff-tree fetch for-each-ref format-patch fsck gc grep hash-object help index-pack init log ls-files \
    ls-remote ls-tree maintenance merge merge-base mv notes pack-objects pull push read-tree rebase receive-pack reflog \
    remote repack rerere reset restore rev-list rev-parse revert rm shortlog show show-ref stash status submodule \
    submodule--helper switch symbolic-ref tag unpack-objects update-index update-ref upload-pack var version worktree \
    write-tree remote-http remote-https";

const INHERITED: [&str; 5] = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_INDEX_FILE"];

pub fn is_built_in(name: &str) -> bool {
    BUILT_IN.split(' ').any(|known| known == name)
}

pub struct Git<'a> {
    pub assessor: &'a Assessor<'a>,
    program: Canonical,
    pub folder: Canonical,
    pub top: Canonical,
    options: Vec<OsString>,
    environment: Vec<OsString>,
    ruleset: nix::Result<Option<OwnedFd>>,
}

/// As a pathspec.
pub fn literal(path: &Canonical) -> OsString {
    let mut pathspec = OsString::from(":(literal)");
    pathspec.push(path);
    pathspec
}

pub fn work_tree_around(folder: &Canonical) -> Option<Canonical> {
    folder.ancestors().find(|folder| folder.entry(".git").exists())
}

impl<'a> Git<'a> {
    /// For the repository that a git command would work on.
    pub fn for_command(
        assessor: &'a Assessor,
        effects: &Effects,
        folder: &Canonical,
        environment: &[OsString],
    ) -> Option<Self> {
        let folder = folder.resolve(effects.within.as_ref()?, Last::Follow);
        let place = |option, variable| {
            effects
                .values_of(option)
                .last()
                .flatten()
                .or(value_in(environment, variable))
                .map(|path| folder.resolve(path, Last::Follow))
        };
        let (git_folder, work_tree) = (place("--git-dir", "GIT_DIR"), place("--work-tree", "GIT_WORK_TREE"));
        let top = work_tree
            .clone()
            .or_else(|| if git_folder.is_some() { None } else { work_tree_around(&folder) })
            .unwrap_or(folder.clone());
        let mut options = Vec::new();
        for (option, path) in [("--git-dir", &git_folder), ("--work-tree", &work_tree)] {
            options.extend(path.iter().flat_map(|path| [option.into(), path.as_path().into()]));
        }
        let is_harmless = |setting: &&OsStr| {
            ["alias.", "remote.", "push.", "branch."].iter().any(|section| setting.as_bytes().starts_with_str(section))
        };
        options.extend(
            effects.values_of("-c").flatten().filter(is_harmless).flat_map(|setting| ["-c".into(), setting.into()]),
        );
        Self::new(assessor, folder, top, git_folder, options, environment)
    }

    pub fn at(assessor: &'a Assessor, top: &Canonical) -> Option<Self> {
        let environment: Vec<_> = INHERITED[..4]
            .iter()
            .filter_map(|name| Some([name.into(), std::env::var_os(name)?].join(OsStr::new("="))))
            .collect();
        Self::new(assessor, top.clone(), top.clone(), None, Vec::new(), &environment)
    }

    fn new(
        assessor: &'a Assessor,
        folder: Canonical,
        top: Canonical,
        git_folder: Option<Canonical>,
        mut options: Vec<OsString>,
        given: &[OsString],
    ) -> Option<Self> {
        let policy = assessor.policy;
        let program = policy.installed_on_path("git").next()?;
        let is_inherited = |variable: &&OsString| {
            INHERITED.iter().any(|name| value_in(std::slice::from_ref(variable), name).is_some())
        };
        let fixed = [
            "PATH=/usr/local/bin:/usr/bin:/bin",
            "LC_ALL=C",
            "GIT_OPTIONAL_LOCKS=0",
            "GIT_NO_LAZY_FETCH=1",
            "GIT_ALLOW_PROTOCOL=none",
        ];
        let environment = given.iter().filter(is_inherited).cloned().chain(fixed.map(Into::into)).collect();
        let settings = ["core.fsmonitor=false", "core.hooksPath=/dev/null", "core.quotePath=false", "safe.directory=*"];
        options.extend(settings.iter().flat_map(|setting| ["-c".into(), setting.into()]));

        let is_ordinary = |path: &Canonical| !policy.places().holds_home(path);
        let openings: Vec<_> = [top.clone()]
            .into_iter()
            .chain(git_folder)
            .filter(is_ordinary)
            .map(|path| Opening { path, access: Access::Read })
            .collect();
        let ruleset =
            Plan::new(policy, None, &openings).read_only().build(assessor.strength).map_err(|_| Errno::ENOLCK);
        let mut git = Self { assessor, program, folder, top, options, environment, ruleset };
        if !git.is_fenced() {
            git.switch_filters_off();
        }
        Some(git)
    }

    /// With no fence a filter must not run at all, and inside one it may fail for want of writing.
    pub fn switch_filters_off(&mut self) {
        let names = self.run(["config", "-z", "--name-only", "--get-regexp", r"^filter\."]).unwrap_or_default();
        let keys: Vec<_> =
            names.split_str("\0").filter(|key| !key.is_empty()).chain([&b"diff.ignoreSubmodules"[..]]).collect();
        let mut set = |name: String, value: &[u8]| {
            self.environment.push(OsStr::from_bytes(&[name.as_bytes(), b"=", value].concat()).into())
        };
        set("GIT_CONFIG_COUNT".into(), keys.len().to_string().as_bytes());
        for (index, key) in keys.iter().enumerate() {
            set(format!("GIT_CONFIG_KEY_{index}"), key);
            set(format!("GIT_CONFIG_VALUE_{index}"), if key.starts_with(b"diff") { b"dirty" } else { b"" });
        }
    }

    pub fn is_fenced(&self) -> bool {
        matches!(self.ruleset, Ok(Some(_)))
    }

    /// What git prints, if it succeeds.
    pub fn run<Word: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = Word>) -> Option<Vec<u8>> {
        self.run_with_input(arguments, b"")
    }

    pub fn line<Word: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = Word>) -> Option<String> {
        self.run(arguments).map(|output| output.trim_ascii_end().to_str_lossy().into())
    }

    pub fn commit(&self, name: impl AsRef<OsStr>) -> Option<String> {
        let mut revision = name.as_ref().to_owned();
        revision.push("^{commit}");
        self.line([OsStr::new("rev-parse"), "-q".as_ref(), "--verify".as_ref(), "--end-of-options".as_ref(), &revision])
    }

    pub fn run_with_input<Word: AsRef<OsStr>>(
        &self,
        arguments: impl IntoIterator<Item = Word>,
        input: &[u8],
    ) -> Option<Vec<u8>> {
        let own = arguments.into_iter().map(|word| word.as_ref().to_owned());
        let arguments: Vec<_> = ["git".into()].into_iter().chain(self.options.iter().cloned()).chain(own).collect();
        self.output(&arguments, input).inspect_err(|_| self.assessor.is_blind.set(true)).ok()?
    }

    /// An error means that git could not be started, or was killed.
    fn output(&self, arguments: &[OsString], input: &[u8]) -> std::io::Result<Option<Vec<u8>>> {
        let scratch = || memfd_create("git", MFdFlags::MFD_CLOEXEC).map(File::from);
        let (mut stdin, mut stdout, stderr) = (scratch()?, scratch()?, scratch()?);
        stdin.write_all(input).and_then(|()| stdin.rewind())?;
        let folder = match crate::fence::open_without_links(&self.folder, OFlag::O_PATH, 0) {
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::EACCES) => return Ok(None),
            opened => opened?,
        };
        let spawn = Spawn {
            ruleset: self.ruleset.as_ref().map_err(|error| *error)?.as_ref().map(AsFd::as_fd),
            descriptors: vec![(stdin.as_fd(), 0), (stdout.as_fd(), 1), (stderr.as_fd(), 2)],
            folder: Some(folder.as_fd()),
            grouping: Grouping::NewSession,
            dies_with_guard: true,
            ..Spawn::default()
        };
        let (_, status) = sys::wait_for(Some(spawn.start(self.program.as_path(), arguments, &self.environment)?), 0)?;
        let mut output = Vec::new();
        stdout.rewind().and_then(|()| stdout.read_to_end(&mut output))?;
        if libc::WIFSIGNALED(status) { Err(Errno::EINTR.into()) } else { Ok((status == 0).then_some(output)) }
    }
}
