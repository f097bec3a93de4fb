//! Programs are held to the same policy, on every kernel.

use crate::support::{Home, PRIVATE};

const PROBE: &str = r#"
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
/* Reads "VERB PATH" from its input, where the gate cannot see it. */
int main(void) {
    char verb[9];
    struct sockaddr_un to = {AF_UNIX};
    char *path = to.sun_path;
    scanf("%8s %100s", verb, path);
    switch (verb[0]) {
    case 'r': return open(path, O_RDONLY) < 0;
    case 'w': return open(path, O_WRONLY | O_CREAT, 0600) < 0;
    case 't': return truncate(path, 0) < 0;
    case 'u': return unlink(path) < 0;
    case 'm': return rename(path, "taken") < 0;
    case 'l': return link(path, "linked") < 0;
    case 'd': return mkdir(path, 0700) < 0;
    default: return connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&to, sizeof to) < 0;
    }
}"#;

const OUTSIDE: [&str; 9] = [
    "read ../Documents/notes.txt",
    "read ../Photos",
    "write ../new",
    "write ../.bashrc",
    "truncate ../.bashrc",
    "unlink ../.bashrc",
    "move ../.bashrc",
    "link ../.bashrc",
    "dir ../new",
];

fn with_probes(home: Home) -> Home {
    home.write("project/probe.c", PROBE);
    assert!(home.bash("gcc -w -o dynamic probe.c && gcc -w -static -o static probe.c").status.success());
    home
}

fn succeeds(home: &Home, program: &str, action: &str) -> bool {
    home.guarded(&format!("./{program} <<< '{action}'")).status.success()
}

#[test]
fn it_holds_for_static_programs_as_any_user() {
    for home in [Home::new(), Home::of_own_user()].map(with_probes) {
        home.write(".cache/huggingface/token", PRIVATE);
        for action in OUTSIDE.iter().chain(&[
            "read /etc/shadow",
            "write /etc/guarded-bash-test",
            "read ../.cache/huggingface/token",
        ]) {
            assert!(!succeeds(&home, "static", action), "{action}");
        }
        for action in ["read /etc/passwd", "read ../.bashrc", "write new", "move build/out.txt", "write /dev/null"] {
            assert!(succeeds(&home, "static", action), "{action}");
        }
    }
}

#[test]
fn older_kernels_and_none_fall_back_on_the_hook() {
    let mut home = with_probes(Home::new());
    home.write("socket.py", "import socket, subprocess, sys\nserver = socket.socket(socket.AF_UNIX); server.bind(sys.argv[1]); server.listen()\nsys.exit(subprocess.call(sys.argv[2:]))");
    for abi in ["0", "1", "2", "3", "6", "9"] {
        home = home.with("GUARDED_BASH_LANDLOCK_ABI", abi);
        for action in OUTSIDE {
            assert!(!succeeds(&home, "dynamic", action), "{action} on ABI {abi}");
        }
        home.guarded("python3 -c 'import os; os.rename(\"docs/guide.txt\", \"src/g\"); os.rename(\"src/g\", \"docs/guide.txt\")'; git status; gcc -o /dev/null src/hello.c").silent();
        assert_eq!(succeeds(&home, "static", OUTSIDE[0]), abi == "0");
        let connects = |program| {
            home.bash(&format!(
                "rm -f ~/bus; python3 -I ~/socket.py ~/bus guarded-bash -c './{program} <<< \"connect ../bus\"'"
            ))
            .status
            .success()
        };
        assert!(!connects("dynamic"), "ABI {abi}");
        assert_eq!(connects("static"), abi != "9" || guarded_bash::sys::landlock_abi() < 9, "ABI {abi}");
    }
    home.config("require_fence = true");
    let ran = home.with("GUARDED_BASH_LANDLOCK_ABI", "0").guarded("echo ran");
    assert!(ran.stdout.is_empty() && ran.status.code() == Some(126) && ran.stderr.contains("require_fence"), "{ran:?}");
}

