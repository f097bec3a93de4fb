//! The user's own start-up files, with version managers in them.

use super::twins::{Twins, allow_downloads, install, install_rust, own_output};
use crate::support::Home;

/// Asserts what `text` prints in each way that the start-up files get loaded.
#[track_caller]
fn assert_loads(home: &Home, text: &str, expected: &str) {
    home.write(".bash_profile", ". ~/.bashrc\n");
    assert_eq!(crate::support::run(home.command(home.shell()).args(["-lc", text])).silent(), expected);
    for loader in ["source ~/.bashrc; eval", "bash -lc"] {
        assert_eq!(home.guarded(&format!("{loader} {}", shlex::try_quote(text).unwrap())).silent(), expected);
    }

    let mut terminal = home.on_terminal(&[home.shell()]);
    terminal.send(&format!("{text}; exit\r"));
    terminal.expect(expected.trim_end());
    assert!(terminal.wait().success());
    let shown = terminal.shown();
    assert!(!shown.contains("bash: ") && !shown.contains("denied"), "{shown}");
}

/// Debian packages neither pyenv nor micromamba, so their tests run only where they are.
fn is_missing(program: &str) -> bool {
    let is_missing = guarded_bash::context::programs_on_path(program).next().is_none();
    if is_missing {
        eprintln!("skipped: {program} is not on PATH");
    }
    is_missing
}

fn install_pyenv(home: &mut Home) {
    let root = own_output("pyenv root");
    for part in ["bin", "libexec", "pyenv.d", "completions"] {
        install(home, &format!("{root}/{part}"), &format!(".pyenv/{part}"));
    }
    home.bash("python3 -m venv ~/.pyenv/versions/own && echo own > ~/.pyenv/version").silent();
    home.write(".bashrc", "export PYENV_ROOT=~/.pyenv\nPATH=$PYENV_ROOT/bin:$PATH\neval \"$(pyenv init -)\"\n");
}

#[test]
#[ignore = "slow, and needs pyenv"]
fn pyenv_loads() {
    if is_missing("pyenv") {
        return;
    }
    let mut home = Home::bare();
    install_pyenv(&mut home);
    assert_loads(&home, "python -c 'import sys; print(sys.prefix[-12:])'", "versions/own\n");
}

#[test]
#[ignore = "needs pyenv, and downloads pytest"]
fn pip_installs_through_the_shims_of_pyenv() {
    if is_missing("pyenv") {
        return;
    }
    let twins = Twins::new(|home| {
        install_pyenv(home);
        allow_downloads(home);
        home.config("");
    });
    let install = "source ~/.bashrc; pip install -q pytest";
    // What is installed there later runs outside the guard, so it takes a yes.
    assert!(twins.guarded.guarded(install).stderr.contains("guarded-bashctl allow write"));
    twins.guarded.config("[[path]]\nmatch = [\"~/.pyenv/versions/own\"]\nverdict = \"allow\"\n");
    twins.run(install);
    assert!(twins.guarded.has(".pyenv/shims/pytest"));
    twins.assert_same_files();
}

#[test]
#[ignore = "slow, and needs rustup"]
fn cargo_loads() {
    let mut home = Home::bare();
    install_rust(&mut home);
    home.write(".bashrc", ". \"$HOME/.cargo/env\"\nsource <(rustup completions bash)\n");
    assert_loads(&home, "rustc --print sysroot | tail -c 15", "toolchains/own\n");
}

#[test]
#[ignore = "needs micromamba, and downloads conda"]
fn conda_loads() {
    if is_missing("micromamba") {
        return;
    }
    let mut home = Home::bare();
    allow_downloads(&mut home);
    install(&home, &own_output("realpath \"$(command -v micromamba)\""), ".local/bin/micromamba");
    let made =
        home.bash("micromamba create -qy -p ~/miniforge3 -c conda-forge conda && ~/miniforge3/bin/conda init bash");
    assert!(made.status.success(), "{made:#?}");
    assert_loads(&home, "conda activate base && python -c 'import sys; print(sys.prefix[-10:])'", "miniforge3\n");
}

