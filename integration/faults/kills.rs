//! The guard, the shell, the desk or the terminal goes away at a bad moment.

use super::{FORBIDDEN, granted, logged, strict_home};
use crate::support::terminal::{PROMPT, Terminal};
use crate::support::{Home, is_nested, wait_until};
use guarded_bash::context::Process;
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{Termios, tcgetattr};
use nix::unistd::Pid;
use std::process::{Child, Stdio};
use std::time::Duration;

/// The stand-in, the guard and bash, as far as they have started.
fn chain(child: &Child) -> Vec<Process> {
    let first_child = |parent: &Process| {
        let children = std::fs::read_to_string(parent.file(format_args!("task/{}/children", parent.0))).ok()?;
        children.split(' ').next()?.parse().ok().map(Pid::from_raw).map(Process)
    };
    std::iter::successors(Some(Process(Pid::from_raw(child.id() as i32))), first_child).collect()
}

fn modes(terminal: &Terminal) -> Termios {
    tcgetattr(&terminal.device).unwrap()
}

#[test]
fn killing_any_of_the_three_at_any_moment_lets_nothing_through() {
    let home = strict_home();
    let text = format!("{{ for n in 1 2 3; do find docs; done; {FORBIDDEN}; }} & cat README.md; wait; {FORBIDDEN}");
    for round in 0..150 {
        let mut command = home.command("guarded-bash");
        let shell = command.args(["-c", &text]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(Duration::from_micros(round * round));
        let chain = chain(&shell);
        _ = kill(chain[(round as usize % 3).min(chain.len() - 1)].0, Signal::SIGKILL);
        // This also waits for all that hold the pipes.
        assert!(!shell.wait_with_output().unwrap().status.success() && !home.has("project/forbidden"), "round {round}");
    }
    wait_until("nothing is left", || home.survivors().is_empty());
    let lines = home.read(".local/state/guarded-bash/log.jsonl").lines().count();
    assert_eq!(logged(&home), lines);
}

/// A prompt is up, with a job beside it. The outer shell keeps the terminal open.
fn at_a_prompt(home: &Home, options: &str) -> (Terminal, Termios) {
    let outer = format!(
        "echo ready; read; guarded-bash {options}; echo \"ended $?\"; until [ -e go ]; do sleep 0.02; done; read"
    );
    let mut terminal = home.on_terminal(&["bash", "-c", &outer]);
    terminal.expect("ready");
    let before = modes(&terminal);
    terminal.send("\r");
    if options == "--norc" {
        terminal.expect("$ ");
        terminal.send("(sleep 60 &); f=~/other; rm -r $f\r");
    }
    terminal.expect(PROMPT);
    (terminal, before)
}

#[test]
fn a_kill_during_a_prompt_leaves_the_terminal_as_it_was() {
    for options in ["-c '(sleep 1 &); f=~/other; rm -r $f; :'", "-c 'rm -r ~/other'", "--norc"] {
        for victim in [1, 2] {
            let home = Home::new();
            let (mut terminal, before) = at_a_prompt(&home, options);
            kill(chain(&terminal.child)[victim].0, Signal::SIGKILL).unwrap();
            terminal.expect("ended 1");
            let outer = chain(&terminal.child)[0];
            let is_in_front =
                || std::fs::read_to_string(outer.file("stat")).unwrap().split(' ').nth(7) == Some(&outer.0.to_string());
            wait_until(&format!("the terminal is as it was: {options}, {victim}"), || {
                modes(&terminal) == before && is_in_front()
            });
            wait_until("nothing is left stopped", || {
                home.survivors().iter().all(|process| process.status().is_none_or(|status| !status.is_stopped))
            });
            home.write("project/go", "");
            terminal.send("y\r");
            assert!(
                terminal.wait().success() && home.has("other/src/main.c"),
                "{options}, {victim}: {}",
                terminal.shown()
            );
            home.survivors().iter().for_each(|process| _ = kill(process.0, Signal::SIGKILL));
        }
    }
}

#[test]
fn a_hang_up_during_a_prompt_is_a_logged_no() {
    for options in ["-c 'sleep 60 & f=~/other; rm -r $f; :'", "-c 'rm -r ~/other'", "--norc"] {
        let home = Home::new();
        let (mut terminal, _) = at_a_prompt(&home, options);
        terminal.hang_up();
        terminal.wait();
        wait_until("all but a disowned job has ended", || {
            home.survivors().iter().all(|process| process.arguments().first().is_none_or(|name| name != "bash"))
        });
        wait_until("it is logged", || logged(&home) == 1);
        assert!(home.has("other/src/main.c"));
        home.survivors().iter().for_each(|process| _ = kill(process.0, Signal::SIGKILL));
    }
}

#[test]
fn a_desk_that_is_killed_says_no_keeps_grants_and_gives_the_terminal_back() {
    if is_nested() {
        return;
    }
    let home = Home::new();
    home.control(&["allow", "read", "--workspace", ".", "~/Photos"]).silent();
    for round in 0..6 {
        let mut terminal = home.on_terminal(&["bash", "-c", "echo ready; read; guarded-bashctl desk; read"]);
        terminal.expect("ready");
        let before = modes(&terminal);
        terminal.send("\r");
        terminal.shows("0 waiting");
        let mut asker =
            home.command("guarded-bash").args(["-c", "rm -r ~/other"]).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(round * round * 4));
        kill(chain(&terminal.child)[1].0, Signal::SIGKILL).unwrap();
        assert_eq!(asker.wait().unwrap().code(), Some(126));
        terminal.expect("\x1b[?1049l");
        wait_until("the terminal is as it was", || modes(&terminal) == before);
    }
    assert_eq!((logged(&home), granted(&home), home.has("other/src")), (6, 1, true));
}
