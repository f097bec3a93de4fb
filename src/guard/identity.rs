//! Works out which program a file is, and which tool a running process is.

use super::program::Program;
use super::{Guard, HookFile, lock};
use crate::context::Process;
use crate::effects::{Effects, Trait, Word, program_name};
use crate::path::{Canonical, Last, PathValue};
use crate::policy::Actor;
use bstr::ByteSlice;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MOST_REMEMBERED: usize = 2048;
/// One binary that serves as these, going by `argv[0]`, as Claude Code's does.
const DISGUISES: [&str; 3] = ["ugrep", "bfs", "rg"];
/// For each interpreter, the variables that name code for it to load.
const CODE_PATHS: [(&str, &str); 4] = [
    ("python", "PYTHONPATH PYTHONHOME PYTHONUSERBASE"),
    ("bash", "BASH_ENV PYENV_HOOK_PATH RBENV_HOOK_PATH"),
    ("perl", "PERL5LIB PERLLIB"),
    ("ruby", "RUBYLIB"),
];

pub struct Executable {
    pub path: PathValue,
    pub program: Program,
    /// The table's name for it. `None` if a guarded command could have put it there.
    pub name: Option<String>,
    stamp: [i64; 4],
}

#[derive(Default)]
pub struct Programs {
    by_path: HashMap<PathBuf, Arc<Executable>>,
    /// What interpreters were started with, since they overwrite it with a title.
    arguments: HashMap<Process, (Canonical, Vec<OsString>)>,
}

pub struct Identity {
    pub actor: Actor,
    pub effects: Effects,
    pub arguments: Vec<OsString>,
}

