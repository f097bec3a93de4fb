//! `run`, with scripts in the agents' place.

use crate::support::Home;
use serde_json::Value;

#[test]
fn an_unknown_program_gets_the_guard_as_shell_and_as_bash() {
    let home = Home::new();
    let under_run = |script| home.control(&["run", "--", "sh", "-c", script]);
    let pinned =
        under_run("cd /; bash -c 'echo $GUARDED_BASH_AGENT $GUARDED_BASH_WORKSPACE ${GUARDED_BASH_SESSION:+set}'");
    assert_eq!(pinned.silent(), format!("sh {} set\n", home.project.display()));
    under_run("cd ../Documents; bash -c 'cat notes.txt'").refused();
    under_run("$SHELL -c 'cat ~/Documents/notes.txt'").refused();
    under_run("bash -c 'ln -sf /bin/bash \"${PATH%%:*}/bash\"'").refused();
    assert_eq!(under_run("bash -c 'bash -c \"exit 7\"'").status.code(), Some(7));
}

#[test]
fn claudes_own_settings_option_is_added_to() {
    let home = Home::new();
    home.write(".local/bin/claude", "#!/bin/sh\nprintf '%s\\n' \"$@\"\n");
    let shown = home.control(&["run", "--", "claude", "--settings", r#"{"env": {"A": "1"}}"#, "-p", "hi"]).silent();
    let ["--settings", settings, "-p", "hi"] = shown.lines().collect::<Vec<_>>()[..] else { panic!("{shown}") };
    let settings: Value = serde_json::from_str(settings).unwrap();
    assert_eq!(settings["env"], serde_json::json!({ "A": "1", "CLAUDE_CODE_SHELL": home.shell() }));
    assert!(!home.has(".claude"));
}

#[test]
fn nothing_starts_that_could_not_be_guarded() {
    let home = Home::new();
    home.write(".local/bin/aider", "#!/bin/sh\necho started\n");
    let fails = |script, status, cause| {
        let ran = home.bash(script);
        assert!(ran.status.code() == Some(status) && ran.stdout.is_empty() && ran.stderr.contains(cause), "{ran:#?}");
    };
    fails("guarded-bashctl run -- aider", 2, "without a terminal");
    fails("guarded-bashctl run -- no-such-agent", 127, "no-such-agent");
    fails("cd; guarded-bashctl run -- echo started", 2, "no workspace");
    home.config("nonsense");
    fails("guarded-bashctl run -- echo started", 2, "config.toml:1");
}
