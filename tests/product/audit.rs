//! The audit log.

use crate::support::{Home, wait_until};
use serde_json::Value;
use std::os::unix::fs::PermissionsExt;

const LOG: &str = ".local/state/guarded-bash/log.jsonl";

fn entries(home: &Home) -> Vec<Value> {
    home.read(LOG).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn an_entry_says_what_who_and_why_and_holds_no_secret() {
    let home = Home::new().with("GUARDED_BASH_AGENT", "pi");
    home.guarded("API_TOKEN=hunter2 cat link-key").refused();
    home.guarded("docker login -p hunter2").refused();
    let entry = &entries(&home)[0];
    let fields = ["agent", "command", "typed", "rule", "verdict", "outcome", "answered_by"]
        .map(|name| entry[name].as_str().unwrap());
    assert_eq!(fields, ["pi", "API_TOKEN=*** cat link-key", "link-key", "credentials", "ask", "refused", "nobody"]);
    assert_eq!(
        (&entry["version"], entry["resolved"].as_str()),
        (&1.into(), home.path.join(".ssh/id_ed25519").to_str())
    );
    assert!(!home.read(LOG).contains("hunter2"));
    assert_eq!(home.path.join(LOG).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    assert!(
        home.control(&["log", "--agent", "pi", "--grep", "ssh", "--since", "1h"])
            .silent()
            .contains("cat would read 'link-key'")
    );
    assert!(home.control(&["log", "--outcome", "allowed"]).silent().starts_with("Nothing"));
    assert!(
        !home
            .guarded(&format!("python3 -c 'import os; open(os.path.expanduser(\"~/{LOG}\"), \"w\")'"))
            .status
            .success()
    );
}

#[test]
fn it_stays_whole_and_bounded_under_parallel_writers() {
    let home = Home::new();
    let text = "for n in {1..40}; do guarded-bash -c \"cat ~/{1..100} # $(printf %02000d 0)\" 2>/dev/null & done; wait";
    home.bash(text).silent();
    let older = home.path.join(LOG.replace("log.", "log.1."));
    assert!([older, home.path.join(LOG)].iter().all(|file| file.metadata().unwrap().len() <= 4 << 20));
    assert!(!entries(&home).is_empty() && entries(&home).len().is_multiple_of(100));
}

#[test]
fn follow_prints_entries_as_they_come() {
    let home = Home::new();
    let mut follower = home.command("bash").args(["-c", "exec guarded-bashctl log -f > ~/followed"]).spawn().unwrap();
    for name in ["first", "second"] {
        home.guarded(&format!("cat ~/{name}")).refused();
        wait_until("it is printed", || home.has("followed") && home.read("followed").contains(name));
    }
    follower.kill().and_then(|()| follower.wait()).unwrap();
}

#[test]
fn a_state_folder_that_cannot_be_written_stops_no_work() {
    let home = Home::new();
    home.bash("chmod 500 ~/.local/state").silent();
    assert_eq!(home.guarded("ls docs").silent(), "guide.txt\n");
    home.guarded("f=link-key; cat $f").refused();
    assert!(home.guarded("rm untracked.txt").status.success() && !home.has("project/untracked.txt"));
}