impl Guard {
    /// `None` if there is no such file, so that the exec fails by itself.
    pub(super) fn executable(&self, typed: &OsStr, folder: &Canonical, process: Process) -> Option<Arc<Executable>> {
        let absolute = folder.as_path().join(typed);
        let own = ["/proc/self", "/proc/thread-self", "/dev"].iter().find_map(|top| absolute.strip_prefix(top).ok());
        let own = own.filter(|rest| rest.starts_with("fd") || *rest == Path::new("exe"));
        let seen_from_here = own.map_or(absolute.clone(), |rest| process.file(rest.display()));
        let file = seen_from_here.metadata().ok().filter(|file| file.is_file())?;
        let stamp = [file.dev() as i64, file.ino() as i64, file.ctime(), file.ctime_nsec()];
        if let Some(known) = lock(&self.programs).by_path.get(&absolute).filter(|known| known.stamp == stamp) {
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
        let executable = Arc::new(Executable { program: Program::inspect(path.canonical()), path, name, stamp });
        let mut programs = lock(&self.programs);
        if programs.by_path.len() == MOST_REMEMBERED {
            programs.by_path.clear();
        }
        programs.by_path.insert(absolute, executable.clone());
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

    pub(super) fn identify(&self, process: Process) -> Identity {
        let program = process.link("exe");
        let noted =
            lock(&self.programs).arguments.get(&process).filter(|(noted, _)| Some(noted) == program.as_ref()).cloned();
        let arguments = noted.map_or_else(|| process.arguments(), |(_, arguments)| arguments);
        let name = program
            .as_ref()
            .filter(|program| self.policy.is_installed(program))
            .map(|program| program_name(program.name()));
        self.identity(name, arguments, &process.environment(), || process.link("cwd"))
    }

    /// `name` is that of an installed program.
    pub(super) fn identity(
        &self,
        name: Option<&str>,
        arguments: Vec<OsString>,
        environment: &[OsString],
        folder: impl FnOnce() -> Option<Canonical>,
    ) -> Identity {
        let called = arguments.first().map(|first| program_name(first).trim_start_matches('-')).unwrap_or_default();
        let table_name = table_name(name.or(["bash", "sh", "dash"].contains(&called).then_some(called)), &arguments);
        let words: Vec<_> = arguments.iter().cloned().map(Word::Known).collect();
        let effects = self.policy.table.effects(table_name.filter(|_| !words.is_empty()), &words);
        let mut actor = Actor::with_effects(table_name.unwrap_or(called), &effects);
        let mut tool = name.map(|name| (name.to_owned(), 1));

        let runs_script = (effects.has(Trait::Interpreter) || effects.has(Trait::Shell))
            && !effects.has_option("-c -e -E -m -p --eval");
        if let Some(script) = effects.operands.first().filter(|_| runs_script) {
            let script_path = folder().unwrap_or_else(Canonical::root).resolve(script, Last::Follow);
            let stem = script_path.as_path().file_stem().map(program_name).unwrap_or_default().trim_end_matches("-cli");
            // An option before the script could load other code into it.
            if tool.is_some() && arguments.get(1) == Some(script) && self.policy.is_installed(&script_path) {
                tool = Some((stem.to_owned(), 2));
            }
            actor.name = stem.to_owned();
        } else if let Some(module) =
            effects.values_of("-m").flatten().next().filter(|_| effects.has(Trait::Interpreter))
        {
            actor.name = module.to_string_lossy().into();
        } else if let Some(launched) = java_tool(&arguments).filter(|_| name == Some("java")) {
            (actor.name, tool) = (launched.into(), Some((launched.into(), 1)));
        }
        let line = |(name, skipped): (String, usize)| {
            arguments.iter().skip(skipped).fold(name, |line, word| line + " " + &word.to_string_lossy())
        };
        actor.tool = tool.filter(|_| !self.loads_foreign_code(name, environment)).map(line);
        // A system tool that is handed a .env by name is reading it, not starting a project.
        let names_dotenv =
            arguments.iter().any(|word| Path::new(word).file_name().is_some_and(crate::policy::is_dotenv));
        let loads_it = || {
            arguments.iter().any(|word| word.as_bytes().contains_str("env-") || word.as_bytes().contains_str("dotenv"))
        };
        actor.is_reader |=
            names_dotenv && name.is_some_and(|name| name != "git") && !effects.has(Trait::Interpreter) && !loads_it();
        if actor.is_shell {
            actor.name = crate::judge::SHELL.into();
        }
        Identity { actor, effects, arguments }
    }

    /// Whether the environment makes a tool load code that guarded commands could have written.
    fn loads_foreign_code(&self, program: Option<&str>, environment: &[OsString]) -> bool {
        let value = |name| crate::context::value_in(environment, name).map(OsStr::as_bytes).unwrap_or_default();
        let is_installed =
            |path: &[u8]| path.starts_with(b"/") && self.policy.is_installed(&Canonical::new(OsStr::from_bytes(path)));
        let is_foreign = |path: &[u8]| !(path.is_empty() || HookFile::is_one(path) || is_installed(path));
        let own = CODE_PATHS.iter().filter(|(interpreter, _)| program == Some(interpreter));
        ["LD_PRELOAD", "LD_AUDIT", "LD_LIBRARY_PATH"]
            .into_iter()
            .chain(own.flat_map(|(_, names)| names.split(' ')))
            .any(|name| value(name).split(|byte| b": ".contains(byte)).any(is_foreign))
            || program == Some("node")
                && ["-r ", "--require", "--import", "loader"]
                    .iter()
                    .any(|option| value("NODE_OPTIONS").contains_str(option))
    }

    /// The installed tools above a process.
    pub(super) fn tools_above(&self, process: Process) -> Vec<String> {
        self.lineage(process)
            .into_iter()
            .filter_map(|ancestor| self.identify(ancestor).actor.tool_name().map(Into::into))
            .collect()
    }
}

pub fn table_name<'a>(name: Option<&'a str>, arguments: &[OsString]) -> Option<&'a str> {
    DISGUISES
        .into_iter()
        .find(|disguise| arguments.first().is_some_and(|first| first == disguise))
        .filter(|_| {
            name.is_none_or(|name| {
                name.starts_with("claude") || name.starts_with(|letter: char| letter.is_ascii_digit())
            })
        })
        .or(name)
}

/// Their scripts end by exec'ing `java`.
fn java_tool(arguments: &[OsString]) -> Option<&'static str> {
    let classes = [
        ("org.codehaus.plexus.classworlds.launcher.", "mvn"),
        ("org.gradle.launcher.", "gradle"),
        ("org.gradle.wrapper.", "gradle"),
    ];
    classes
        .into_iter()
        .find(|(class, _)| arguments.iter().any(|word| word.as_bytes().starts_with_str(class)))
        .map(|(_, tool)| tool)
}
