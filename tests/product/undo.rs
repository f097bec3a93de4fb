//! The undo store.

use crate::support::{Home, run};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::os::unix::fs::PermissionsExt;

const STORE: &str = ".local/state/guarded-bash/undo";

#[test]
fn brings_back_what_a_silent_command_took() {
    for command in [
        "rm untracked.txt docs/guide.txt",
        "rm untracked.txt; rm docs/guide.txt",
        "d=$(mktemp -d); mv untracked.txt docs $d; rm -r $d",
        "find . -name 'un*.txt' -delete; unlink docs/guide.txt",
        "python3 -c 'import os; os.remove(\"untracked.txt\"); os.remove(\"docs/guide.txt\")'",
        "mv untracked.txt docs build/; rm -r build",
        "mv untracked.txt docs/guide.txt build; echo > build/guide.txt; gzip build/untracked.txt",
        "d=$(mktemp -d); mv untracked.txt docs $d; echo > $d/docs/guide.txt; gzip $d/untracked.txt; rm -r $d",
        "git diff | git apply -R; rm untracked.txt",
        "git diff | patch -sRp1; rm untracked.txt",
        "mv README.md docs/guide.txt; mv package.json untracked.txt; rm untracked.txt docs/guide.txt",
    ] {
        let home = Home::new();
        home.guarded(command).silent();
        assert!(home.control(&["undo"]).silent().contains("~/project/untracked.txt"), "{command}");
        home.control(&["undo", "--last"]).silent();
        assert_eq!(
            [home.read("project/untracked.txt"), home.read("project/docs/guide.txt")],
            ["draft\n", "one\ntwo\nthree\nfour\n"],
            "{command}"
        );
    }
}

#[test]
fn brings_back_what_an_approved_command_took() {
    for (command, file) in [
        ("git reset --hard", "project/docs/guide.txt"),
        ("git show HEAD:docs/guide.txt > docs/guide.txt", "project/docs/guide.txt"),
        ("git clean -fd", "project/untracked.txt"),
        ("rm -r ~/other", "other/src/main.c"),
    ] {
        let home = Home::new();
        let before = home.read(file);
        let mut terminal = home.on_terminal(&["guarded-bash", "-c", command]);
        terminal.answer("y");
        assert!(terminal.wait().success() && (!home.has(file) || home.read(file) != before), "{}", terminal.shown());
        home.control(&["undo", "--last"]).silent();
        assert_eq!(home.read(file), before);
    }
}

#[test]
fn never_overwrites_newer_work_without_asking() {
    let home = Home::new();
    home.guarded("rm untracked.txt").silent();
    home.write("project/untracked.txt", "newer");
    assert_eq!(home.control(&["undo", "--last"]).status.code(), Some(1));
    assert_eq!(home.read("project/untracked.txt"), "newer");
    let mut terminal = home.on_terminal(&["guarded-bashctl", "undo", "--last"]);
    terminal.expect("Replace it?");
    terminal.send("y\r");
    assert!(terminal.wait().success());
    assert_eq!(home.read("project/untracked.txt"), "draft\n");
    home.control(&["undo", "--last", "--force"]).silent();
    assert_eq!(home.read("project/untracked.txt"), "newer");
}

#[test]
fn a_link_planted_since_does_not_lead_a_restore_elsewhere() {
    let home = Home::new();
    home.write("project/d/authorized_keys2", "planted");
    home.guarded("rm -r d; ln -s ~/.ssh d").silent();
    assert_eq!(home.control(&["undo", "--last", "--force"]).status.code(), Some(1));
    assert!(!home.has(".ssh/authorized_keys2"));
}

#[test]
fn skips_what_git_has_and_what_is_scratch() {
    let home = Home::new();
    home.write(".cache/tool/a", "a");
    home.guarded("rm -r README.md src build ~/.cache/tool; echo a > fresh; rm fresh").silent();
    assert_eq!(home.control(&["undo"]).silent(), "Nothing has been kept.\n");
}

