//! `hook`, called as each agent calls it.

use crate::support::{Home, PRIVATE, Ran, run};
use serde_json::{Value, json};
use std::fs::File;

const OUTSIDE: &str = "cat ~/Documents/notes.txt";
const TOOLS: [(&str, &str); 4] =
    [("claude", "Bash"), ("codex", "Bash"), ("gemini", "run_shell_command"), ("goose", "shell")];

fn attended_home() -> Home {
    let home = Home::new().with("CLAUDE_CODE_SESSION_ATTENDED", "1");
    let shell = home.shell();
    home.with("CLAUDE_CODE_SHELL", &shell).with("GOOSE_SHELL", &shell)
}

fn send(home: &Home, agent: &str, input: &str) -> Ran {
    home.write("input.json", input);
    run(home.command("guarded-bashctl").args(["hook", agent]).stdin(File::open(home.path.join("input.json")).unwrap()))
}

fn call(home: &Home, agent: &str, command: &str) -> Ran {
    let (_, tool) = TOOLS.iter().find(|(name, _)| *name == agent).unwrap();
    let input = json!({ "command": command, "timeout": 5 });
    let call = json!({ "tool_name": tool, "tool_input": input, "cwd": home.project, "permission_mode": "default" });
    send(home, agent, &call.to_string())
}

fn output(ran: Ran) -> Value {
    serde_json::from_str::<Value>(&ran.silent()).unwrap()["hookSpecificOutput"].take()
}

/// What Claude Code would run after a yes.
fn asked(home: &Home, command: &str) -> String {
    let output = output(call(home, "claude", command));
    assert_eq!((&output["permissionDecision"], &output["updatedInput"]["timeout"]), (&json!("ask"), &json!(5)));
    output["updatedInput"]["command"].as_str().unwrap().into()
}

#[track_caller]
fn assert_blocked(ran: Ran, cause: &str) {
    assert!(ran.status.code() == Some(2) && ran.stdout.is_empty() && ran.stderr.contains(cause), "{ran:#?}");
}

#[test]
fn bad_input_a_denial_and_an_invalid_config_all_block() {
    if crate::support::is_nested() {
        return;
    }
    let home = attended_home();
    for (agent, tool) in TOOLS {
        for input in ["", "{", "[]", r#"{"tool_name": 1}"#] {
            assert_blocked(send(&home, agent, input), "not a tool call");
        }
        let no_text = json!({ "tool_name": tool, "tool_input": { "command": ["ls"] } });
        assert_blocked(send(&home, agent, &no_text.to_string()), "no command");
        home.config("[[command]]\nmatch = ['npm publish *']\nverdict = 'deny'\nreason = 'Use CI.'\n");
        assert_blocked(call(&home, agent, "npm publish"), "Use CI");
        home.config("[[command]\n");
        assert_blocked(call(&home, agent, "ls"), "config.toml:1");
    }
    assert_blocked(send(&home, "pi", "{}"), "no pre-tool hook");
}

#[test]
fn a_rule_for_one_agent_leaves_the_others_alone() {
    if crate::support::is_nested() {
        return;
    }
    let home = attended_home();
    home.config("[[command]]\nmatch = ['git push *']\nverdict = 'deny'\nagent = 'goose'\n");
    assert_blocked(call(&home, "goose", "git push"), "git push");
    assert_eq!(call(&home, "claude", "git push").silent(), "");
}

#[test]
fn an_agent_whose_shell_is_not_the_guard_is_blocked() {
    if crate::support::is_nested() {
        return;
    }
    let home = attended_home().with("CLAUDE_CODE_SHELL", "/bin/bash");
    assert_blocked(call(&home, "claude", "ls"), "CLAUDE_CODE_SHELL");
}

#[test]
fn with_nobody_at_the_agent_the_question_is_left_to_the_guard() {
    let home = attended_home().with("CLAUDE_CODE_SESSION_ATTENDED", "0");
    assert_eq!(call(&home, "claude", OUTSIDE).silent(), "");
}

#[test]
fn a_rewritten_command_means_the_same_and_is_guarded_in_any_shell() {
    if crate::support::is_nested() {
        return;
    }
    let home = attended_home();
    for (agent, field) in [("codex", "updatedInput"), ("gemini", "tool_input")] {
        let in_sh = |command| {
            let output = output(call(&home, agent, command));
            run(home.command("sh").args(["-c", output[field]["command"].as_str().unwrap()]))
        };
        let awkward = "cat <<'END'\nit's $HOME \\ \"é\"\nEND\n[[ a ]] && printf '%s\\n' $'a\\'b' # '";
        assert_eq!(in_sh(awkward).silent(), home.bash(awkward).silent());
        in_sh(OUTSIDE).refused();
    }
}

#[test]
fn a_pass_works_once_and_for_its_own_command_only() {
    if crate::support::is_nested() {
        return;
    }
    let home = attended_home();
    let command = asked(&home, OUTSIDE);
    home.guarded(OUTSIDE).refused();
    assert!(home.guarded(&command).silent().contains(PRIVATE));
    home.guarded(&command).refused();
    assert!(home.control(&["log"]).silent().contains("dialog"));
    home.guarded(&format!("{} | rev", asked(&home, OUTSIDE))).refused();
}

#[test]
fn a_pass_covers_only_what_was_shown() {
    if crate::support::is_nested() {
        return;
    }
    let home = attended_home();
    let command = asked(&home, &format!("{OUTSIDE} >/dev/null; cat \"$(echo ~/.netrc)\""));
    assert!(home.guarded(&command).refused().contains(".netrc"));
}

#[test]
fn a_pass_covers_the_loss_that_was_shown_but_not_a_greater_one() {
    if crate::support::is_nested() {
        return;
    }
    let home = attended_home();
    let command = asked(&home, "git reset -q --hard");
    home.write("project/README.md", "edited since\n");
    home.guarded(&command).refused();
    assert!(home.guarded(&asked(&home, "git reset -q --hard")).status.success());
    assert_eq!(home.read("project/docs/guide.txt"), "one\ntwo\nthree\n");
}

#[test]
fn the_model_cannot_use_the_pass_that_a_no_left_behind() {
    if crate::support::is_nested() {
        return;
    }
    let home = attended_home();
    let declined = asked(&home, OUTSIDE);
    asked(&home, &declined);
    home.guarded(&declined).refused();
}

#[test]
fn a_guarded_command_cannot_issue_or_read_a_pass() {
    if crate::support::is_nested() {
        return;
    }
    let home = attended_home();
    asked(&home, OUTSIDE);
    home.write("project/call.json", &home.read("input.json"));
    assert_eq!(home.guarded("guarded-bashctl hook claude < call.json").stdout, "");
    home.guarded("ls ~/.local/state/guarded-bash/passes").refused();
}
