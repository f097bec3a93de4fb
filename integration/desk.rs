//! The desk, on a real terminal of 80 by 24.

use crate::support::terminal::Terminal;
use crate::support::{Home, PRIVATE};
use std::process::{Child, Stdio};

struct Desk(Terminal);

impl Desk {
    fn open(home: &Home) -> Self {
        let mut desk = Self(home.on_terminal(&["guarded-bashctl", "desk"]));
        desk.0.shows("0 waiting");
        desk
    }

    fn press(&mut self, keys: &str) {
        // A yes counts only once there has been time to read.
        std::thread::sleep(std::time::Duration::from_millis(500));
        self.0.send(keys);
    }
}

fn ask(home: &Home, text: &str) -> Child {
    home.command("guarded-bash").args(["-c", text]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn output(asker: Child) -> String {
    let output = asker.wait_with_output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn it_shows_merges_and_answers_requests() {
    if crate::support::is_nested() {
        return;
    }
    let home = Home::new().with("GUARDED_BASH_AGENT", "pi");
    let mut desk = Desk::open(&home);
    let askers = [ask(&home, "cat link-key"), ask(&home, "cat link-key")];
    ["1 waiting", "pi in project x2: cat link-key", "cat would read 'link-key'", "rule: 'credentials'", "[y] once"]
        .iter()
        .for_each(|text| desk.0.shows(text));
    assert_eq!(desk.0.shown().matches('\x07').count(), 1);
    desk.press("y");
    assert!(askers.map(output).iter().all(|text| text.contains(PRIVATE)));

    let asker = ask(&home, "f=~/other; rm -r $f");
    desk.0.shows("rm would delete");
    desk.press("rNot that one\r");
    assert!(output(asker).contains("The user said no: Not that one"));
    assert!(home.control(&["log"]).silent().contains("allowed (desk: once)"));
    assert!(home.control(&["desk"]).stderr.contains("needs a terminal"));
    home.on_terminal(&["guarded-bashctl", "desk"]).expect("already open");

    let asker = ask(&home, "cat link-key");
    desk.0.shows("1 waiting");
    desk.press("q");
    assert!(desk.0.wait().success() && output(asker).contains("refused"));
}

#[test]
fn requests_expire_and_a_refusal_can_be_allowed_for_the_retry() {
    if crate::support::is_nested() {
        return;
    }
    let home = Home::new().with("GUARDED_BASH_SESSION", "one");
    home.config("prompt_seconds = 1");
    let mut desk = Desk::open(&home);
    assert!(home.guarded("cat link-key").refused().contains("Nobody answered in time"));
    ["0 waiting", "Allow the retry"].iter().for_each(|text| desk.0.shows(text));
    desk.press("s");
    desk.0.shows("Allowed for the retry: read ~/.ssh/id_ed25519");
    assert!(home.guarded("cat link-key").silent().contains(PRIVATE));
    home.with("GUARDED_BASH_SESSION", "two").guarded("cat link-key").refused();
}

#[test]
fn nothing_inside_a_guard_can_pose_as_it() {
    let poser = "import os, socket, subprocess
server = socket.socket(socket.AF_UNIX)
os.chdir(os.path.expanduser('~/.local/state/guarded-bash')); server.bind('desk.sock'); server.listen()
if not os.fork():
    server.accept()[0].send(b'\"once\"\\n'); os._exit(0)
subprocess.call('f=~/.netrc; cat $f', shell=True)";
    for abi in ["9", "0"] {
        let home = Home::new().with("GUARDED_BASH_LANDLOCK_ABI", abi);
        home.write("project/pose.py", poser);
        assert!(!home.guarded("python3 pose.py").without_leak().status.success());
        home.guarded("guarded-bashctl desk").refused();
    }
}

#[test]
fn it_ends_with_its_terminal() {
    if crate::support::is_nested() {
        return;
    }
    let home = Home::new();
    let mut desk = Desk::open(&home);
    desk.0.hang_up();
    desk.0.wait();
    home.guarded("cat link-key").refused();
}