#[test]
fn an_ignored_folder_is_kept_unless_it_looks_like_output() {
    let fill =
        "for d in notes/{,node_modules} pkg/dist many; do mkdir -p $d; echo text > $d/a; done; touch many/{1..1000}";
    for command in ["rm -r notes pkg/dist many", "rm -r notes/* pkg/dist/a many/"] {
        let home = Home::new();
        home.bash(&format!("printf '%s\\n' notes dist many >> .git/info/exclude; {fill}")).silent();
        home.guarded(command).silent();
        assert!(
            home.control(&["undo", "--last"]).silent().contains("restored 1 file: ~/project/notes/a\n"),
            "{command}"
        );
    }
}

#[test]
fn is_private_and_bounded_and_asks_about_what_is_too_large() {
    let home = Home::new();
    home.config("undo_megabytes = 1");
    home.bash("for n in 1 2 3; do head -c 400K /dev/zero > f$n; done; head -c 2M /dev/zero > big").silent();
    assert!(home.guarded("rm big").refused().contains("too much to keep"));
    ["rm f1", "rm f2", "rm f3"].iter().for_each(|command| _ = home.guarded(command).silent());
    let listed = home.control(&["undo"]).silent();
    assert!(!listed.contains("f1") && listed.contains("f2") && listed.contains("f3"), "{listed}");
    assert_eq!(home.path.join(STORE).metadata().unwrap().permissions().mode() & 0o777, 0o700);
    home.guarded(&format!("d=~/{STORE}; rm -r $d")).refused();

    home.write(&format!("{STORE}/1000+0/manifest.jsonl"), "");
    home.guarded("rm untracked.txt").silent();
    assert!(!home.has(&format!("{STORE}/1000+0")));
}

#[test]
fn killing_the_guard_leaves_each_file_in_place_or_in_the_store() {
    for milliseconds in (0..120).step_by(8) {
        let home = Home::new();
        home.bash("mkdir d; for n in {1..300}; do echo $n > d/$n; done").silent();
        let mut shell = home.command("guarded-bash").args(["-c", "rm -r d"]).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        _ = nix::sys::signal::killpg(nix::unistd::Pid::from_raw(shell.id() as i32), nix::sys::signal::Signal::SIGKILL);
        shell.wait().unwrap();
        home.control(&["undo", "--last"]);
        assert_eq!(home.bash("cat d/* | sort -u | wc -l").silent(), "300\n", "killed after {milliseconds} ms");
    }
}

/// One line of bash that makes an entry below `tree`.
fn entry() -> impl Strategy<Value = String> {
    let name = prop::sample::select(&["a", "b", "'c d'", "$'\\xff\\n'", "-e", ".f"][..]);
    let place = prop::collection::vec(name, 1..4).prop_map(|parts| format!("tree/{}", parts.join("/")));
    let mode = prop::sample::select(&["644", "600", "755", "444", "4711"][..]);
    (place, 0..5, mode, 0..5000usize).prop_map(|(place, kind, mode, size)| {
        let make = match kind {
            0 => format!("mkdir -m 750 {place}"),
            1 => format!("ln -sT ../nowhere/{size} {place}"),
            2 => format!("ln -T tree/a {place}"),
            _ => format!(
                "(set -C; head -c {size} /dev/urandom > {place}) && chmod {mode} {place} && touch -d @{size} {place}"
            ),
        };
        format!("p={place}; [ -L $p ] || {{ mkdir -p \"${{p%/*}}\" && {make}; }}")
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn random_trees_come_back_whole(entries in prop::collection::vec(entry(), 1..20), is_across_file_systems: bool) {
        let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
        let mut home = Home::new();
        if is_across_file_systems {
            std::os::unix::fs::chown(&elsewhere, home.user, None).unwrap();
            home = home.with("XDG_STATE_HOME", elsewhere.path());
        }
        home.bash(&format!("mkdir tree; echo a > tree/z; {}", entries.join("; ")));
        let describe = "find tree \\( -type f -printf '%p %m %n %T@ ' -exec md5sum {} \\; \\) -o -printf '%p %y %m %l\\n' | sort";
        let before = home.bash(describe).silent();
        home.guarded("rm -rf tree").silent();
        prop_assert!(!home.has("project/tree"));
        run(home.command("guarded-bashctl").args(["undo", "--last"])).silent();
        prop_assert_eq!(home.bash(describe).silent(), before);
    }
}
