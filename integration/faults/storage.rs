//! A disk that is full or read-only, and state files that were cut short.

use super::{FORBIDDEN, granted, logged, strict_home};
use crate::support::{Home, PRIVATE, Ran, is_nested, run};

const STATE: &str = ".local/state/guarded-bash";

/// Runs a script in bash, with the state on a disk of 1 MiB that it may remount.
fn on_small_disk(home: &Home, script: &str) -> Ran {
    let mount = "mount -t tmpfs -o size=1m none ~/.local/state";
    run(home.command("unshare").args(["-rm", "bash", "-c", &format!("{mount}; {script}")]))
}

#[test]
fn a_full_disk_loses_nothing() {
    if is_nested() {
        return;
    }
    let home = strict_home();
    let ran = on_small_disk(
        &home,
        &format!(
            "guarded-bashctl allow read --workspace . ~/Photos > /dev/null; guarded-bash -c '{FORBIDDEN}' 2> /dev/null
            cat /dev/zero > ~/.local/state/filler 2> /dev/null
            for n in {{1..20}}; do guarded-bash -c '{FORBIDDEN}' 2> /dev/null; done
            guarded-bashctl allow read --workspace . ~/other
            guarded-bashctl log --json -n0 | wc -l; guarded-bash -c 'ls ~/Photos | wc -l; rm untracked.txt'"
        ),
    );
    assert_eq!(ran.stdout, "21\n1\n", "{ran:?}");
    assert!(ran.stderr.contains("grants.toml: No space left") && ran.stderr.contains("cannot be undone"), "{ran:?}");
    assert!(!home.has("project/forbidden"));
}

#[test]
fn where_nothing_can_be_written_it_guards_and_prints_the_entry() {
    if is_nested() {
        return;
    }
    for spoil in ["mount -o remount,bind,ro ~/.local/state", "cat /dev/zero > ~/.local/state/filler 2> /dev/null"] {
        let home = strict_home();
        let ran = on_small_disk(&home, &format!("{spoil}; guarded-bash -c 'find docs -type f; {FORBIDDEN}'"));
        assert_eq!(ran.stdout, "docs/guide.txt\n", "{ran:?}");
        let message = ran.refused();
        assert!(message.contains("cannot be logged") && !home.has("project/forbidden"), "{spoil}: {message}");
        let audited = on_small_disk(&home, &format!("{spoil}; GUARDED_BASH_MODE=audit guarded-bash -c 'ls ~/other'"));
        assert!(audited.status.success() && audited.stderr.contains(r#""outcome":"audited""#), "{audited:?}");
    }
}

#[test]
fn grants_that_are_cut_anywhere_keep_the_whole_ones_and_widen_none() {
    let home = Home::new().with("GUARDED_BASH_SESSION", "one");
    home.control(&["allow", "read", "--workspace", ".", "~/Photos"]).silent();
    let first = home.read(&format!("{STATE}/grants.toml")).len();
    home.write("Documents/é", "");
    let mut terminal = home.on_terminal(&["guarded-bash", "-c", "rm ~/Documents/é; cat ~/.netrc"]);
    terminal.answer("s");
    assert!(terminal.wait().success());
    let (file, home) = (home.path.join(STATE).join("grants.toml"), home.with("GUARDED_BASH_SESSION", "two"));
    let whole = std::fs::read(&file).unwrap();
    for length in (0..whole.len()).rev() {
        std::fs::write(&file, &whole[..length]).unwrap();
        let ran = home.guarded("echo started; f=~/Photos; ls $f; f=~/.netrc; cat $f");
        assert!(ran.stdout.starts_with("started") && !ran.stdout.contains(".netrc"), "{length}: {ran:?}");
        assert_eq!(ran.stdout.contains(PRIVATE), length >= first - 1, "{length}: {ran:?}");
    }
    std::fs::write(&file, &whole[..first + 30]).unwrap();
    home.control(&["allow", "read", "--workspace", ".", "~/other"]).silent();
    assert_eq!(granted(&home), 2);
}

#[test]
fn other_state_that_is_cut_short_costs_only_the_part_that_is_gone() {
    let home = strict_home();
    home.config(&format!(
        "{}{}",
        home.read(".config/guarded-bash/config.toml"),
        "# A long file is cached.\n".repeat(200)
    ));
    home.guarded(&format!("echo a > z; {FORBIDDEN}")).refused();
    home.guarded(&format!("rm untracked.txt z; {FORBIDDEN}")).refused();
    home.bash(&format!("cd ~/{STATE}; chmod u+w *.so; truncate -s -9 *.so log.jsonl cache/* undo/*/manifest.jsonl"))
        .silent();
    assert!(home.guarded(FORBIDDEN).refused().contains("denied by the rule"));
    assert_eq!(logged(&home), 2);
    assert!(
        home.control(&["undo", "--last"]).silent().contains("restored 1 file") && home.has("project/untracked.txt")
    );
}

#[test]
fn grants_with_their_scope_first_are_read_whole() {
    let home = Home::new();
    let (path, project) = (home.path.display(), home.project.display());
    let grant = |folder| {
        format!("\n[[grant]]\naccess = \"read\"\npath = \"{path}/{folder}\"\nbelow = true\nworkspace = \"{project}\"\n")
    };
    let for_session = "session = \"one\"\nexpires = 9999999999\n";
    home.write(
        &format!("{STATE}/grants.toml"),
        &format!("version = 1\n{}{}{for_session}", grant("other"), grant("Photos")),
    );
    home.guarded("ls ~/other").silent();
    home.guarded("ls ~/Photos").refused();
    home.with("GUARDED_BASH_SESSION", "one").guarded("ls ~/Photos").silent();
}
