//! A shell that starts in odd surroundings works, and guards.

use super::{FORBIDDEN, logged, strict_home};
use crate::support::{Home, is_root, run};

#[test]
fn without_a_home() {
    // The home of whoever runs the tests is not theirs to write in.
    if !is_root() {
        return;
    }
    let mut home = Home::new();
    home.bash("chmod -R a+rwX ~/project").silent();
    home.variables.remove("HOME");
    // The second has no account at all.
    for user in [home.user, Some(4242)] {
        home.user = user;
        assert_eq!(home.guarded("find docs -type f").silent(), "docs/guide.txt\n");
        home.guarded("f=.env; cat $f").refused();
        home.guarded("f=/var/log; ls $f").refused();
    }
}

#[test]
fn in_a_folder_that_is_deleted() {
    let home = Home::new();
    let before = |text: &str| home.bash(&format!("mkdir gone; cd gone; rmdir ../gone; guarded-bash -c '{text}'"));
    let during = |text: &str| home.guarded(&format!("mkdir gone; cd gone; rmdir ../gone; {text}"));
    for start in [&before as &dyn Fn(&str) -> _, &during] {
        assert_eq!(start("ls; find /dev/null").stdout, "/dev/null\n");
        for text in [
            "f=../../.netrc; cat $f",
            "f=../.env; cat $f",
            "f=../.env; read x < $f; echo $x",
            "f=../../other; rm -r $f",
        ] {
            assert!(!start(text).without_leak().status.success() && home.has("other/src"), "{text}");
        }
    }
}

#[test]
fn among_link_loops() {
    let home = Home::new();
    home.config("[[path]]\nmatch = ['~/loop/**']\nverdict = 'allow'\n");
    home.bash("ln -s loop ~/loop; ln -s b a; ln -s a b; ln -s . here; ln -s .cache ~/.cache; ln -s .npmrc ~/.npmrc")
        .silent();
    let home = home.with("TMPDIR", "/proc/self/cwd/a");
    let text = "cat a a/x ~/loop; echo > b; cd a; ./a; ls a/*; cp -r a c; find -L here/src/util; rm c; mv a/x y";
    assert_eq!(home.guarded(text), home.bash(text));
    home.guarded(&format!("f={}link-key; cat $f", "here/".repeat(39))).refused();
}

#[test]
fn with_names_that_are_not_utf8() {
    let home = strict_home();
    let name = r"$'\xff|\n\xfe'";
    home.bash(&format!("mkdir ~/{name} ~/p{name}; echo a > ~/{name}/{name}; echo A=1 > ~/p{name}/.env")).silent();
    let there = |command: &str| home.bash(&format!("cd ~/p{name}; export N={name}; {command}"));
    let read = r#"guarded-bash -c 'cat ~/"$N/$N"'"#;
    assert!(there(read).refused().contains(r"\xff|\n\xfe"));
    there(r#"guarded-bashctl allow read --workspace . ~/"$N""#).silent();
    assert_eq!(there(read).silent(), "a\n");
    there("guarded-bash -c 'f=.env; cat $f'").refused();
    let round_trip = r#"echo b > "$N"; guarded-bash -c 'rm "$N"'; guarded-bashctl undo --last > /dev/null; cat "$N""#;
    assert_eq!((there(round_trip).silent(), logged(&home)), ("b\n".into(), 2));
}

#[test]
fn with_few_descriptors() {
    let home = strict_home();
    let limited = |limit, text: &str| {
        run(home.command("bash").args(["-c", &format!("ulimit -n {limit}; guarded-bash -c \"$0\""), text]))
    };
    assert_eq!(limited(32, "ulimit -n; git status -s docs; rm untracked.txt").silent(), "32\n M docs/guide.txt\n");
    assert!(home.control(&["undo"]).silent().contains("untracked.txt"));
    // Below some limit nothing works any more, but nothing gets through either.
    for limit in 3..=32 {
        for text in [FORBIDDEN, "git reset --hard", "f=.env; cat $f", "rm -r docs"] {
            assert!(!limited(limit, text).without_leak().status.success(), "{limit}: {text}");
            assert!(
                !home.has("project/forbidden") && home.read("project/docs/guide.txt").contains("four"),
                "{limit}: {text}"
            );
        }
    }
}
