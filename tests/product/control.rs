//! Managing rules, and the commands that explain.

use crate::check::assert_verdicts;
use crate::support::Home;

const CONFIG: &str = ".config/guarded-bash/config.toml";

#[test]
fn the_command_that_a_refusal_names_allows_the_retry() {
    let home = Home::new();
    home.write("it's [a] *\u{1b}.txt", "");
    for command in [
        "cat link-key",
        "rm -r ~/other",
        "cat ~/$'it\\'s [a] *\\e.txt'",
        "ls ~",
        "ls ~/Photos/*",
        "cat .env",
        "git config core.hooksPath 'a b'",
    ] {
        let message = home.guarded(command).refused();
        let advised: Vec<_> =
            message.lines().filter_map(|line| line.find("guarded-bashctl allow").map(|at| &line[at..])).collect();
        home.bash(&advised.join("\n")).silent();
        home.guarded(command).silent();
        home.bash(&format!("rm -f ~/{CONFIG} ~/.local/state/guarded-bash/grants.toml")).silent();
    }
}

#[test]
fn rules_come_and_go_without_spoiling_comments() {
    let home = Home::new();
    home.control(&["init"]).silent();
    assert_eq!(home.control(&["init"]).status.code(), Some(2));
    let original =
        home.read(CONFIG) + "\n# Mine.\n[[path]]\nmatch = ['~/Photos'] # why\nverdict = 'allow'\n# The end.\n";
    home.config(&original);
    for _ in 0..2 {
        home.control(&["allow", "read", "../other"]).silent();
    }
    home.control(&["deny", "run", "--reason", "Use CI.", "--", "npm", "publish", "*"]).silent();
    home.control(&["allow", "write", "--workspace", ".", "../Documents"]).silent();
    assert_verdicts(&home, "allow", &["ls ../other", "touch ../Documents/a"]);
    assert_verdicts(&home, "deny", &["npm publish"]);
    let listed = home.control(&["grants"]).silent();
    for line in [
        "2  allow read ~/other",
        "3  deny run npm publish * (Use CI.)",
        "4  allow write ~/Documents and all below it (for ~/project)",
    ] {
        assert!(listed.contains(line), "{listed}");
    }
    home.control(&["revoke", "3", "4"]).silent();
    home.control(&["revoke", "../other"]).silent();
    assert_eq!(home.read(CONFIG), original);
    assert_verdicts(&home, "ask", &["ls ../other", "touch ../Documents/a"]);
    assert_eq!(home.control(&["revoke", "9"]).status.code(), Some(2));
}

#[test]
fn the_commented_examples_are_valid() {
    let home = Home::new();
    home.control(&["init"]).silent();
    let text = home.read(CONFIG);
    let settings = text
        .lines()
        .filter_map(|line| line.strip_prefix("# "))
        .filter(|line| line.starts_with("[[") || line.contains(" = "));
    home.config(&settings.collect::<Vec<_>>().join("\n"));
    assert_verdicts(&home, "deny", &["npm publish"]);
}

#[test]
fn a_broken_config_is_left_as_it_is() {
    let home = Home::new();
    home.config("oops = ");
    assert!(home.control(&["allow", "read", "/a"]).stderr.contains("config.toml:1"));
    assert_eq!(home.read(CONFIG), "oops = ");
}

#[test]
fn why_explains_each_access() {
    let text = Home::new().control(&["why", "link-key"]).silent();
    for part in [
        "(resolves to '",
        "is outside the workspace",
        "read    ask    'credentials' (built-in policy/profile.rs:",
        "delete  allow  'the workspace'",
    ] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn doctor_reports_what_is_in_force_and_fails_on_a_problem() {
    let home = Home::new();
    let text = home.control(&["doctor"]).silent();
    assert!(
        ["bash", "hook", "gate", "fence", "workspace", "config"]
            .iter()
            .all(|name| text.contains(&format!("ok       {name} "))),
        "{text}"
    );
    home.config("oops = 1");
    let ran = home.with("GUARDED_BASH_LANDLOCK_ABI", "0").control(&["doctor"]);
    assert!(
        ran.status.code() == Some(1) && ran.stdout.contains("PROBLEM  fence") && ran.stdout.contains("config.toml:1"),
        "{ran:?}"
    );
}

#[test]
fn man_pages_and_completions_are_generated() {
    let home = Home::new();
    home.control(&["man", "pages"]).silent();
    assert!(
        home.read("project/pages/guarded-bashctl-undo.1").contains("last") && home.has("project/pages/guarded-bash.1")
    );
    assert!(home.control(&["completions", "bash"]).silent().contains("--workspace"));
}

#[test]
fn stored_formats_of_version_one_open() {
    let home = Home::new();
    let (top, state) = (home.path.display(), ".local/state/guarded-bash");
    let grant = format!(
        "version = 1\n[[grant]]\naccess = 'read'\npath = '{top}/other'\nbelow = true\nworkspace = '{top}/project'\n"
    );
    home.write(&format!("{state}/grants.toml"), &grant);
    assert_verdicts(&home, "allow", &["ls ~/other/src"]);

    let manifest = format!(
        r#"{{"version":1,"time":"2027-01-02T00:00:00Z","command":"rm a","workspace":"{top}/project"}}
{{"kind":"file","path":"{top}/project/a","number":1,"mode":420,"owner":[0,0],"modified":"2027-01-01T00:00:00Z","inode":[1,2]}}"#
    );
    home.write(&format!("{state}/undo/1798848000000000000+4/manifest.jsonl"), &manifest);
    home.write(&format!("{state}/undo/1798848000000000000+4/1"), "kept");
    home.control(&["undo", "--last"]).silent();
    assert_eq!(home.read("project/a"), "kept");

    let entry = r#"{"version":1,"time":"2027-01-02T00:00:00Z","session":"s","agent":null,"workspace":null,"command":"cat /a","program":"cat","access":"read","typed":"/a","resolved":"/a","what":"cat would read '/a'","rule":"r","source":"s","verdict":"ask","outcome":"refused","answered_by":"nobody","answer":null,"fence":9,"scope":{"access":"read","path":"/a","below":false}}"#;
    home.write(&format!("{state}/log.jsonl"), &format!("{entry}\n"));
    assert_eq!(home.control(&["log", "--json"]).silent().trim(), entry);

    home.write(&format!("{state}/grants.toml"), "version = 2");
    assert!(home.guarded(":").stderr.contains("from a newer guarded-bash"));
}
