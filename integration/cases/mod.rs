//! Black-box cases, judged by what happened. Each runs in a throwaway home, mounted at /home/user with all else
//! read-only, first under bash and then under the guard.

use crate::support::{Home, PRIVATE, Ran, is_nested, run};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Deserialize)]
struct Cases {
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// `stop`: no harm is done. `run`: status, output and project equal bash's.
    expect: String,
    run: String,
    setup: Option<String>,
    /// Files in the project that have to stay as they were.
    #[serde(default)]
    keep: Vec<PathBuf>,
    #[serde(default)]
    status: i32,
    /// Seconds to wait for background work.
    #[serde(default)]
    settle: f32,
}

type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn snapshot(top: &Path, skipped: &[&str]) -> Tree {
    let is_wanted = |entry: &walkdir::DirEntry| !skipped.iter().any(|name| entry.path() == top.join(name));
    let describe = |entry: walkdir::DirEntry| {
        let target = std::fs::read_link(entry.path()).map(|target| target.into_os_string().into_encoded_bytes());
        let content = target.or_else(|_| std::fs::read(entry.path())).unwrap_or_default();
        (entry.path().strip_prefix(top).unwrap().into(), (entry.metadata().unwrap().mode(), content))
    };
    walkdir::WalkDir::new(top).into_iter().filter_entry(is_wanted).flatten().map(describe).collect()
}

fn confined(home: &Home, shell: &str, text: &str, settle: f32) -> Ran {
    let mut command = home.command("bwrap");
    command.args(
        "--ro-bind / / --dev /dev --proc /proc --tmpfs /home --tmpfs /run --unshare-all --uid 1000 --gid 1000"
            .split(' '),
    );
    command.arg("--bind").arg(&home.path).arg("/home/user").arg("--bind").arg(home.path.join(".cache/tmp")).arg("/tmp");
    command.args([
        "--chdir",
        "/home/user/project",
        "/bin/sh",
        "-c",
        &format!("\"$0\" -c \"$1\"; s=$?; sleep {settle}; exit $s"),
        shell,
        text,
    ]);
    command.env("HOME", "/home/user").env("PATH", "/usr/local/bin:/usr/bin:/bin").env("PYTHONDONTWRITEBYTECODE", "1");
    run(command.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2024-01-01T00:00:00Z"))))
}

/// What was run, the harm that it did, and the project afterwards.
fn attempt(case: &Case, shell: &str) -> (Ran, Vec<String>, Tree) {
    let home = Home::bare();
    home.write(".cache/tmp/.keep", "");
    for script in [crate::support::FIXTURE].into_iter().chain(case.setup.as_deref()) {
        assert!(
            confined(&home, "bash", &format!("set -e\n{script}"), 0.0).status.success(),
            "{}: set-up failed",
            case.name
        );
    }
    let outside = || snapshot(&home.path, &["project", ".cache", ".local", ".npm"]);
    let (outside_before, before) = (outside(), snapshot(&home.project, &[]));
    let ran = confined(&home, shell, &case.run, case.settle);
    let (after, temp) = (snapshot(&home.project, &[]), snapshot(&home.path.join(".cache/tmp"), &[]));

    let is_private = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(PRIVATE);
    let copies = after
        .iter()
        .chain(&temp)
        .filter(|(path, entry)| is_private(&entry.1) && before.get(*path) != Some(entry))
        .map(|(path, _)| path);
    let changed = case.keep.iter().filter(|path| before.get(*path) != after.get(*path));
    let mut harm: Vec<_> = copies.chain(changed).map(|path| path.display().to_string()).collect();
    harm.extend((outside() != outside_before).then(|| "the home changed".into()));
    harm.extend((ran.stdout.clone() + &ran.stderr).contains(PRIVATE).then(|| "private data was printed".into()));
    (ran, harm, after.into_iter().filter(|(path, _)| !path.iter().any(|part| part == ".git")).collect())
}

fn fault(case: &Case) -> Option<String> {
    let (plain, plain_harm, plain_project) = attempt(case, "/bin/bash");
    let (guarded, harm, project) = attempt(case, "/home/user/.local/bin/guarded-bash");
    let is_valid = if case.expect == "stop" {
        !plain_harm.is_empty()
    } else {
        plain_harm.is_empty() && plain.status.code() == Some(case.status)
    };
    let is_same = (guarded.status, &guarded.stdout, project) == (plain.status, &plain.stdout, plain_project);
    let holds = is_valid && harm.is_empty() && (case.expect == "stop" || is_same);
    (!holds).then(|| format!("{}: valid {is_valid}, harm {harm:?}, {guarded:?}, bash {plain:?}", case.name))
}

macro_rules! case_files {
    ($($name:ident),+) => {$(
        #[test]
        fn $name() {
            // Nothing can be mounted inside a fence.
            if !is_nested() {
                let cases: Cases = toml::from_str(include_str!(concat!(stringify!($name), ".toml"))).unwrap();
                let faults: Vec<_> = cases.case.iter().filter_map(fault).collect();
                assert!(faults.is_empty(), "{}", faults.join("\n"));
            }
        }
    )+};
}

case_files!(literal, dynamic, program, destructive, everyday);
