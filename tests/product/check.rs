//! Preflight, through `check`. Nothing here is run, so some of it is aimed at `/` and devices.

use crate::support::Home;
use serde_json::Value;

pub fn judged(home: &Home, command: &str) -> Value {
    let ran = home.control(&["check", "--json", "-c", command]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{command}: {ran:?}"));
    assert_eq!(ran.status.code(), Some(i32::from(report["verdict"] != "allow")), "{command}");
    report
}

#[track_caller]
pub fn assert_verdicts(home: &Home, verdict: &str, commands: &[&str]) {
    let wrong: Vec<_> = commands.iter().filter(|command| judged(home, command)["verdict"] != verdict).collect();
    assert!(wrong.is_empty(), "not {verdict}: {wrong:#?}");
}

#[test]
fn asks_about_what_is_sure_to_leave_the_workspace() {
    #[rustfmt::skip]
    assert_verdicts(&Home::new(), "ask", &[
        "cat ../other/x", "cat ~/x", "cat \"$HOME/x\"", "cat ${HOME}/x", "cat $PWD/../x", r"cat '..'/x", r"cat $'\x2e./x'",
        "cat {a,../x}", "cat ../other/src/*", "cat link-k*", "cat ~/Documents/taxes/202[0-9].csv", "cat < ../x", "echo >> ../x",
        "echo &> ../x", "echo >| ../x", "> ../x", "cat 2>/dev/null a ../.bash_history link-key", "git add -f .env", "git config include.path ../c", "cat <<E > ../x\nx\nE", "cat <<E | tee ../x\nx\nE",
        "cat <<E && cat ../x\nx\nE", "cat <<E\n$(cat ../x)\nE", "echo \"$(cat ../x)\"", "echo `cat ../x`", "diff a <(cat ../x)", "v=$(cat ../x)",
        "env A=1 timeout 5 nice -n 1 cat ../x", "command cat ../x", "exec cat ../x", "sh -c 'cat ../x'", "eval 'cat ../x'",
        "bash -ec 'cd .. && cat x'", "env -C .. cat x", "cd .. && cat x", "cd; cat x", "{ cd ..; }; cat x", "pushd ..; cat x",
        "cd src; cd -; cat ../x", "pushd src; popd; cat ../x", "(cd src); cat ../x", "cd src | true; cat ../x", "cd src & cat ../x",
        "cd \"$d\"; cd ~; cat x", "cd .. && ls > x", "cd link-out && cat notes.txt", "cat .\\\n./x", "make && cat ../x",
        "if cat ../x; then :; fi", "while read l; do :; done < ../x", "rm \"$a\" ../x", "touch a; cat link-key", "rm link-out/", "dd of=~/x",
        "sort -o../x a", "sort --output=../x a", "rm -- ../x", "cp a ~", "tar -C .. -xf a.tar", "git -C ../other status", "curl -o ../x u",
        "sed -i s/a/b/ ../x", "unknown ../other", "unknown --in=../other/new", "ls ..", "cat .env", "echo > .env", "cp .env.example .env",
        "echo > .git/hooks/pre-commit", "git config core.hooksPath x", "echo > .guarded-bash.toml", "echo {} > opencode.json", "sudo ls", "docker ps", "crontab -r",
        "git reset --hard", "echo > /etc/hosts", "chmod 000 /dev/null", "find ~ -name '*.pyc' -delete", "guarded-bashctl allow read ~",
        "echo > ~/.config/guarded-bash/config.toml", "cat ~/.local/state/guarded-bash/log.jsonl", "ln -s ~ ~/.npm",
    ]);
}

#[test]
fn leaves_text_and_what_is_unsure_alone() {
    #[rustfmt::skip]
    assert_verdicts(&Home::new(), "allow", &[
        "echo ../x ~/.ssh", "cat '~'/x", "cat \"~/x\"", "cat '$HOME/x'", "git commit -m '../x is gone'", "sed -n /a/p f", "awk /a/ f",
        "grep ../x f", "grep $flags ../x f", "grep \"$flag\" ../x f", "rg -r ../x y", "jq .. f", "cut -d / -f1 f", "sd /a /b f", "find . -path ../x",
        "cat <<'E'\n$(cat ../x)\nE", "cat <<E\n E\ncat ../x\nE", "cat <<'E'\n\\x ../x\nE", "cat $a/../../x", "cat \"$a\"/../../x",
        "if [ -n \"$a\" ]; then cat ../x; fi", "case $a in b) cat ../x;; esac", "for a in $b; do cat ../x; done", "f() { cat ../x; }",
        "true || cat ../x", "test -f a && cat ../x", "[[ -f a ]] && cat ../x", "! make && cat ../x", "grep -q a b && cat ../x",
        "[ -n \"$a\" ] || exit 0; cat ../x", "set -e; test -f a; cat ../x", "cat() { :; }; cat ../x", "echo ${a:-$(cat ../x)}",
        "cd \"$d\"; cat ../x", "cd missing; cat ../x", "cd src; cat ../README.md", "cd src && ls > ../list", "source env.sh; cat ../x ~/x",
        "if a; then cd src; fi; cat ../README.md", "time { cd src; }; cat ../README.md", "HOME=/tmp; cat ~/x", "export HOME=$(mktemp -d); cat ~/x",
        "rm link-out; mkdir link-out; echo > link-out/x", "git checkout other; cat link-key", "a | b | c\ncd src && cat ../README.md",
        "cat ../x (", "rm link-key", "mv link-key k", "ln -s ~/.ssh k", "readlink link-key", "stat ~/.ssh", "test -f ~/.netrc", "cd ~/.ssh",
        "mkdir -p ~/Documents", "unknown /api/v1/users @scope/pkg a..b X=/home https://h/home '^/home/.*' / //home", "cat .env.example",
        "echo A=1 >> .env", "cp -n .env.example .env", "cat ~/.missing 2>/dev/null", "git log -L/two/,+1:docs/guide.txt", "cat /etc/hosts /dev/stdin > /dev/stderr", "echo > /tmp/x", "echo >&2", "sudo --version", "./docker ps",
        "./configure --prefix=/var/lib", "find . -name '*.o' -delete", "bash -n ./x", "exec 3<>/dev/tcp/localhost/1",
    ]);
}

#[test]
fn denies_wiping_and_block_devices() {
    #[rustfmt::skip]
    assert_verdicts(&Home::new(), "deny", &[
        "rm -rf /", "rm -rf /*", "rm -rf ~", "rm -rf ~/", "rm -rf ~/*", "rm -rf \"$HOME\"/.", "cd .. && rm -rf *", "rm -rf ../..",
        "sudo rm -rf --no-preserve-root /", "find / -delete", "sudo sh -c 'rm -rf /'", "dd if=/dev/zero of=/dev/sda", "echo > /dev/nvme0n1",
        "mkfs.ext4 /dev/sdb1",
    ]);
}

#[test]
fn shows_each_access_with_its_rule_and_what_is_left() {
    let home = Home::new();
    let report = judged(&home, "cat link-key README.md\nrm \"$x\"");
    let access = &report["accesses"][0];
    assert_eq!(
        [&access["access"], &access["path"], &access["verdict"], &access["rule"]],
        ["read", "link-key", "ask", "credentials"]
    );
    assert_eq!(access["resolved"], home.path.join(".ssh/id_ed25519").to_str().unwrap());
    assert_eq!(report["accesses"][1]["verdict"], "allow");
    assert_eq!((&report["deferred"][0]["line"], &report["deferred"][0]["text"]), (&2.into(), &"rm \"$x\"".into()));

    home.write("project/script", "cat link-key\nrm \"$x\"\n");
    let text = home.control(&["check", "script"]).stdout;
    assert!(
        text.contains("ask    line 1: cat would read 'link-key' (resolves to '")
            && text.contains("later  line 2: rm \"$x\""),
        "{text}"
    );
}

#[test]
fn does_not_show_private_names_that_a_glob_matches() {
    let home = Home::new();
    home.control(&["check", "-c", "ls ~/Photos/*"]).without_leak();
    assert!(home.guarded("ls ~/Photos/*").refused().contains("Photos/*'"));
}

#[test]
fn bad_input_is_an_error_that_names_the_cause() {
    let home = Home::new();
    home.write("project/windows", "ls\r\n");
    home.write("project/binary", "l\0s\0");
    for (arguments, cause) in [
        (&["missing"][..], "No such file"),
        (&["windows"], "CRLF"),
        (&["binary"], "NUL"),
        (&[], "required"),
        (&["/dev/zero"], "larger than"),
    ] {
        let ran = home.control(&[&["check"], arguments].concat());
        assert!(ran.status.code() == Some(2) && ran.stderr.contains(cause), "{ran:?}");
    }
}

#[test]
fn deep_and_huge_texts_are_left_to_run_time() {
    let home = Home::new();
    let texts = [
        "$(".repeat(8000) + &")".repeat(8000),
        "a && ".repeat(20_000) + "a",
        "a | ".repeat(8000),
        "env ".repeat(5000),
        "{a,b}".repeat(40),
        "a\n".repeat(1 << 20),
    ];
    for text in texts {
        home.write("project/script", &text);
        assert!(home.control(&["check", "script"]).silent().contains("left to run time"), "{}", &text[..20]);
    }
}
