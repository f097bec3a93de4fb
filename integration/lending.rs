//! A yes works at any depth, and covers only what was shown.

use crate::interactive::{enter, shell};
use crate::support::terminal::PROMPT;
use crate::support::{Home, PRIVATE, is_nested, is_root, wait_until};

/// Says yes to each of so many prompts, and returns what was shown after the last.
#[track_caller]
fn approved(home: &Home, text: &str, prompts: usize) -> String {
    let mut terminal = home.on_terminal(&["guarded-bash", "-c", &format!("{text}; echo \"ended with $?\"")]);
    (0..prompts).for_each(|_| _ = terminal.answer("y"));
    let shown = terminal.expect("ended with 0");
    assert!(!shown.contains("guarded-bash:"), "{text}: {shown}");
    shown
}

#[test]
fn yes_works_for_each_kind_of_access() {
    for (text, prompts, check) in [
        ("echo a > ~/new", 1, "grep a ~/new"),
        ("umask 077; mkdir -p ~/a/b && touch ~/a/b/c", 1, "[ $(stat -c %a ~/a/b/c) = 600 ]"),
        ("sed -i s/vi/ed/ ~/.bashrc", 1, "grep ed ~/.bashrc && ! ls ~/sed*"),
        ("mv ~/other ~/Documents/", 1, "[ -e ~/Documents/other/src/main.c ]"),
        ("mv ~/.netrc .", 1, "[ -e .netrc ]"),
        ("cp -a src ~/copy", 1, "diff -r src ~/copy"),
        ("tar cf /dev/stdout src | tar xf - -C ~/other", 1, "[ -e ~/other/src/app.py ]"),
        ("rm -r ~/Documents", 1, "[ ! -e ~/Documents ]"),
        ("chmod -R go= ~/other", 1, "[ $(stat -c %a ~/other/src/main.c) = 600 ]"),
        ("ln -sf a ~/.netrc", 1, "[ -L ~/.netrc ]"),
        ("git clone -q . ~/clone", 1, "git -C ~/clone log"),
        ("git config --global a.b c", 1, "git config --global a.b"),
        (
            "printf 'install:\\n\\t@install -D README.md ~/opt/doc/README\\n' > Makefile; make install",
            1,
            "[ -e ~/opt/doc/README ]",
        ),
        ("python3 -c 'open(\"../new\", \"w\").write(\"a\"); open(\"../new\").read()'", 1, "grep a ~/new"),
        ("python3 -c 'import os; os.rename(\"../Photos\", \"../Pictures\")'", 1, "[ -d ~/Pictures ]"),
        ("~/tools/run | grep -q ran", 1, ":"),
    ] {
        let home = Home::new();
        home.write("tools/run", "#!/bin/sh\necho ran\n");
        approved(&home, text, prompts);
        assert!(home.bash(check).status.success(), "{text}");
    }
}

#[test]
fn a_lent_socket_has_the_name_that_its_server_gave_it() {
    let home = Home::new();
    home.config("[[path]]\nmatch = [\"~/other/*.socket\"]\nverdict = \"allow\"");
    let server = "import socket, sys; server = socket.socket(1); server.bind(sys.argv[1]); server.listen()
socket.socket(1).connect(server.getsockname())";
    home.guarded(&format!("python3 -c '{server}' ~/other/a.socket && python3 -c '{server}' ../other/b.socket"))
        .silent();
}

#[test]
fn a_static_program_can_make_files_in_a_temp_folder_that_holds_the_home() {
    let home = Home::new().with("TMPDIR", "/var/tmp");
    let ran = home.guarded("f=$(busybox mktemp) && echo a > $f && busybox cat $f && rm $f && rmdir ${f%/*}");
    assert!(crate::support::is_nested() || ran.silent() == "a\n");
}

