//! Works out which program a file is, and remembers it.

use super::identity::{Identity, Image};
use super::program::Program;
use super::{Guard, lock};
use crate::context::Process;
use crate::effects::program_name;
use crate::path::{Canonical, Last, PathValue};
use crate::policy::{Actor, Query, Verdict};
use foldhash::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

const MOST_REMEMBERED: usize = 2048;

pub struct Executable {
    pub path: PathValue,
    pub program: Program,
    /// The table's name for it. `None` if a guarded command could have put it there.
    pub name: Option<String>,
    /// The rules let it run, and no grant can change that.
    pub is_free: bool,
    stamp: [i64; 4],
}

#[derive(Default)]
pub struct Programs {
    by_path: HashMap<OsString, Arc<Executable>>,
    /// What interpreters were started with, since they overwrite it with a title.
    pub arguments: HashMap<Process, (Canonical, Vec<OsString>)>,
    /// The newest comes first.
    pub long_commands: Vec<(Image, Arc<Identity>)>,
}

impl Programs {
    /// A long command line takes megabytes.
    pub fn forget_ended_commands(&mut self) {
        self.long_commands.retain(|((process, ..), _)| process.status().is_some());
    }
}

impl Guard {
    /// `None` if there is no such file, so that the exec fails by itself.
    pub(super) fn executable(&self, typed: &OsStr, folder: &Canonical, process: Process) -> Option<Arc<Executable>> {
        let absolute = folder.as_path().join(typed);
        let is_special = absolute.iter().nth(1).is_some_and(|top| matches!(top.as_bytes(), b"proc" | b"dev"));
        let mut tops = ["/proc/self", "/proc/thread-self", "/dev"].iter().filter(|_| is_special);
        let own = tops.find_map(|top| absolute.strip_prefix(top).ok());
        let own = own.filter(|rest| rest.starts_with("fd") || *rest == Path::new("exe"));
        let seen_from_here = own.map_or(absolute.clone(), |rest| process.file(rest.display()));
        let file = seen_from_here.metadata().ok().filter(|file| file.is_file())?;
        let stamp = [file.dev() as i64, file.ino() as i64, file.ctime(), file.ctime_nsec()];
        if let Some(known) = lock(&self.programs).by_path.get(absolute.as_os_str()).filter(|known| known.stamp == stamp)
        {
            return Some(known.clone());
        }

        let path = PathValue::leading_to(Path::new(typed), folder, Canonical::new(&seen_from_here));
        // A link in the workspace says nothing about the program behind it.
        let is_own_name_trusted = own.is_none() && self.policy.is_installed(&folder.resolve(typed, Last::Keep));
        let [own_name, real_name] = [typed, path.canonical().name()].map(program_name);
        let is_own_name_better = is_own_name_trusted
            && (own_name.starts_with("git-")
                || self.policy.table.entry(own_name).is_some()
                || self.policy.table.entry(real_name).is_none());
        let is_listed = self.policy.is_installed(path.canonical()) || real_name == "configure";
        let name = is_listed
            .then(|| if is_own_name_better || real_name == "busybox" { own_name } else { real_name }.to_owned());
        let is_free = self.policy.ruling_without_grants(&Query::run(&path, &Actor::shell())).verdict == Verdict::Allow;
        let executable =
            Arc::new(Executable { program: Program::inspect(path.canonical()), path, name, is_free, stamp });
        let mut programs = lock(&self.programs);
        if programs.by_path.len() == MOST_REMEMBERED {
            programs.by_path.clear();
        }
        programs.by_path.insert(absolute.into(), executable.clone());
        Some(executable)
    }

    /// Looks a program up while bash is still starting, so that its exec need not wait for that.
    pub(super) fn prepare_for(&self, name: &str, folder: &Canonical) {
        crate::context::paths_on_path(name)
            .find_map(|path| self.executable(path.as_os_str(), folder, Process::current()));
    }

    pub(super) fn note_arguments(&self, process: Process, program: &Canonical, arguments: &[OsString]) {
        let mut programs = lock(&self.programs);
        if programs.arguments.len() >= MOST_REMEMBERED {
            programs.arguments.retain(|process, _| process.status().is_some());
        }
        programs.arguments.insert(process, (program.clone(), arguments.to_vec()));
    }
}
