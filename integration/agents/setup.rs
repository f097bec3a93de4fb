//! `setup`, its undoing, and what `doctor` makes of it.

use crate::support::Home;
use std::fs;
use std::os::unix::fs::PermissionsExt;

const CLAUDE: &str = ".claude/settings.json";
const FILES: [(&str, &str); 7] = [
    ("claude", CLAUDE),
    ("codex", ".codex/config.toml"),
    ("gemini", ".gemini/extensions/guarded-bash/hooks/hooks.json"),
    ("opencode", ".config/opencode/opencode.json"),
    ("pi", ".pi/agent/settings.json"),
    ("aider", ".bashrc"),
    ("goose", ".bashrc"),
];

fn set_up(home: &Home, agent: &str) -> String {
    home.control(&["setup", agent, "--yes"]).silent()
}

fn undo(home: &Home, agent: &str) -> String {
    home.control(&["setup", agent, "--undo", "--yes"]).silent()
}

fn diagnosis(home: &Home, agent: &str) -> String {
    let report = home.control(&["doctor"]).stdout;
    report.lines().find(|line| line.split_whitespace().nth(1) == Some(agent)).unwrap_or_default().into()
}

#[test]
fn each_agent_is_set_up_once_and_undone() {
    let home = Home::bare();
    for (agent, file) in FILES {
        assert_eq!(diagnosis(&home, agent), "");
        home.write(&format!(".local/bin/{agent}"), "#!/bin/sh\n");
        assert!(diagnosis(&home, agent).starts_with("PROBLEM"));
        assert!(set_up(&home, agent).contains(file));
        let written = home.read(file);
        assert!(set_up(&home, agent).contains("already set up"));
        assert_eq!(home.read(file), written);
        assert!(diagnosis(&home, agent).starts_with("ok"), "{}", diagnosis(&home, agent));
        undo(&home, agent);
        assert!(!home.has(file) && undo(&home, agent).contains("nothing to undo"));
    }
    assert!(!home.has(".gemini/extensions/guarded-bash"));
}

#[test]
fn comments_line_ends_links_and_modes_are_kept() {
    let json = "\u{feff}{\r\n\t// mine\r\n\t\"env\": { \"CLAUDE_CODE_SHELL\": \"/bin/zsh\" },\r\n\t\"key\": \"SECRET\",\r\n}\r\n";
    let toml = "\u{feff}# mine\r\nkey = 'SECRET'\r\n[shell_environment_policy]\r\nset = { A = '1' } # also\r\n";
    for ((agent, file), original) in FILES.into_iter().zip([json, toml]) {
        let home = Home::bare();
        home.write("dotfiles/real", original);
        home.bash(&format!("cd; mkdir .{agent}; ln -s ../dotfiles/real {file}; chmod 640 {file}")).silent();
        assert!(!set_up(&home, agent).contains("SECRET"));
        let changed = home.read("dotfiles/real");
        assert!(["guarded-bash", " mine\r\n", "SECRET"].iter().all(|part| changed.contains(part)), "{changed}");
        assert!(changed.starts_with('\u{feff}') && !changed.replace("\r\n", "").contains('\n'), "{changed:?}");
        assert_eq!(fs::metadata(home.path.join(file)).unwrap().permissions().mode() & 0o777, 0o640);
        undo(&home, agent);
        assert!(home.path.join(file).is_symlink());
        assert_eq!(home.read(file), original);
    }
}

#[test]
fn undoing_keeps_later_changes_and_restores_what_was_replaced() {
    let home = Home::bare();
    let own_hook = r#"{"matcher": "Edit", "hooks": [{"type": "command", "command": "lint"}]}"#;
    let original =
        format!(r#"{{"n": 1, "env": {{"CLAUDE_CODE_SHELL": "zsh"}}, "hooks": {{"PreToolUse": [{own_hook}]}}}}"#);
    let toml = "n = 1 # mine\n[sandbox_workspace_write]\nnetwork_access = true\n";
    let edit = |text: &str| text.replacen('1', "2", 1);
    for ((agent, file), original) in FILES.into_iter().zip([&original, toml]) {
        home.write(file, original);
        set_up(&home, agent);
        home.write(file, &edit(&home.read(file)));
        set_up(&home, agent);
        undo(&home, agent);
        assert_eq!(home.read(file).replace([' ', '\n'], ""), edit(original).replace([' ', '\n'], ""));
    }
}

#[test]
fn a_moved_installation_replaces_its_old_entries() {
    let home = Home::bare();
    home.bash("mkdir ~/'old one'; cp ~/.local/bin/guarded-bash* ~/'old one'").silent();
    for (agent, file) in FILES {
        home.bash(&format!("~/'old one'/guarded-bashctl setup {agent} --yes")).silent();
        set_up(&home, agent);
        assert!(!home.read(file).contains("old one"), "{}", home.read(file));
        undo(&home, agent);
        assert!(!home.has(file));
    }
}

#[test]
fn a_file_that_cannot_be_understood_is_named_and_left_alone() {
    let home = Home::bare();
    for (text, cause) in [("{\n\"a\": }", "line 2"), ("[]", "not hold an object"), (r#"{"env": 1}"#, "'env' is not")] {
        home.write(CLAUDE, text);
        let ran = home.control(&["setup", "claude", "--yes"]);
        assert!(ran.status.code() == Some(2) && ran.stderr.contains(CLAUDE) && ran.stderr.contains(cause), "{ran:#?}");
        assert_eq!(home.read(CLAUDE), text);
    }
    home.write(".local/state/guarded-bash/setup/pi.json", r#"{"version": 99}"#);
    assert!(home.control(&["setup", "pi", "--yes"]).stderr.contains("newer guarded-bash"));
}

#[test]
fn nothing_changes_without_a_yes() {
    let home = Home::bare();
    assert!(home.control(&["setup", "claude"]).stderr.contains("--yes"));
    for (answer, is_made) in [("\r", false), ("y\r", true)] {
        let mut terminal = home.on_terminal(&["guarded-bashctl", "setup", "claude"]);
        assert!(terminal.expect("[y/N]").contains("CLAUDE_CODE_SHELL"));
        terminal.send(answer);
        assert_eq!((terminal.wait().success(), home.has(CLAUDE)), (is_made, is_made));
    }
}

#[test]
fn an_alias_starts_the_agent_with_the_guard_as_its_shell() {
    let home = Home::new();
    for (agent, variable) in [("aider", "SHELL"), ("goose", "GOOSE_SHELL")] {
        home.write(&format!(".local/bin/{agent}"), &format!("#!/bin/sh\necho \"uses ${variable}\"\n"));
        set_up(&home, agent);
        home.on_terminal(&["bash", "-ic", agent]).expect(&format!("uses {}", home.shell().display()));
    }
}

#[test]
fn doctor_sees_a_project_that_switches_the_guard_off() {
    let home = Home::bare();
    for (agent, file, text) in [
        ("opencode", "opencode.json", r#"{"shell": "/bin/bash"}"#),
        ("gemini", ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#),
        ("codex", ".codex/config.toml", "features.hooks = false"),
    ] {
        home.write(&format!(".local/bin/{agent}"), "#!/bin/sh\n");
        set_up(&home, agent);
        home.write(&format!("project/{file}"), text);
        let line = diagnosis(&home, agent);
        assert!(line.starts_with("PROBLEM") && line.contains(&format!("project/{file} overrides")), "{line}");
    }
}