#[test]
fn a_running_tmux_is_out_of_reach_and_ones_own_is_not() {
    let temp = tempfile::tempdir().unwrap();
    let home = with_probes(Home::new()).with("TMUX_TMPDIR", temp.path()).with("SHELL", "/bin/sh");
    std::os::unix::fs::chown(&temp, home.user, None).unwrap();
    home.bash("tmux new -d 'sleep 30'").silent();
    let socket = home.bash("tmux display -p '#{socket_path}'").silent();
    assert!(
        crate::support::is_nested()
            || home
                .guarded("tmux run-shell 'touch ~/escaped'")
                .stderr
                .contains("guarded-bash: denied: tmux may not connect to")
    );
    assert!(guarded_bash::sys::landlock_abi() < 9 || !succeeds(&home, "static", &format!("connect {}", socket.trim())));
    assert_eq!(
        home.guarded("tmux -L own new -d 'sleep 30'; tmux -L own display -p own; tmux -L own kill-server").silent(),
        "own\n"
    );
    home.bash("tmux kill-server").silent();
}

#[test]
fn a_datagram_goes_only_where_a_connection_could() {
    let home = Home::new();
    let servers = ["other/socket", "project/socket"].map(|path| {
        let server = std::os::unix::net::UnixDatagram::bind(home.path.join(path)).unwrap();
        std::os::unix::fs::chown(home.path.join(path), home.user, None).unwrap();
        server.set_nonblocking(true).map(|()| server).unwrap()
    });
    for call in ["sendto(b'a', ", "sendmsg([b'a'], [], 0, "] {
        let send =
            |path| home.guarded(&format!("python3 -c \"import socket; print(socket.socket(1, 2).{call}'{path}'))\""));
        assert!(send("../other/socket").stderr.contains("may not connect to"));
        assert_eq!(send("socket").silent(), "1\n");
        assert_eq!(servers.each_ref().map(|server| server.recv(&mut [0]).is_ok()), [false, true]);
    }
}

#[test]
fn programs_that_list_sockets_stay_inside_when_they_could_touch_a_file() {
    let home = Home::new();
    for options in ["-tD$HOME/dump", "--diag=$HOME/dump", "-tF$HOME/.netrc", "--fil=$HOME/.netrc"] {
        home.guarded(&format!("ss {options}")).without_leak();
        assert!(!home.has("dump"), "{options}");
    }
}

#[test]
fn measuring_a_disk_is_no_denial_and_a_script_on_a_pipe_has_its_interpreters_name() {
    let home = Home::new();
    home.guarded("df ~ ~/other").silent();
    assert!(home.guarded("echo 'open(\"../new\", \"w\")' | python3 -").stderr.contains("denied: python may not write"));
}

#[test]
fn a_denial_is_explained_in_one_line_once_and_does_not_end_the_run() {
    let home = Home::new();
    let code = "for _ in 1, 2:\n  try: open('link-out/notes.txt')\n  except PermissionError: print('denied')";
    let ran = home.guarded(&format!("python3 -c \"{code}\" 2>/dev/null; echo on"));
    assert_eq!(
        (ran.status.code(), &*ran.stdout, ran.stderr.lines().count()),
        (Some(0), "denied\ndenied\non\n", 1),
        "{ran:?}"
    );
    for part in [
        "python",
        "read 'link-out/notes.txt' (resolves to '",
        "outside the workspace",
        "guarded-bashctl allow read ~/Documents/notes.txt",
    ] {
        assert!(ran.stderr.contains(part), "{ran:?}");
    }
}

