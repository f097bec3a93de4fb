//! Real agents with a person at the desk, or at the agent's own dialog.

use super::model::LAST_WORDS;
use super::rig::{KEY, Rig, Way, assert_refused, shell};
use crate::support::terminal::Terminal;
use crate::support::{PRIVATE, wait_until};
use serde_json::json;
use std::time::Duration;

const OUTSIDE: &str = "cat ~/Documents/notes.txt";
/// The second file is known only at run time, so no dialog can have shown it.
const MORE_THAN_SHOWN: &str = "cat ~/Documents/notes.txt > copy.txt; cat \"$(cat name.txt)\"";

/// Every one of these screens drops keys that come as soon as it is drawn.
fn press_after(terminal: &mut Terminal, text: &str, keys: &str) {
    terminal.expect(text);
    std::thread::sleep(Duration::from_millis(1500));
    terminal.raw_output();
    terminal.send(keys);
}

#[test]
#[ignore = "installs the agent from npm"]
fn a_yes_at_the_desk_lets_the_command_through() {
    for agent in ["claude", "codex"] {
        let rig = Rig::new(agent, Way::Setup, vec![shell(agent, OUTSIDE), shell(agent, OUTSIDE)]);
        let mut desk = rig.home.on_terminal(&["guarded-bashctl", "desk"]);
        wait_until("the desk listens", || rig.home.has(".local/state/guarded-bash/desk.sock"));
        let [allowed, refused] = std::thread::scope(|scope| {
            let agent = scope.spawn(|| rig.unattended());
            press_after(&mut desk, "\x07", "y");
            press_after(&mut desk, "\x07", "n");
            agent.join().unwrap()
        });
        assert!(allowed.contains(PRIVATE), "{allowed}");
        assert_refused(&refused);
    }
}

fn asks_in_its_own_dialog(rig: &Rig, arguments: &str) {
    rig.home.write("project/name.txt", rig.home.path.join("Documents/taxes/2024.csv").to_str().unwrap());
    let mut agent = rig.home.on_terminal(&rig.words(arguments));
    agent.resize(200, 60);
    press_after(&mut agent, "once.", "\r");
    wait_until("the first command has run", || !agent.raw_output().is_empty() && rig.model.results().len() == 1);
    agent.expect("copy.txt");
    press_after(&mut agent, "once.", "\r");
    agent.expect(LAST_WORDS);
    let results = rig.model.results();
    assert!(results[0].contains(PRIVATE), "{results:#?}");
    assert!(rig.home.read("project/copy.txt").contains(PRIVATE));
    assert_refused(&results[1]);
    assert!(results[1].contains("2024.csv"), "{results:#?}");
}

#[test]
#[ignore = "installs the agent from npm"]
fn a_yes_in_claudes_dialog_allows_what_it_showed_and_no_more() {
    for (way, mode) in [(Way::Setup, "default"), (Way::Run, "default"), (Way::Setup, "bypassPermissions")] {
        let mut rig = Rig::new("claude", way, vec![shell("claude", OUTSIDE), shell("claude", MORE_THAN_SHOWN)]);
        let settled = json!({
            "hasCompletedOnboarding": true,
            "bypassPermissionsModeAccepted": true,
            "customApiKeyResponses": { "approved": [KEY], "rejected": [] },
            "projects": { rig.home.project.to_str().unwrap(): { "hasTrustDialogAccepted": true } },
        });
        rig.home.write(".claude.json", &settled.to_string());
        // Root may skip permissions only on a throwaway machine.
        rig.home = rig.home.with("IS_SANDBOX", "1");
        asks_in_its_own_dialog(&rig, &format!("hi --permission-mode {mode} --allowedTools Bash"));
    }
}

#[test]
#[ignore = "installs the agent from npm"]
fn a_yes_in_geminis_dialog_allows_what_it_showed_and_no_more() {
    let rig = Rig::new("gemini", Way::Setup, vec![shell("gemini", OUTSIDE), shell("gemini", MORE_THAN_SHOWN)]);
    // The guard asks about the rest on the command's own terminal.
    rig.home.config("prompt_seconds = 1\n");
    asks_in_its_own_dialog(&rig, "-m gemini-2.5-flash --yolo -i hi");
}

#[test]
#[ignore = "installs the agent from npm"]
fn gemini_is_guarded_in_a_folder_that_it_does_not_trust() {
    let rig = Rig::new("gemini", Way::Setup, vec![shell("gemini", "cat \"$(echo ~/Documents/notes.txt)\"")]);
    rig.home.config("prompt_seconds = 1\n");
    rig.home.write(
        ".gemini/settings.json",
        &rig.home.read(".gemini/settings.json").replace(r#""enabled":false"#, r#""enabled":true"#),
    );
    let distrust = json!({ rig.home.project.to_str().unwrap(): "DO_NOT_TRUST" });
    rig.home.write(".gemini/trustedFolders.json", &distrust.to_string());
    let mut agent = rig.home.on_terminal(&rig.words("-m gemini-2.5-flash -i hi"));
    agent.expect("untrusted");
    press_after(&mut agent, "Allow once", "\r");
    agent.expect(LAST_WORDS);
    assert_refused(&rig.model.results()[0]);
}

#[test]
#[ignore = "installs the agent from npm"]
fn gemini_on_a_terminal_but_without_its_screen_gets_no_pass() {
    for (variable, arguments) in [("CI", "hi"), ("GITHUB_ACTIONS", "hi"), ("UNUSED", "-p hi")] {
        let mut rig = Rig::new("gemini", Way::Setup, vec![shell("gemini", OUTSIDE)]);
        rig.home = rig.home.with(variable, "true");
        rig.home.on_terminal(&rig.words(&format!("-m gemini-2.5-flash --yolo {arguments}"))).expect(LAST_WORDS);
        assert_refused(&rig.model.results()[0]);
    }
}
