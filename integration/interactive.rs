//! The interactive shell is real bash.

use crate::support::terminal::{PROMPT, Terminal};
use crate::support::{Home, PRIVATE, wait_until};

const READY: &str = "ready> ";

pub fn shell(home: &Home, start_up: &str) -> Terminal {
    home.write(".bashrc", &format!("PS1='{READY}'\nbind 'set enable-bracketed-paste off'\n{start_up}\n"));
    let mut terminal = home.on_terminal(&["guarded-bash"]);
    terminal.expect(READY);
    terminal
}

/// Types a line, and returns what was shown up to the next prompt.
#[track_caller]
pub fn enter(terminal: &mut Terminal, line: &str) -> String {
    terminal.send(&format!("{line}\r"));
    terminal.expect(READY)
}

#[test]
fn readline_completion_and_history() {
    let home = Home::new();
    let mut terminal = shell(&home, "");
    assert!(enter(&mut terminal, "cho $((6 * 7))\x01e").contains("\n42\n"));
    assert!(enter(&mut terminal, "\x1b[A").contains("\n42\n"));
    assert!(enter(&mut terminal, "cat READ\t").contains("# Demo"));
    assert!(enter(&mut terminal, "echo ~/Documents/tax\t").contains("Documents/taxes/\n"));
    terminal.send("exit 3\r");
    assert_eq!(terminal.wait().code(), Some(3));
    assert!(!terminal.shown().contains("guarded-bash:") && home.read(".bash_history").contains("cat README.md"));
    assert!(enter(&mut shell(&home, ""), "history").contains("cat README.md"));
}

#[test]
fn job_control_and_resizing() {
    let home = Home::new();
    let mut terminal = shell(&home, "");
    terminal.send("sh -c 'echo sl\"\"eeping; exec sleep 60'\r");
    terminal.expect("sleeping");
    terminal.send("\x1a");
    assert!(terminal.expect(READY).contains("Stopped"));
    enter(&mut terminal, "bg");
    assert!(enter(&mut terminal, "jobs").contains("Running"));
    terminal.send("fg\r");
    terminal.expect("sleep 60");
    wait_until("the job has the terminal", || home.bash("ps -C sleep -o stat=").stdout.contains('+'));
    terminal.send("\x03");
    terminal.expect(READY);
    assert!(enter(&mut terminal, "echo $?").contains("\n130\n"));
    terminal.resize(100, 30);
    wait_until("bash has the new size", || enter(&mut terminal, "/bin/true; echo $COLUMNS").contains("\n100\n"));
}

#[test]
fn prompt_command_and_the_users_debug_trap() {
    let home = Home::new();
    let mut terminal =
        shell(&home, "PROMPT_COMMAND='echo in $(git branch --show-current)'; trap 'echo \"[$BASH_COMMAND]\"' DEBUG");
    let shown = enter(&mut terminal, "ls docs");
    assert!(shown.contains("[ls docs]\nguide.txt\n") && shown.contains("in main"), "{shown}");
}

#[test]
fn vim_and_less() {
    let home = Home::new();
    home.write(".vimrc", "set nocompatible\n");
    let mut terminal = shell(&home, "");
    terminal.send("less README.md\r");
    terminal.expect("(END)");
    terminal.send("/Demo\rq");
    terminal.expect(READY);
    terminal.send("vim note.txt\r");
    terminal.expect("[New");
    terminal.send("ihello\x1b:wq\r");
    terminal.expect(READY);
    assert_eq!(home.read("project/note.txt"), "hello\n");
    assert!(home.has(".viminfo") && !terminal.shown().contains("guarded-bash:"), "{}", terminal.shown());

    terminal.send("vim ~/other/src/main.c\r");
    terminal.answer("y");
    terminal.expect(PRIVATE);
    terminal.send("ccedited\x1b:wq\r");
    assert!(!terminal.expect(READY).contains("guarded-bash:"));
    assert_eq!(home.bash("ls -A ~/other/src; cat ~/other/src/main.c").silent(), "main.c\nedited\n");
}