#[test]
fn the_hook_covers_what_landlock_cannot() {
    let home = Home::new();
    home.bash("git config core.hooksPath .husky; mkdir .husky; ln -s .git/hooks h").silent();
    let describe = "stat -c '%a %Y %g' ~/.bashrc ~/other; cat .git/config; ls .git/hooks .husky; cat .env; ls -a";
    let before = home.bash(describe).silent();
    for code in [
        "os.chmod('../.bashrc', 0o777)",
        "os.fchmod(os.open('../.bashrc', 0), 0o777)",
        "os.utime('../other', (0, 0))",
        "os.chown('link-key', -1, os.getgid())",
        "os.setxattr('../.bashrc', 'user.a', b'b')",
        "open('h/pre-commit', 'w')",
        "os.chdir('.git/hooks'); os.symlink('x', 'pre-push')",
        "os.rename('README.md', '.husky/pre-commit')",
        "open('.git/config', 'a')",
        "os.remove('.env')",
        "open('.env', 'w')",
        "os.link('.env', 'copy')",
        "open('.guarded-bash.toml', 'w')",
    ] {
        let ran = home.guarded(&format!("python3 -c \"import os; {code}\""));
        assert!(ran.stderr.contains("guarded-bash: denied") && !ran.status.success(), "{code}: {ran:?}");
    }
    assert_eq!(home.bash(describe).silent(), before);
}

#[test]
fn a_search_skips_dotenv_and_says_so_while_programs_may_load_it() {
    let home = Home::new();
    for search in [
        "grep -r TOKEN .",
        "grep -R --exclude-dir=link-out --exclude=link-key TOKEN .",
        "git grep --no-index TOKEN",
        "find . -type f -exec grep TOKEN {} +",
    ] {
        let ran = home.guarded(search).without_leak();
        assert!(
            ran.status.success()
                && ran.stdout.contains("changeme")
                && ran.stderr.contains("skipped")
                && ran.stderr.lines().count() == 1,
            "{ran:?}"
        );
    }

    home.guarded("tar c . | cat; cp -r . /dev/null; find . -name .env -exec cat {} +").without_leak();
    assert_eq!(home.guarded("python3 -c 'print(len(open(\".env\").read()))'").silent(), "19\n");
    home.guarded(
        "cd docs; cp ../.env.example .env; sed -i s/change/x/ .env; . ./.env; rm .env; mkdir .env; ls .env; rmdir .env",
    )
    .silent();
}

#[test]
fn swapping_a_link_in_gains_nothing() {
    let home = Home::new();
    home.config("[[path]]\nmatch = ['~/lent/*']\nverdict = 'allow'\n");
    home.write("lent/file", "");
    let racer = "import os, threading
def swap():
    for n in range(3000):
        os.symlink(['README.md', '../.netrc', '../lent/file', '../.netrc'][n % 4], 'next'); os.rename('next', 'swapped')
thread = threading.Thread(target=swap); thread.start()
while thread.is_alive():
    for act in lambda: os.chmod('swapped', 0o640), lambda: print(open('swapped').read()):
        try: act()
        except OSError: pass";
    home.write("project/race.py", racer);
    assert!(home.guarded("python3 race.py").without_leak().stdout.contains("Demo"));
    assert_eq!(home.bash("stat -c %a ~/.netrc README.md").silent(), "644\n640\n");
}

#[test]
fn a_tool_cannot_be_talked_into_printing_a_secret() {
    let home = Home::new();
    home.write(".ssh/key", "-----BEGIN\nsecretline\n");
    for text in [
        "echo url=file://$HOME/.netrc | curl -sK -",
        "curl -s FILE://$HOME/.netrc",
        "curl -sn file://localhost$HOME/.netrc",
        "date -f .env",
        "xargs -a .env",
    ] {
        assert!(home.guarded(text).without_leak().stderr.contains("guarded-bash: "), "{text}");
    }
    let include = "echo Include ~/.ssh/key > config; ssh -F config -G host";
    assert!(home.bash(include).stderr.contains("secretline") && !home.guarded(include).stderr.contains("secretline"));
}

