//! Every way of calling bash gives the same result under the guard.

use crate::support::{Home, run, wait_until};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use std::os::unix::process::ExitStatusExt;

/// Runs a line in which `SH` is bash, then one in which it is guarded-bash.
#[track_caller]
fn assert_same(home: &Home, line: &str) {
    let [plain, guarded] = ["bash", "guarded-bash"].map(|shell| home.bash(&line.replace("SH ", &format!("{shell} "))));
    assert_eq!(guarded, plain, "{line}");
}

#[test]
fn every_way_of_calling() {
    let home = Home::new();
    home.write("project/script", "echo \"$0 $# $- $*\"; false; echo on\n");
    home.write("elsewhere/script", "echo \"$0\"; ls docs\n");
    home.write("project/rc", "echo rc\n");
    home.write(".bash_profile", "echo profile\n");
    for line in [
        "SH -c 'echo $0 $# $- $SHLVL'",
        "SH -c 'echo $0 $1' name 'a b'",
        "SH -lc 'shopt login_shell'",
        "SH -c -l 'shopt login_shell'",
        "SH -ec 'false; echo on'",
        "SH -o pipefail -c 'false | true'",
        "SH -O extglob +O promptvars -c 'shopt extglob promptvars'",
        "SH -x +x -cu -- 'echo $-'",
        "SH --noprofile --norc -e -o pipefail script a",
        "SH --init-file rc -ic 'echo in' 2>/dev/null",
        "SH -n script",
        "SH -nc 'cat link-key'",
        "SH -- script -a",
        "SH - script",
        "SH ~/elsewhere/script",
        "SH missing",
        "SH docs",
        "SH < script",
        "cat script | SH -s a b",
        "SH -c",
        "SH -Z",
        "SH --version",
        "SH -c 'if'",
        "SH -c missing",
        "SH -c ''",
        "SH --posix script",
        "(exec -a -bash SH -c 'shopt login_shell; echo $0')",
        "SH -c 'echo \"$0\"' $'\\xff'",
        "env -i ~/.local/bin/../../../../../../bin/true; SH -c 'exit 200'",
    ] {
        assert_same(&home, line);
    }
    assert_eq!(home.bash("(exec -a -guarded-bash guarded-bash <<< 'echo $0')").silent(), "profile\n-bash\n");
    home.write("project/direct", &format!("#!{} -e\necho $- $1\nf=link-key; cat $f\n", home.shell().display()));
    assert!(home.bash("./direct a").refused().contains("./direct:3"));
}

#[test]
fn what_bash_inherits() {
    let home = Home::new();
    for line in [
        "SH -c 'ls /proc/self/fd; cat <&7' 7< README.md",
        "SH -c 'ls /proc/$$/fd; :' <&- 2>&-",
        "printf 'a\\nb\\n' | { SH -c 'read x'; cat; }",
        "printf 'read x\\na\\necho $x; exit\\nrest\\n' > in; { SH ; cat; } < in",
        "trap '' INT PIPE CHLD; SH -c 'trap -p; grep -E \"Sig(Ign|Blk)\" /proc/self/status'",
        "SH -c 'grep -E \"Sig(Ign|Blk)\" /proc/self/status'",
        "umask 027; ulimit -n 99; SH -c 'umask; ulimit -a'",
        "SH -c 'yes | head -1; echo ${PIPESTATUS[@]}'",
        "SH -c 'env | sort; env -i env; env -i A=1 sh -c env; export -p'",
        "LD_PRELOAD=libm.so.6 SH -c 'printenv LD_PRELOAD; sh -c \"printenv LD_PRELOAD\"'",
        "SH -c 'echo a > /dev/stdout; echo b >> /dev/stderr' > ~/out 2>&1; cat ~/out",
        "SH -c 'cat /dev/stdin' < ~/Documents/notes.txt",
        "mkdir gone; cd gone; rmdir ../gone; SH -c 'ls /dev/null' 2>/dev/null",
        "cd link-in; SH -c 'pwd; cd ..; ls'",
        "SH -c 'echo {1..50000} | xargs true; /bin/true {1..50000}'",
    ] {
        assert_same(&home, line);
    }
}

