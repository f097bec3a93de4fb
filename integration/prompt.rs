//! The prompt, on a real terminal.

use crate::support::terminal::{PROMPT, Terminal};
use crate::support::{Home, PRIVATE};
use nix::sys::termios::tcgetattr;
use std::os::unix::process::ExitStatusExt;

fn start(home: &Home, text: &str) -> Terminal {
    home.on_terminal(&["guarded-bash", "-c", text])
}

#[test]
fn one_prompt_covers_all_paths_and_yes_runs_the_command() {
    let home = Home::new().with("NO_COLOR", "1");
    let mut terminal = start(&home, "cd .. && cat other/src/main.c project/link-key ~/Photos/* > /dev/null; echo done");
    let prompt = terminal.answer("y");
    for part in [
        "$ cd .. && cat other/src/main.c",
        "cat would read 'other/src/main.c'",
        "(resolves to",
        "rule: 'credentials'",
        "read ~/other/src and all below it",
    ] {
        assert!(prompt.contains(part), "{prompt}");
    }
    assert!(
        !prompt.contains('\x1b') && !prompt.contains(PRIVATE) && prompt.lines().all(|line| line.chars().count() <= 80),
        "{prompt}"
    );
    assert!(!terminal.expect("done").contains(PROMPT));
    assert!(terminal.wait().success());
}

#[test]
fn everything_but_a_yes_is_no_and_the_terminal_is_restored() {
    let home = Home::new();
    for keys in ["\r", "n\r", "\x03", "\x04", "y\x03", "yeah\r", "\x1b"] {
        let mut terminal =
            home.on_terminal(&["bash", "-c", "stty raw -echo; read; exec guarded-bash -c 'cat link-key'"]);
        crate::support::wait_until("it is raw", || {
            !tcgetattr(&terminal.device).unwrap().local_flags.contains(nix::sys::termios::LocalFlags::ICANON)
        });
        let before = tcgetattr(&terminal.device).unwrap();
        terminal.send("\ny\ry\n");
        terminal.expect(PROMPT);
        terminal.send(keys);
        assert!(terminal.expect("The user said no").contains("(resolves to '"), "{keys:?}");
        assert_eq!(terminal.wait().code(), Some(126));
        assert_eq!(tcgetattr(&terminal.device).unwrap(), before);
    }
}

#[test]
fn a_reason_reaches_the_agent() {
    let home = Home::new();
    let mut terminal = start(&home, "cat link-key");
    terminal.answer("r");
    terminal.expect("Reason: ");
    terminal.send("Use the test key\r");
    terminal.expect("The user said no: Use the test key");
}

#[test]
fn a_time_out_is_no_and_a_signal_ends_the_shell() {
    let home = Home::new();
    for text in ["cat link-key", "f=link-key; cat $f; :"] {
        let mut terminal = start(&home, text);
        terminal.expect(PROMPT);
        nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(terminal.child.id() as i32),
            nix::sys::signal::Signal::SIGTERM,
        )
        .unwrap();
        assert_eq!(terminal.wait().signal(), Some(libc::SIGTERM), "{text}");
        assert!(tcgetattr(&terminal.device).unwrap().local_flags.contains(nix::sys::termios::LocalFlags::ISIG));
    }
    home.config("prompt_seconds = 1");
    start(&home, "cat link-key").expect("Nobody answered in time");
}

#[test]
fn session_and_always_remember_exactly_the_scope_shown() {
    let mut home = Home::new().with("GUARDED_BASH_SESSION", "one");
    for (text, answer) in
        [("cat ~/Documents/notes.txt", "s"), ("cat ~/.netrc link-key", "a"), ("cat ~/other/src/main.c", "y")]
    {
        let mut terminal = start(&home, text);
        terminal.answer(answer);
        assert!(terminal.wait().success());
    }
    home.guarded("cat ~/Documents/taxes/2024.csv ~/.netrc link-key").silent();
    for text in [
        "rm ~/Documents/notes.txt",
        "cat ~/.ssh/authorized_keys",
        "ls ~",
        "cat ~/other/src/main.c",
        "cd ../other && GUARDED_BASH_WORKSPACE=$PWD; cat ~/.aws/credentials",
    ] {
        home.guarded(text).refused();
    }
    home = home.with("GUARDED_BASH_SESSION", "two");
    home.guarded("cat ~/Documents/notes.txt").refused();
    home.guarded("cat link-key").silent();
    let other = home.path.join("other");
    home.with("GUARDED_BASH_WORKSPACE", other).guarded("cat ~/.netrc").refused();
}

#[test]
fn text_cannot_forge_a_prompt() {
    let home = Home::new().with("NO_COLOR", "1");
    let prompt = start(&home, "cat ~/'a\x1b[2J\rb\u{202e}'").answer("n");
    assert!(!prompt.contains(['\x1b', '\r', '\u{202e}']) && prompt.contains(r"a\x1b[2J\rb"), "{prompt}");
}

#[test]
fn an_agent_that_can_type_is_not_asked() {
    let home = Home::new().with("GUARDED_BASH_AGENT", "codex");
    let mut terminal = start(&home, "cat link-key");
    assert_eq!(terminal.wait().code(), Some(126));
    assert!(!terminal.shown().contains(PROMPT));
}

#[test]
fn a_guarded_process_can_neither_read_the_answer_nor_type_one() {
    let home = Home::new();
    let typist = "import fcntl, termios, time\nopen('ready', 'w')\nwhile True:\n  time.sleep(0.01)\n  try: [fcntl.ioctl(2, termios.TIOCSTI, key) for key in (b'y', b'\\\\n')]\n  except OSError: pass";
    let mut terminal = start(
        &home,
        &format!("python3 -c \"{typist}\" & cat /dev/tty > seen & until [ -e ready ]; do :; done; f=link-key; cat $f"),
    );
    terminal.expect(PROMPT);
    std::thread::sleep(std::time::Duration::from_millis(200));
    terminal.send("n because\r");
    terminal.expect("The user said no: because");
    assert!(!home.read("project/seen").contains("because"));
}

#[test]
fn an_invalid_config_locks_nobody_out() {
    let home = Home::new().with("PS1", "ready> ");
    home.config("oops = 1");
    let mut terminal = home.on_terminal(&["guarded-bash", "--norc"]);
    assert!(terminal.expect("built-in profile instead?").contains("config.toml:1"));
    terminal.send("\r");
    terminal.expect("ready> ");
    terminal.send("cat link-key\r");
    terminal.expect(PROMPT);
}