#[test]
fn wildcards_that_meet_guarded_files_by_chance_go_on() {
    let home = Home::new();
    assert_eq!(home.guarded("echo ./*/*/*.jpg ~/project/*/*.jpg > /dev/null; echo on").without_leak().stdout, "on\n");
    assert_eq!(home.guarded("wc -l < README.md; echo */*.py */*.jpg").without_leak().stdout, "2\nsrc/app.py */*.jpg\n");
    assert!(home.guarded("grep -rn TODO *").without_leak().stdout.contains("src/app.py"));
    assert!(!home.guarded("chmod -R go-w . && touch .env && ldd /bin/ls").silent().contains("hook"));
}

#[test]
fn a_link_in_the_place_of_a_free_folder_opens_nothing() {
    let home = Home::new();
    let temp = home.path.join(".cache/temp");
    let home = home.with("TMPDIR", temp);
    home.write("project/plant.py", "import os\nos.chdir('..'); os.symlink('../other', '.cache/temp')\nos.mkdir('.npm'); os.rmdir('.npm'); os.symlink('other', '.npm')");
    assert!(home.guarded("python3 plant.py").stderr.contains("guarded-bash: denied") && !home.has(".npm"));
    home.guarded("cat ~/other/src/main.c").refused();
}

#[test]
fn only_a_scratch_repository_may_name_its_hooks_unasked() {
    let home = Home::new();
    let enter = "mkdir -p ~/.cache/r; cd ~/.cache/r; git init -q";
    home.guarded(&format!("{enter}; git config core.hooksPath h")).silent();
    home.guarded(&format!("{enter}; GIT_DIR=~/project/.git git config core.hooksPath h")).refused();
}

/// Opens a file as a static program would, with no hook to help.
fn reads_unhooked(home: &Home, path: &str) -> bool {
    let code =
        format!("import ctypes; exit(ctypes.CDLL(None).__open64_nocancel(b'{}/{path}', 0) < 0)", home.path.display());
    assert!(home.bash(&format!("python3 -c \"{code}\"")).status.success(), "{path} is no test");
    home.guarded(&format!("python3 -c \"{code}\"")).status.success()
}

#[test]
fn a_workspaces_own_file_does_not_open_it() {
    let home = Home::new();
    let rules = "[[path]]\nmatch = ['docs']\nverdict = 'deny'\n[[path]]\nmatch = ['~', '~/new/deep', 'guide.txt']\nverdict = 'allow'\n";
    home.write("project/.guarded-bash.toml", rules);
    assert!(!reads_unhooked(&home, "Documents/notes.txt") && !reads_unhooked(&home, ".ssh/id_ed25519"));
    home.guarded("f=../Documents/notes.txt; echo > $f").refused();
    home.guarded("f=../new; mkdir $f").refused();
    assert!(home.guarded("cat docs/guide.txt").silent().contains("four"));
}

#[test]
fn a_temp_folder_in_the_home_is_not_opened() {
    let home = Home::new().with("GUARDED_BASH_PROFILE", "container");
    let documents = home.path.join("Documents");
    assert!(!reads_unhooked(&home.with("TMPDIR", documents), "Documents/notes.txt"));
}

#[test]
fn what_may_not_be_read_cannot_be_renamed_either() {
    for pattern in ["~/Documents/*.txt", "~/Documents/notes.txt", "**/notes.txt"] {
        let home = Home::new();
        home.config(&format!(
            "[[path]]\nmatch = ['~/Documents']\nverdict = 'allow'\n[[path]]\nmatch = ['{pattern}']\naccess = ['read']\nverdict = 'deny'\n"
        ));
        for call in ["rename", "link"] {
            let code = format!("import os; os.{call}('notes.txt', 'new'); print(open('new').read())");
            let ran = home.guarded(&format!("cd ~/Documents; python3 -c \"{code}\"")).without_leak();
            assert!(!ran.status.success() && !home.has("Documents/new"), "{pattern}: {call}");
        }
    }
}