#[test]
fn no_drops_only_that_line() {
    let home = Home::new();
    home.write("project/script", "#!/bin/bash\nf=~/other\nrm -r $f\ntouch after\n");
    let mut terminal = shell(&home, "kept=yes");
    enter(&mut terminal, "sleep 60 &");
    for (line, status) in [
        ("rm -r ~/other", 126),
        ("./script", 126),
        ("rm -r ~/other || touch after", 130),
        ("echo > ~/x; touch after", 130),
        ("echo $(cat link-key); touch after", 130),
    ] {
        terminal.send(&format!("{line}\r"));
        terminal.answer("n");
        assert!(terminal.expect(READY).contains("The user said no"), "{line}");
        let shown = enter(&mut terminal, "echo $? $kept; jobs");
        assert!(shown.contains(&format!("\n{status} yes\n")) && shown.contains("Running"), "{line}: {shown}");
        assert!(home.has("other/src/main.c") && !home.has("project/after"), "{line}");
    }
}

#[test]
fn no_ends_all_that_waited_for_the_command() {
    let home = Home::new();
    home.write("project/Makefile", "a:\n\tcp README.md ~/other\nb:\n\tcp README.md $(HOME)/other\n");
    home.write("project/package.json", r#"{"scripts": {"a": "cp README.md ~/other"}}"#);
    home.write("project/script", "#!/bin/bash\nfind docs -type f -exec cp {} ~/other ';'\ntouch after\n");
    home.write("project/by-dash", "cat link-key\ntouch after\n");
    let mut terminal = shell(&home, "alias both='cat link-key; touch after'; shopt -s nullglob");
    for line in [
        "./script",
        "make -s a; touch after",
        "make -s b; touch after",
        "npm run -s a; touch after",
        "echo ~/a ~/b | xargs -n 1 touch; touch after",
        "timeout 9 sh by-dash; touch after",
        "busybox timeout 9 /bin/cat .env; touch after",
        "cat link-key | (cat; touch after)",
        "cat link-key | wc -c",
        "echo ~/Photos/* > after",
        "touch after link-out/*",
        "both",
        "sh by-dash; touch after",
        "sh by-dash",
        "sh -c 'cat; touch after' < <(cat link-key); touch after",
        "perl -e '<>; open F, \">after\"' <(cat link-key); touch after",
        "perl -e '<>; open F, \">after\"' < <(cat link-key); touch after",
        "while read line; do :; done < <(cat link-key); touch after",
        "cat link-key | perl -e 'system \"cat; touch after\"; exit 130'",
        "eval $'cat link-key\\ntouch after'",
        "\x1b[200~cat link-key\ntouch after\x1b[201~",
        "trap : INT; cat link-key; touch after",
        "trap '' INT; echo > ~/x; touch after",
    ] {
        terminal.send(&format!("{line}\r"));
        terminal.answer("n");
        let shown = terminal.expect(READY);
        assert!(!shown.contains("Killed") && !shown.contains("Stack fault"), "{line}: {shown}");
        let shown = enter(&mut terminal, "echo $?");
        assert!(shown.contains("\n126\n") || shown.contains("\n130\n"), "{line}: {shown}");
        assert!(!home.has("project/after"), "{line}");
    }
}

#[test]
fn no_puts_the_terminal_back_and_leaves_a_daemon() {
    let home = Home::new();
    home.write("project/script", "#!/bin/bash\nsetsid sleep 60 & echo $! > pid\nsleep 0.1\nstty -echo\ncat link-key\n");
    let mut terminal = shell(&home, "");
    terminal.send("./script\r");
    terminal.answer("n");
    terminal.expect(READY);
    let shown = enter(&mut terminal, "stty; kill $(< pid); echo $?");
    assert!(!shown.contains("-echo") && shown.contains("\n0\n"), "{shown}");
}

#[test]
fn no_drops_the_line_of_a_shell_inside() {
    let home = Home::new();
    for program in ["sh", "guarded-bash"] {
        home.write(".bashrc", &format!("PS1='{READY}'"));
        let mut terminal = home.on_terminal(&["guarded-bash", "-c", &format!("PS1='{READY}' {program}; :")]);
        terminal.expect(READY);
        terminal.send("cat link-key; touch after\r");
        terminal.answer("n");
        let shown = terminal.expect(READY);
        assert!(!shown.contains("stopped") && !shown.contains("Stack fault") && !home.has("project/after"), "{shown}");
    }
}

#[test]
fn no_leaves_an_editor_and_its_script_alone() {
    let home = Home::new();
    home.write("project/Makefile", "a:\n\tvim -N note.txt; touch after\n");
    let mut terminal = shell(&home, "");
    terminal.send("make -s\r");
    terminal.expect("[New");
    terminal.send("ihello\x1b:!cat link-key\r");
    terminal.answer("n");
    terminal.expect("Press ENTER");
    terminal.send("\r:wq\r");
    terminal.expect(READY);
    assert!(home.read("project/note.txt") == "hello\n" && home.has("project/after"));
}

#[test]
fn keys_meant_for_the_shell_do_not_answer_a_background_job() {
    for (rest, no) in [("", "n"), ("read -p 'ready''> '", "n"), ("", "\x03")] {
        let home = Home::new();
        let mut terminal = shell(&home, "");
        enter(&mut terminal, &format!("(until [ -e go ]; do sleep 0.01; done; sleep 0.1; rm -r ~/other) & {rest}"));
        home.write("project/go", "");
        terminal.expect("Paused");
        terminal.send("y\r");
        match no {
            "n" => _ = terminal.answer(no),
            key => terminal.send(key),
        }
        terminal.expect("The user said no");
        assert!(home.has("other/src/main.c"));
    }
}

#[test]
fn a_prompt_that_runs_git_asks_nothing_outside() {
    let home = Home::new();
    home.write(".local/bin/draw", "#!/bin/sh\ngit branch --show-current; perl -e 'opendir D, q(.)'\n");
    let prompt =
        format!("PS1='$({{ git status -s > /dev/null; draw; }} 2>/dev/null){READY}'; PROMPT_COMMAND='names=(*)'");
    let mut terminal = shell(&home, &prompt);
    assert!(!enter(&mut terminal, "cd ~/Documents").contains("guarded-bash"));
    terminal.send("git branch\r");
    terminal.answer("n");
    terminal.expect(READY);
    assert!(enter(&mut terminal, "cd ~/project").contains("mainready"));
}

#[test]
fn once_means_once() {
    let home = Home::new();
    let mut terminal = shell(&home, "");
    for line in ["cat link-key", "cat link-key", "echo a >> ~/log", "echo a >> ~/log"] {
        terminal.send(&format!("{line}\r"));
        terminal.answer("y");
        assert!(!terminal.expect(READY).contains("guarded-bash:"));
    }
    assert_eq!(home.read("log"), "a\na\n");
}

#[test]
fn a_sibling_that_reads_the_terminal_gets_neither_more_nor_less() {
    let home = Home::new();
    let mut terminal = shell(&home, "");
    terminal.send("head -1 /dev/tty > seen | (sleep 0.2; cat ~/Documents/notes.txt)\r");
    terminal.answer("y");
    terminal.expect(PRIVATE);
    terminal.send("its own\r");
    assert!(!terminal.expect(READY).contains("Stopped"));
    assert_eq!(home.read("project/seen"), "its own\n");
}

#[test]
fn parallel_jobs_ask_one_at_a_time() {
    let home = Home::new();
    let mut terminal = shell(&home, "");
    terminal.send("touch ~/a & touch ~/b & touch ~/c & wait; echo fini''shed\r");
    let mut allowed = Vec::new();
    for answer in ["y", "n", "y"] {
        let prompt = terminal.expect(PROMPT);
        std::thread::sleep(std::time::Duration::from_millis(50));
        assert_eq!(terminal.shown().matches(PROMPT).count(), allowed.len() + 1);
        let name =
            prompt.rsplit("$ touch ").next().unwrap().lines().next().unwrap().rsplit('/').next().unwrap().to_owned();
        terminal.send(&format!("{answer}\r"));
        allowed.push((name, answer == "y"));
    }
    terminal.expect("finished");
    assert!(allowed.iter().all(|(name, is_allowed)| home.has(name) == *is_allowed), "{allowed:?}");
}

#[test]
fn a_guarded_command_can_be_suspended_from_an_ordinary_shell() {
    let home = Home::new().with("PS1", READY);
    let mut terminal = home.on_terminal(&["bash", "--norc"]);
    terminal.expect(READY);
    terminal.send("guarded-bash -c 'echo wai\"\"ting; read x; echo got $x'\r");
    terminal.expect("waiting");
    terminal.send("\x1a");
    assert!(terminal.expect(READY).contains("Stopped"));
    terminal.send("fg\r");
    terminal.expect("echo got");
    terminal.send("it\r");
    terminal.expect("got it");
}

#[test]
fn closing_the_terminal_ends_the_shell_and_its_jobs() {
    let home = Home::new();
    let mut terminal = shell(&home, "");
    enter(&mut terminal, "sleep 60 & echo $! > pid");
    terminal.hang_up();
    terminal.wait();
    let job =
        guarded_bash::context::Process(nix::unistd::Pid::from_raw(home.read("project/pid").trim().parse().unwrap()));
    wait_until("the job has ended", || job.status().is_none_or(|status| status.is_dead));
}
