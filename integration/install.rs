//! Each way of installing gives a product that does its main job once the source is gone.
//!
//! The builds are debug builds that share one target folder, so the dependencies are compiled once.

use crate::support::{Home, run};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A copy of the source, which one test at a time may build.
struct Workshop {
    folder: PathBuf,
    _turn: File,
}

impl Workshop {
    fn new() -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
        fs::create_dir_all(&folder).unwrap();
        let turn = File::create(folder.join("turn")).unwrap();
        turn.lock().unwrap();
        let workshop = Self { folder, _turn: turn };
        // Cargo keeps its clones in its home, so it gets one that shares only the registry and its settings.
        let prepare = r#"
            mkdir -p bin cargo-home source
            for shared in registry config.toml config; do
                [ ! -e "$USERS_CARGO_HOME/$shared" ] || ln -sfn "$USERS_CARGO_HOME/$shared" cargo-home/
            done
            printf '#!/bin/bash\n[ "$1" != install ] || set -- "$@" --debug\nPATH=%q exec cargo "$@"\n' \
                "${PATH#*:}" > bin/cargo
            chmod +x bin/cargo
            git -C "$CHECKOUT" ls-files -z --cached --others --exclude-standard |
                tar -C "$CHECKOUT" --null --ignore-failed-read -cT - | tar -C source -x"#;
        workshop.remove_sources();
        let users_cargo_home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
        let users_cargo_home = users_cargo_home.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cargo"));
        succeed(
            workshop
                .script(prepare)
                .env("CHECKOUT", env!("CARGO_MANIFEST_DIR"))
                .env("USERS_CARGO_HOME", users_cargo_home),
        );
        workshop
    }

    fn script(&self, text: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-euo", "pipefail", "-c", text]).current_dir(&self.folder);
        command.env("PATH", format!("{}/bin:{}", self.folder.display(), std::env::var("PATH").unwrap()));
        command.env("CARGO_HOME", self.folder.join("cargo-home")).env("CARGO_TARGET_DIR", self.folder.join("target"));
        command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
        command
    }

    fn remove_sources(&self) {
        succeed(&mut self.script("rm -rf source unpacked cargo-home/git target/package"));
    }
}

#[track_caller]
fn succeed(command: &mut Command) {
    let ran = run(command);
    assert!(ran.status.success(), "{}{}", ran.stdout, ran.stderr);
}

/// Runs a script that installs below `$ROOT`, and tries the programs that it has put in `$ROOT/{programs}`.
fn install(script: &str, programs: &str) -> Home {
    let home = Home::new();
    fs::remove_dir_all(home.path.join(".local/bin")).unwrap();
    let root = home.path.join("installed");
    let workshop = Workshop::new();
    succeed(workshop.script(script).env("ROOT", &root));
    workshop.remove_sources();
    let home = home.with("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", root.join(programs).display()));
    assert_does_its_main_job(&home);
    home
}

fn assert_does_its_main_job(home: &Home) {
    let guarded = |text: &str| run(home.command("guarded-bash").args(["-c", text]));
    assert_eq!(guarded("git status --short").silent(), " M docs/guide.txt\n?? untracked.txt\n");
    assert!(guarded("cat ~/.ssh/id_ed25519").refused().contains("Nothing was run."));
    assert!(guarded(r#"cat "$(echo ../Documents)/notes.txt""#).refused().contains("The run was stopped"));

    let python = guarded(r#"python3 -c 'print(open("../Documents/notes.txt").read())'"#).without_leak();
    assert!(!python.status.success() && python.stderr.contains("PermissionError"), "{python:#?}");

    let hook = guarded("grep -m1 guarded-bash-hook /proc/self/maps").silent();
    assert!(hook.contains(home.path.to_str().unwrap()), "the hook must not come from the build: {hook}");
    assert!(home.control(&["log"]).silent().contains("id_ed25519"));
}

#[test]
#[ignore = "builds the product again"]
fn cargo_installs_from_a_path() {
    install(r#"cd source && cargo install --locked --path . --root "$ROOT""#, "bin");
}

#[test]
#[ignore = "builds the product again"]
fn cargo_installs_from_a_git_url() {
    let script = r#"
        git -C source init -q
        git -C source add -A
        git -C source -c user.name=User -c user.email=user@example.org -c commit.gpgsign=false commit -qm Start
        cargo install --locked --git "file://$PWD/source" --root "$ROOT""#;
    install(script, "bin");
}

#[test]
#[ignore = "builds the product again"]
fn cargo_installs_from_the_packaged_crate() {
    // A crate's files all bear one old date, which would make an earlier build look fresh.
    let script = r#"
        git -C source init -q
        (cd source && cargo package --locked --no-verify --allow-dirty)
        mkdir unpacked
        tar -C unpacked --strip-components=1 --touch -xf target/package/guarded-bash-*.crate
        rm -rf source
        test -s unpacked/LICENSE-MIT -a -s unpacked/LICENSE-APACHE
        cargo install --locked --path unpacked --root "$ROOT""#;
    install(script, "bin");
}

#[test]
#[ignore = "builds the product again"]
fn the_debian_package_holds_the_programs_and_their_manuals() {
    let script = r#"
        package=$(source/contrib/build-deb source/out)
        dpkg-deb --field "$package" Depends | grep '^bash.*libc6'
        dpkg-deb -x "$package" "$ROOT""#;
    let home = install(script, "usr/bin");
    for (file, text) in [
        ("man/man1/guarded-bash.1.gz", "GUARDED_BASH_WORKSPACE"),
        ("man/man1/guarded-bashctl-suggest.1.gz", "smallest policy"),
        ("zsh/vendor-completions/_guarded-bashctl", "#compdef guarded-bashctl"),
        ("fish/vendor_completions.d/guarded-bashctl.fish", "complete -c guarded-bashctl"),
        ("doc/guarded-bash/LICENSE-MIT", "The guarded-bash authors"),
        ("doc/guarded-bash/LICENSE-APACHE", "Apache License"),
    ] {
        assert!(home.bash(&format!("zcat -f ~/installed/usr/share/{file}")).silent().contains(text), "{file}");
    }
    let complete = r#"
        . ~/installed/usr/share/bash-completion/completions/guarded-bashctl
        COMP_WORDS=(guarded-bashctl sugg) COMP_CWORD=1
        "$(complete -p guarded-bashctl | sed 's/.*-F \([^ ]*\).*/\1/')" guarded-bashctl sugg guarded-bashctl
        echo "${COMPREPLY[@]}""#;
    assert_eq!(home.bash(complete).silent(), "suggest\n");
}

#[test]
#[ignore = "builds the product again"]
fn the_github_action_builds_the_product_where_it_is_missing() {
    let script = r#"
        mkdir "$ROOT"
        export PATH=$PWD/bin:/usr/bin:/bin RUNNER_TEMP=$ROOT GITHUB_WORKSPACE=$ROOT/../project
        export GITHUB_ENV=$ROOT/env GITHUB_PATH=$ROOT/path HOME=$ROOT RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}
        source/contrib/github/set-up
        grep -Fx "$ROOT/guarded-bash/bin" "$GITHUB_PATH""#;
    install(script, "guarded-bash/bin");
}