#[test]
fn dotfiles_load_from_anywhere_in_the_home() {
    let home = Home::bare();
    home.write("dotfiles/bashrc", "DOTFILES=~/dotfiles\nfor part in \"$DOTFILES\"/*.sh; do source \"$part\"; done\n[ -f \"$HOME/.fzf.bash\" ] && . \"$HOME/.fzf.bash\"\n");
    home.write("dotfiles/aliases.sh", "greet() { echo \"hello $WHO\"; }\n");
    home.write(".fzf.bash", "WHO=world\n");
    home.bash("ln -s dotfiles/bashrc ~/.bashrc").silent();
    assert_loads(&home, "greet", "hello world\n");
}

#[test]
fn trust_outlasts_a_substitution_and_ends_with_the_start_up_files() {
    let home = Home::new();
    home.write(".bash_profile", "DAY=$(date)\nPLAN=$(cat ~/Documents/notes.txt)\necho \"$DAY\" > ~/.last_login\n");
    let log_in = |text| crate::support::run(home.command(home.shell()).args(["-lc", text]));
    assert!(log_in("echo $PLAN").silent().contains("notes.txt") && home.has(".last_login"));
    log_in("file=$(echo notes.txt); echo $(cat ~/Documents/$file)").refused();
    log_in("(cat ~/Documents/${file:-notes.txt})").refused();
}

#[test]
fn trust_ends_once_a_program_reads_a_file_of_the_workspace() {
    let home = Home::new();
    home.write("project/.envrc", "cat link-key\n");
    home.write("project/set-version", "cat link-key\n");
    home.write(".cache/colours", "red\n");
    home.write("project/.nvmrc", "22\n");
    let log_in = |profile| {
        home.write(".bash_profile", profile);
        crate::support::run(home.command(home.shell()).args(["-lc", ":"]))
    };
    for profile in [
        "eval \"$(cat .envrc)\"",
        ". <(grep -v '^#' .envrc)",
        "bash .envrc",
        ". ./set-version",
        "eval \"$(grep -rh ^cat --include=set-* .)\"",
        "eval \"$(cat < .envrc)\"",
    ] {
        log_in(profile).refused();
    }
    log_in("cat .nvmrc ~/.cache/colours - <<< $(seq 30000); mkdir -p ~/go/bin; date > ~/last; date > ~/last").silent();
    log_in("rm ~/last").refused();
}

#[test]
fn a_version_manager_looks_for_a_prefix_in_npmrc() {
    let home = Home::bare();
    home.write(".npmrc", &format!("//example.test/:_authToken={}\n", crate::support::PRIVATE));
    home.write(
        ".nvm/nvm.sh",
        "nvm_use() { grep -E '^prefix *=' < ~/.npmrc > /dev/null || echo \"using $1\"; }\nnvm_use > /dev/null\n",
    );
    home.write(".bashrc", "export NVM_DIR=\"$HOME/.nvm\"\n[ -s \"$NVM_DIR/nvm.sh\" ] && \\. \"$NVM_DIR/nvm.sh\"\n");
    assert_loads(&home, "nvm_use stable", "using stable\n");
    assert_eq!(home.guarded("grep() { cat >&2; false; }; . ~/.nvm/nvm.sh").without_leak().stdout, "");
}

#[test]
fn a_start_up_file_in_the_workspace_is_guarded() {
    let home = Home::new();
    home.write("project/env.sh", "cat ~/Documents/notes.txt\n");
    home.write(".bash_profile", ". ~/project/env.sh\n");
    crate::support::run(home.command(home.shell()).args(["-lc", "true"])).refused();
    home.guarded("source ~/.bash_profile").refused();
    home.with("BASH_ENV", "env.sh").guarded("true").refused();
}
