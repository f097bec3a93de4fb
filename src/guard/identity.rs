//! Works out which tool a running process is.

use super::{Guard, HookFile, lock};
use crate::context::Process;
use crate::effects::{Effects, Trait, Word, program_name};
use crate::path::{Canonical, Last};
use crate::policy::Actor;
use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

/// One binary that serves as these, going by `argv[0]`, as Claude Code's does.
const DISGUISES: [&str; 3] = ["ugrep", "bfs", "rg"];
/// For each interpreter, the variables that name code for it to load.
const CODE_PATHS: [(&str, &str); 4] = [
    ("python", "PYTHONPATH PYTHONHOME PYTHONUSERBASE"),
    ("bash", "BASH_ENV PYENV_HOOK_PATH RBENV_HOOK_PATH"),
    ("perl", "PERL5LIB PERLLIB"),
    ("ruby", "RUBYLIB"),
];

pub struct Identity {
    pub actor: Actor,
    pub effects: Effects,
    pub arguments: Vec<OsString>,
}

/// One program in one process: with the start's time, the arguments' place and the file.
pub type Image = (Process, u64, [u64; 2], Option<Canonical>);

impl Identity {
    /// As prompts and records show it.
    pub fn command(&self) -> String {
        const MOST_WORDS: usize = 200;
        let (shown, rest) = self.arguments.split_at(self.arguments.len().min(MOST_WORDS));
        crate::text::shell_line(shown) + if rest.is_empty() { "" } else { " …" }
    }
}

impl Guard {
    /// A long command line is read once, or a call for each of its words would take quadratic time.
    pub(super) fn identify(&self, process: Process) -> Arc<Identity> {
        const LONG_COMMAND: u64 = 4096;
        const MOST_KEPT: usize = 8;
        let program = process.link("exe");
        let long = process
            .status()
            .filter(|status| status.arguments_at[1].saturating_sub(status.arguments_at[0]) > LONG_COMMAND);
        let Some(image) = long.map(|status| (process, status.started, status.arguments_at, program.clone())) else {
            return self.read_identity(process, program).into();
        };
        if let Some((_, known)) = lock(&self.programs).long_commands.iter().find(|(own, _)| *own == image) {
            return known.clone();
        }
        let identity = Arc::new(self.read_identity(process, program));
        let known = &mut lock(&self.programs).long_commands;
        known.truncate(MOST_KEPT - 1);
        known.insert(0, (image, identity.clone()));
        identity
    }

    fn read_identity(&self, process: Process, program: Option<Canonical>) -> Identity {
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
        if let Some(script) = effects.operands.first().filter(|script| runs_script && *script != "-") {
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
            arguments.iter().skip(skipped).fold(name, |line, word| line + " " + &word.to_string_lossy()).into()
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
