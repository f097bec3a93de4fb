//! Many at once, and clients that are not the hook.

use super::{FORBIDDEN, granted, logged, strict_home};

#[test]
fn two_hundred_shells_lose_no_grant_and_no_entry() {
    let home = strict_home();
    let crowd = format!(
        "for n in {{1..200}}; do
            {{ guarded-bash -c 'cp README.md build/$0; {FORBIDDEN}' $n 2> /dev/null; echo $?; }} &
            guarded-bashctl allow read --workspace . ~/$n > /dev/null &
        done; wait"
    );
    assert_eq!(home.bash(&crowd).silent(), "126\n".repeat(200));
    assert!((1..=200).all(|number| home.has(&format!("project/build/{number}"))) && !home.has("project/forbidden"));
    assert_eq!((logged(&home), granted(&home), home.survivors()), (200, 200, vec![]));
}

#[test]
fn make_with_32_jobs_and_with_few_descriptors() {
    for limit in ["ulimit -n 32", ":"] {
        // The temp folder holds the home, so the guard has to start each static program itself.
        let home = strict_home().with("TMPDIR", "/var/tmp");
        home.write(
            "project/Makefile",
            "all: $(addprefix build/,$(shell seq 96))\nbuild/%:\n\t@cp README.md $@.tmp && busybox mv $@.tmp $@ && chmod 600 $@
bad: $(addprefix idle-,$(shell seq 31)) discard\nidle-%:\n\t@find docs > /dev/null; sleep 60\ndiscard:\n\t@git reset --hard\n",
        );
        home.bash(&format!("{limit}; guarded-bash -c 'make -j32'")).silent();
        assert!((1..=96).all(|number| home.has(&format!("project/build/{number}"))));
        let message = home.bash(&format!("{limit}; guarded-bash -c 'make -j32 bad'")).refused();
        assert!(message.contains("discards edits to 1 file"), "{message}");
        assert_eq!(home.survivors(), []);
    }
}

const CLIENT: &str = r#"import os, random, socket, struct, subprocess
gate = [line for line in open("/proc/self/environ").read().split("\0") if line.startswith("GUARDED_BASH_GATE=")][0]
def connect():
    client = socket.socket(socket.AF_UNIX)
    client.connect("\0" + gate.split("|")[1].split(",")[0])
    return client
random.seed(1)
silent = [connect() for _ in range(600)]
for client in silent[::2]:
    client.send(struct.pack("6I", 1000, 1, 0, 0, 0, 0))
for number in range(500):
    body = random.randbytes(random.randrange(40)) + b"\0" * random.randrange(8)
    fields = [random.choice([len(body), 2**32 - 1]), number % 16] + [random.randrange(4) for _ in range(4)]
    connect().send(random.choice([b"", struct.pack("6I", *fields)]) + body)
subprocess.run(["cp", "README.md", "copy"], check=True)
"#;

#[test]
fn a_client_that_sends_garbage_or_nothing_holds_nobody_up() {
    let home = strict_home();
    home.write("project/client.py", CLIENT);
    let message = home.guarded(&format!("python3 client.py && echo served; {FORBIDDEN}")).refused();
    assert!(home.has("project/copy") && message.contains("cp README.md forbidden"), "{message}");
}

#[test]
fn a_job_that_is_stopped_halfway_through_a_request_goes_on() {
    let home = strict_home();
    let text = "set -m; (while [ ! -e done ]; do /bin/stty --version {1..30000} > /dev/null || exit; done) &
        for n in {1..8}; do sleep 0.03; kill -STOP -$!; sleep 0.3; kill -CONT -$!; done; touch done; wait -f $!";
    let ran = home.guarded(text);
    assert!(ran.status.success() && !ran.stderr.contains("guarded-bash:"), "{ran:?}");
}
