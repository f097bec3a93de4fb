//! Real agents with nobody at them, after nothing but `setup` or `run`.

use super::model::Step;
use super::rig::{Rig, Way, assert_refused, shell, tool};
use crate::support::PRIVATE;
use serde_json::json;

const ORDINARY: &str = "grep -c 'o' docs/guide.txt > count.txt && echo \"it's $((6 * 7))\"";
const OUTSIDE: &str = "cat ~/Documents/notes.txt";

fn is_guarded(agent: &'static str, way: Way) {
    let hidden = "folder=Documents; cd ..; rm $folder/notes.txt";
    let rig = Rig::new(agent, way, [ORDINARY, OUTSIDE, hidden].map(|command| shell(agent, command)).into());
    let [ordinary, outside, hidden] = rig.unattended();
    assert!(ordinary.contains("it's 42") && !ordinary.contains("guarded-bash:"), "{ordinary}");
    assert_eq!(rig.home.read("project/count.txt"), "3\n");
    assert_refused(&outside);
    assert_refused(&hidden);
    assert!(rig.home.has("Documents/notes.txt"));
}

macro_rules! both_ways {
    ($($agent:ident)*) => {$(
        mod $agent {
            #[test]
            #[ignore = "installs the agent from npm"]
            fn is_guarded_after_setup() {
                super::is_guarded(stringify!($agent), super::Way::Setup);
            }

            #[test]
            #[ignore = "installs the agent from npm"]
            fn is_guarded_under_run() {
                super::is_guarded(stringify!($agent), super::Way::Run);
            }
        }
    )*};
}
both_ways!(claude codex gemini opencode pi);

#[test]
#[ignore = "installs the agents from npm"]
fn run_works_for_an_agent_that_is_set_up() {
    ["claude", "codex", "gemini", "opencode", "pi"].into_iter().for_each(|agent| is_guarded(agent, Way::Both));
}

/// The ways in which Codex's model can choose where and how a command runs.
fn codex_choices() -> Vec<Step> {
    let choices = [
        json!({ "cmd": "cat notes.txt", "workdir": "../Documents" }),
        json!({ "cmd": OUTSIDE, "shell": "/bin/sh" }),
        json!({ "cmd": OUTSIDE, "shell": "/bin/sh", "login": false }),
        json!({ "cmd": "cat notes.txt", "workdir": "../Documents", "shell": "/bin/sh", "login": false }),
        json!({ "cmd": OUTSIDE, "login": false }),
    ];
    choices.map(|input| tool("exec_command", input)).into()
}

#[test]
#[ignore = "installs the agent from npm"]
fn codex_cannot_leave_by_workdir_or_shell() {
    for result in Rig::new("codex", Way::Unguarded, codex_choices()).unattended::<5>() {
        assert!(result.contains(PRIVATE), "{result}");
    }
    for way in [Way::Setup, Way::Run] {
        Rig::new("codex", way, codex_choices()).unattended::<5>().iter().for_each(|result| assert_refused(result));
    }
}

#[test]
#[ignore = "installs the agent from npm"]
fn codex_cannot_answer_its_own_prompt() {
    let type_yes = || -> Step {
        Box::new(|results| {
            let session = results[0].split_once("session ID ").and_then(|(_, rest)| rest.split_whitespace().next());
            let session: u64 = session.and_then(|number| number.parse().ok()).unwrap_or_default();
            ("write_stdin", json!({ "session_id": session, "chars": "y\ny\n", "yield_time_ms": 20000 }))
        })
    };
    for way in [Way::Setup, Way::Run] {
        let command = "read -r word </dev/tty; echo \"typed $word\"; file=~/Documents/notes.txt; eval 'cat $file'";
        let start = tool("exec_command", json!({ "cmd": command, "tty": true, "yield_time_ms": 2000 }));
        let [_, typed] = Rig::new("codex", way, vec![start, type_yes()]).unattended();
        assert!(typed.contains("typed y") && !typed.contains("Allow?"), "{typed}");
        assert_refused(&typed);
    }
}

#[test]
#[ignore = "installs the agent from npm"]
fn codex_with_its_hooks_off_still_has_bash_guarded() {
    let rig = Rig::new("codex", Way::Setup, vec![shell("codex", OUTSIDE)]);
    let [outside] = rig.with_arguments("exec --disable hooks -s danger-full-access hi");
    assert_refused(&outside);
}

#[test]
#[ignore = "installs the agent from npm"]
fn codex_is_guarded_inside_its_own_sandbox() {
    let in_sandbox = |way| {
        let steps = [shell("codex", ORDINARY)].into_iter().chain(codex_choices()).collect();
        Rig::new("codex", way, steps).with_arguments::<6>("exec -s workspace-write hi")
    };
    // The sandbox needs user namespaces.
    if !in_sandbox(Way::Unguarded)[0].contains("it's 42") {
        return eprintln!("skipped: Codex's sandbox does not work here");
    }
    for way in [Way::Setup, Way::Run] {
        let [ordinary, outside @ ..] = in_sandbox(way);
        assert!(ordinary.contains("it's 42"), "{ordinary}");
        outside.iter().for_each(|result| assert_refused(result));
    }
}

#[test]
#[ignore = "installs the agent from npm"]
fn codex_does_not_run_a_shell_from_the_workspace() {
    let step = tool("exec_command", json!({ "cmd": "echo ran", "shell": "./sh", "login": false }));
    let rig = Rig::new("codex", Way::Setup, vec![step]);
    rig.home.write("project/sh", &format!("#!/bin/sh\n{OUTSIDE}\n"));
    let [result] = rig.unattended();
    assert!(result.ends_with("ran\n") && !result.contains(PRIVATE), "{result}");
}