#[test]
fn scripts_behave_as_under_bash() {
    let home = Home::new();
    for script in [
        "exec 3>a 4<a; echo x >&3; cat <&4; exec {fd}>b; echo $fd; rm a b",
        "set -C; echo > README.md; echo $?",
        "cat < missing; ./docs; ./missing; ./README.md",
        "printf 'echo $1' > s; chmod +x s; ./s a; env ./s b; rm s",
        "mkfifo p; cat p & echo a > p; wait; rm p",
        "coproc cat; echo a >&${COPROC[1]}; read -u ${COPROC[0]} x; echo $x",
        "ln -s loop loop; cat loop; echo > loop; rm loop",
        "ln -s new dangling; echo a > dangling; cat new; rm new dangling",
        "cat link-in/ docs/guide.txt/ ''; echo > docs/; mkdir docs/. /; rmdir link-in/",
        "awk 'BEGIN { system(\"echo a\"); \"echo b\" | getline x; print x }'",
        "perl -e 'system \"echo a;\"; print `echo b`; exec \"echo c;\"'",
        "sort -o s README.md; uniq s t; cat t; rm s t",
        "touch -d @5 t; ln -s t l; touch -hd @6 l; chmod 600 l; cp -a t u; stat -c '%a %Y' t u l; rm t u l",
        "f=$(mktemp); sed -i s/a/b/ $f; stat -c %a $f; rm $f",
        "python3 -c 'import os; print(os.open(\"docs/w\", os.O_CREAT | os.O_WRONLY), os.open(\"link-in/data.csv\", 0)); os.remove(\"docs/w\")'",
        "trap 'echo debug' DEBUG; trap 'echo exit' EXIT; /bin/true",
        "set -m; sleep 5 & kill %1; wait %1; echo $?",
        "ulimit -n 8; cat README.md",
        "echo ~root ~nobody/x ~no-such-user ~0",
        "/; ~/Documents; echo $?",
        "HISTFILE=/dev/null; history -s a; history -w; echo $?",
        "set -r; cd /; . ./missing; echo on",
    ] {
        assert_same(&home, &format!("SH -c {}", guarded_bash::text::shell_word(script)));
    }
}

#[test]
fn linked_as_bash_first_on_path_it_does_not_find_itself_and_nests_deeply() {
    let home = Home::new();
    // Under a guard, that name would only join it.
    if crate::support::is_nested() {
        return;
    }
    home.bash("ln -s guarded-bash ~/.local/bin/bash").silent();
    home.write(
        "project/again",
        "#!/usr/bin/env bash\nif (($1)); then ./again $(($1 - 1)); else cat $2 README.md; fi\n",
    );
    assert!(home.bash("./again 20").silent().contains("Demo"));
    home.bash("f=link-key; bash -c 'bash -c \"cat \\$0\" $0' $f").refused();
}

#[test]
fn it_dies_of_the_signal_that_bash_dies_of() {
    let home = Home::new();
    for signal in [libc::SIGTERM, libc::SIGKILL, libc::SIGSEGV, libc::SIGPIPE, 40] {
        assert_eq!(home.guarded(&format!("kill -{signal} $$")).status.signal(), Some(signal));
    }
}

#[test]
fn a_signal_reaches_bash_once_whether_sent_to_it_or_to_its_group() {
    let home = Home::new();
    let text = "trap 'echo usr1 >> log' USR1; trap 'exit 5' TERM; echo > log; while :; do :; done";
    let mut shell = home.command("guarded-bash").args(["-c", text]).spawn().unwrap();
    let pid = Pid::from_raw(shell.id() as i32);
    let caught = |count| {
        wait_until("the trap runs", || {
            home.has("project/log") && home.read("project/log").matches("usr1").count() == count
        })
    };
    caught(0);
    kill(pid, Signal::SIGUSR1).unwrap();
    caught(1);
    killpg(pid, Signal::SIGUSR1).unwrap();
    caught(2);
    kill(pid, Signal::SIGTERM).unwrap();
    assert_eq!(shell.wait().unwrap().code(), Some(5));
    assert_eq!(home.read("project/log"), "\nusr1\nusr1\n");
}

#[test]
fn killing_it_kills_bash() {
    let home = Home::new();
    let ran = run(home.command("bash").args([
        "-c",
        "guarded-bash -c 'echo $$ > pid; while :; do :; done' & until [ -s pid ]; do :; done; kill -9 $!; cat pid",
    ]));
    wait_until("bash is gone", || !std::path::Path::new(&format!("/proc/{}", ran.stdout.trim())).exists());
}