#[test]
fn yes_covers_only_what_was_shown() {
    for text in [
        "rm ~/a; f=~/b; rm $f",
        "rm ~/a; python3 -c 'import os; os.remove(\"../b\")'",
        "cat ~/b; f=~/b; echo > $f",
        "grep -r MARK ~; echo > $HOME$x/b",
    ] {
        let home = Home::new();
        ["a", "b"].iter().for_each(|name| home.write(name, "kept"));
        let mut terminal = home.on_terminal(&["guarded-bash", "-c", text]);
        terminal.answer("y");
        while terminal.child.try_wait().unwrap().is_none() {
            terminal.send("n\r");
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        assert!(home.read("b") == "kept" && !terminal.shown().contains("MARK .ssh"), "{text}");
    }
}

const STATIC_TOOL: &str = r#"
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
int main(int count, char **words) {
    struct rlimit limit;
    char line[99];
    getrlimit(RLIMIT_NOFILE, &limit);
    printf("%sumask %o, limit %d, other %d, hup %d\n", fgets(line, 99, fopen(words[1], "r")), umask(0), (int)limit.rlim_cur,
           !!fopen("../Documents/my plan.txt", "r"), signal(SIGHUP, SIG_IGN) == SIG_IGN);
    dprintf(7, "%d\n", getpid());
    fflush(stdout);
    if (count > 2) pause();
    return 7;
}"#;

fn with_static_tool() -> Home {
    let home = Home::new();
    home.write("project/tool.c", STATIC_TOOL);
    assert!(home.bash("gcc -w -static -o tool tool.c").status.success());
    home
}

#[test]
fn a_lent_command_inherits_what_any_other_would() {
    let home = with_static_tool();
    for launcher in [
        "",
        "setsid -w",
        "python3 -c 'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], close_fds=False))'",
    ] {
        let shown = approved(
            &home,
            &format!(
                "umask 027; ulimit -n 77; trap '' HUP; f=~/Documents/notes.txt; {launcher} ./tool $f 7>pid | cat; [ $PIPESTATUS = 7 ]"
            ),
            1,
        );
        assert!(
            shown.contains(PRIVATE)
                && shown.contains("umask 27, limit 77, other 0, hup 1")
                && !home.read("project/pid").is_empty(),
            "{shown}"
        );
    }
}

#[test]
fn a_lent_command_is_a_job_like_any_other() {
    let home = with_static_tool();
    let mut terminal = shell(&home, "");
    for (ending, status) in [("kill %1", 143), ("kill -9 $(jobs -p)", 137)] {
        terminal.send("./tool ~/Documents/notes.txt wait 7>pid\r");
        terminal.answer("y");
        terminal.expect("umask");
        terminal.send("\x1a");
        assert!(terminal.expect("ready> ").contains("Stopped"));
        assert!(
            enter(&mut terminal, &format!("bg; sleep 0.1; {ending}; wait %1; echo status $?"))
                .contains(&format!("status {status}"))
        );
        wait_until("it is gone", || {
            !std::path::Path::new(&format!("/proc/{}", home.read("project/pid").trim())).exists()
        });
    }
    terminal.send("./tool ~/Documents/notes.txt wait\r");
    terminal.answer("y");
    terminal.expect("umask");
    terminal.send("\x03");
    terminal.expect("ready> ");
    assert!(enter(&mut terminal, "echo $?").contains("\n130\n"));
}

#[test]
fn an_approved_sudo_works() {
    if !is_root() || is_nested() {
        return;
    }
    // An ordinary user, with a sudoers file that exists only in this mount namespace.
    let mut home = Home::new();
    let sudoers = home.root().join("sudoers");
    std::fs::write(
        &sudoers,
        "Defaults !use_pty, !fqdn, !syslog, !pam_acct_mgmt, !pam_session\nALL ALL=(ALL) NOPASSWD: ALL\n",
    )
    .unwrap();
    let user = home.user.take().unwrap();
    let start = format!(
        "mount --bind \"$0\" /etc/sudoers && exec setpriv --reuid {user} --regid {user} --clear-groups guarded-bash -c \"$1\""
    );
    let text = "f=~/by-root; echo a | sudo tee $f; sudo sh -c 'exit 9'; echo status $?";
    let mut terminal = home.on_terminal(&["unshare", "-m", "sh", "-c", &start, sudoers.to_str().unwrap(), text]);
    assert!(terminal.answer("y").contains("run `sudo sh -c 'exit 9'`"));
    assert!(terminal.answer("y").contains("tee would write"));
    assert!(!terminal.expect("status 9").contains(PROMPT));
    assert_eq!(home.bash("stat -c %u ~/by-root").silent(), "0\n");
}
