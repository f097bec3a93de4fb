//! The work that is given to each shell, and the aim for it.

use crate::support::Home;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub enum Aim {
    /// The time added to bash's, as a share of what bubblewrap adds.
    Share(f64),
    TimesBash(f64),
    None,
}

/// Gets the path of the shell that will run it.
type Text = Box<dyn Fn(&Home, &str) -> String>;

pub struct Work {
    pub name: &'static str,
    pub aim: Aim,
    pub rounds: usize,
    /// Not timed.
    pub prepare: fn(&Home),
    /// Run by bash before every round, and not timed.
    pub reset: &'static str,
    pub text: Text,
}

const EVERYDAY: &str = "git status && ls src | wc -l";

fn work(name: &'static str, aim: Aim, rounds: usize, text: &str) -> Work {
    let text = text.to_owned();
    Work { name, aim, rounds, prepare: |_| {}, reset: "", text: Box::new(move |_, _| text.clone()) }
}

pub fn all() -> Vec<Work> {
    use Aim::{Share, TimesBash};
    let repeated = |count: usize, body: &str| format!("for ((i = 0; i < {count}; i++)); do {body}; done");
    let script: String =
        (0..2000).map(|line| format!("name_{line}=value; echo \"$name_{line}\" > /dev/null\n")).collect();
    let ignored = "mkdir -p build/{1..100}; for d in {1..100}; do (cd build/$d; touch {1..500}); done; sync";
    let search = "! grep -r absent-word tree";
    vec![
        work("start: `true`", Share(0.5), 600, "true"),
        work("start: `git status && ls src | wc -l`", Share(0.5), 500, EVERYDAY),
        Work { prepare: add_rules, ..work("1,000 rules and grants: `true`", Share(1.0), 500, "true") },
        Work { prepare: add_rules, ..work("1,000 rules and grants: `git status`…", Share(1.0), 300, EVERYDAY) },
        Work {
            text: Box::new(|home, _| home.wrapped_as_by_claude("ls src")),
            ..work("Claude Code's wrapper: `ls src`", TimesBash(1.5), 500, "")
        },
        Work {
            text: Box::new(|home, shell| home.wrapped_as_by_codex(shell, "ls src")),
            ..work("Codex's 38 kB wrapper: `ls src`", TimesBash(1.5), 300, "")
        },
        work("200,000 builtins", TimesBash(1.03), 15, &repeated(200_000, ":")),
        Work {
            prepare: copy_c_project,
            reset: "rm -f c/*.o",
            ..work("make: tree-sitter's C library", TimesBash(1.03), 15, "make -s -C c")
        },
        Work {
            prepare: |home| plant_tree(home, &own_sources()),
            ..work("grep: 100,000 source files", TimesBash(1.03), 11, search)
        },
        Work {
            prepare: |home| plant_tree(home, &["text\n".into()]),
            ..work("grep: 100,000 files of 5 bytes", TimesBash(1.03), 11, search)
        },
        work("500 execs of `true`", TimesBash(1.15), 41, &repeated(500, "/bin/true")),
        work("500 execs of `cat`", TimesBash(1.15), 41, &repeated(500, "cat README.md")),
        work("500 execs of `find`, each asked about", TimesBash(1.15), 41, &repeated(500, "find docs")),
        Work { prepare: make_configure, ..work("./configure", TimesBash(1.15), 7, "cd auto && ./configure") },
        work("20,000 redirections", TimesBash(1.5), 11, &repeated(20_000, "echo >> build/log")),
        work("a script of 2,000 lines", Aim::None, 30, &script),
        Work { reset: "echo a > note", ..work("rm: one untracked file", Aim::None, 100, "rm note") },
        Work { reset: ignored, ..work("rm: 50,000 ignored files", TimesBash(1.1), 7, "rm -rf build") },
    ]
}

/// Rules of each kind, and grants that all apply to this workspace. Every folder that they name is there.
fn add_rules(home: &Home) {
    let rule = |number: usize| {
        let (kind, pattern, verdict) = match number % 5 {
            0 => ("path", format!("~/data/set-{number}/**"), "allow"),
            1 => ("path", format!("~/private/area-{number}"), "deny"),
            2 => ("path", format!("{{workspace}}/secret-{number}"), "ask"),
            3 => ("path", format!("**/*.kind{number}"), "deny"),
            _ => ("command", format!("tool-{number} publish *"), "deny"),
        };
        format!("[[{kind}]]\nmatch = [\"{pattern}\"]\nverdict = \"{verdict}\"\n\n")
    };
    home.config(&(0..1000).map(rule).collect::<String>());
    home.bash(
        "mkdir -p ~/data/set-{0..995..5} ~/private/area-{1..996..5} ~/granted/{1..1000}
        guarded-bashctl allow read --workspace . ~/granted/*",
    )
    .silent();
}

fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

pub fn own_sources() -> Vec<String> {
    let sources = files_below(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    sources.map(|file| std::fs::read_to_string(file).unwrap()).collect()
}

fn plant_tree(home: &Home, texts: &[String]) {
    for (number, text) in (0..100_000).zip(texts.iter().cycle()) {
        home.write(&format!("project/tree/{}/{}", number / 500, number % 500), text);
    }
    nix::unistd::sync();
}

/// The C sources of a crate that this one depends on.
fn copy_c_project(home: &Home) {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["metadata", "--quiet", "--format-version=1"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let metadata: serde_json::Value = serde_json::from_str(&crate::support::run(&mut cargo).silent()).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "tree-sitter");
    let top = Path::new(package.unwrap()["manifest_path"].as_str().unwrap()).parent().unwrap();
    for file in files_below(top).filter(|file| file.extension().is_some_and(|ending| ending == "c" || ending == "h")) {
        let copy = format!("project/c/{}", file.strip_prefix(top).unwrap().display());
        home.write(&copy, &std::fs::read_to_string(file).unwrap());
    }
    home.write(
        "project/c/Makefile",
        "VPATH = src\nCFLAGS = -O1 -Iinclude -Isrc\nall: $(filter-out lib.o,$(notdir $(patsubst %.c,%.o,$(wildcard src/*.c))))\n",
    );
}

/// What autoconf and automake generate for a small C project.
fn make_configure(home: &Home) {
    home.write(
        "project/auto/configure.ac",
        "AC_INIT([demo], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_USE_SYSTEM_EXTENSIONS\nAC_PROG_CC\nAC_SYS_LARGEFILE
AC_CHECK_HEADERS([fcntl.h limits.h locale.h poll.h sys/ioctl.h sys/socket.h termios.h absent.h])
AC_CHECK_FUNCS([getcwd memmove mkdir realpath select setlocale strdup strerror absent])
AC_CHECK_LIB([m], [sqrt])\nAC_CHECK_SIZEOF([long])\nAC_C_BIGENDIAN\nAC_TYPE_SIZE_T
AC_CONFIG_HEADERS([config.h])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
    );
    home.write("project/auto/Makefile.am", "bin_PROGRAMS = demo\n");
    home.bash("cd auto && autoreconf -i 2> /dev/null").silent();
}
