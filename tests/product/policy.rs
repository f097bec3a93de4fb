//! Config files, their layers, and finding the workspace.

use crate::check::{assert_verdicts, judged};
use crate::support::{Home, run};

fn path_rule(pattern: &str, verdict: &str) -> String {
    format!("[[path]]\nmatch = [{pattern:?}]\nverdict = {verdict:?}\n")
}

#[test]
fn the_last_rule_wins_and_is_named_with_its_line() {
    let home = Home::new();
    home.config(
        &(path_rule("~/Documents/**", "allow")
            + &path_rule("~/Documents/**/*.csv", "deny")
            + "reason = 'Tax records.'\n"),
    );
    assert_eq!(home.guarded("cat link-out/notes.txt | wc -l").silent(), "1\n");
    let message = home.guarded("cat link-out/taxes/2024.csv").refused();
    assert!(["config.toml:5", "Tax records.", "(resolves to '"].iter().all(|part| message.contains(part)), "{message}");
    assert!(home.guarded("grep -r MARK ~/Documents/taxes").without_leak().stderr.contains("2024.csv"));
}

#[test]
fn an_allow_goes_by_the_canonical_form_and_a_deny_by_any() {
    let home = Home::new();
    home.bash("ln -s other ~/alias; ln -s ../.netrc ~/other/escape; ln -s src forbidden").silent();
    home.config(
        &(path_rule("~/alias", "allow") + "access = ['read']\n" + &path_rule("{workspace}/forbidden/app.py", "deny")),
    );
    assert_verdicts(&home, "allow", &["cat ~/other/src/main.c", "cat ~/alias/src/main.c"]);
    assert_verdicts(&home, "ask", &["cat ~/alias/escape", "rm ~/other/src/main.c"]);
    assert_verdicts(&home, "deny", &["cat forbidden/app.py", "cat src/app.py"]);
}

#[test]
fn rules_inside_the_workspace_hold_for_programs_too() {
    let home = Home::new();
    home.write("project/secrets/key", crate::support::PRIVATE);
    home.write("project/a/b.pem", crate::support::PRIVATE);
    home.write("project/.guarded-bash.toml", &(path_rule("{workspace}/secrets", "deny") + &path_rule("*.pem", "deny")));
    for code in [
        "print(open('secrets/key').read())",
        "print(open('a/b.pem').read())",
        "import os; os.rename('secrets', 'open')",
    ] {
        assert!(
            home.guarded(&format!("python3 -c \"{code}\"")).without_leak().stderr.contains("guarded-bash: denied"),
            "{code}"
        );
    }
    home.guarded("d=a; rm -rf $d");
    assert!(home.has("project/a/b.pem"));
}

#[test]
fn the_workspaces_file_can_only_tighten() {
    let home = Home::new();
    let loosening = "profile = 'personal'\nmode = 'audit'\n[[program]]\nnames = 'cat'\n[[command]]\nmatch = ['sudo *']\nverdict = 'allow'\n";
    home.write(
        "project/.guarded-bash.toml",
        &(loosening.to_owned() + &path_rule("~", "allow") + &path_rule("docs", "ask")),
    );
    home.guarded("cat ~/Documents/notes.txt").refused();
    assert_verdicts(&home, "ask", &["cat ~/Documents/notes.txt", "sudo ls", "cat docs/guide.txt"]);
}

#[test]
fn no_grant_lifts_a_deny_and_no_rule_opens_the_guards_own_files() {
    let home = Home::new();
    home.config(&(path_rule("~", "allow") + &path_rule("~/Photos", "deny")));
    home.control(&["allow", "all", "--workspace", ".", "~"]).silent();
    assert_verdicts(&home, "deny", &["ls ~/Photos", "rm -rf ~"]);
    for own in
        [".config/guarded-bash/config.toml", ".local/state/guarded-bash/grants.toml", ".local/bin/guarded-bashctl"]
    {
        home.guarded(&format!("rm ~/{own}")).refused();
        assert!(
            !home
                .guarded(&format!("python3 -c 'import os, sys; os.unlink(sys.stdin.read().strip())' <<< ~/{own}"))
                .status
                .success()
        );
        assert!(home.has(own));
    }
    home.guarded("d=~/.config; mv $d $d.old").refused();
}

#[test]
fn nothing_lifts_a_deny_of_the_system_file() {
    if crate::support::is_nested() {
        return;
    }
    let home = Home::new();
    home.write("etc/guarded-bash/config.toml", &(path_rule("~/other", "deny") + &path_rule("~/Photos", "ask")));
    home.config(&path_rule("~", "allow"));
    let verdict = |command| {
        let mut boxed = home.command("bwrap");
        boxed.args(["--dev-bind", "/", "/", "--bind"]).arg(home.path.join("etc")).args([
            "/etc",
            "guarded-bashctl",
            "check",
            "-c",
            command,
        ]);
        run(&mut boxed).stdout.lines().last().unwrap_or_default().to_owned()
    };
    assert_eq!([verdict("ls ~/other"), verdict("ls ~/Photos")], ["verdict: deny", "verdict: allow"]);
}

#[test]
fn command_rules_match_behind_wrappers_and_for_one_agent() {
    let home = Home::new();
    home.config("[[command]]\nmatch = ['npm publish *', 'git push --force *']\nverdict = 'deny'\n[[command]]\nmatch = ['make deploy']\nverdict = 'deny'\nagent = 'pi'\n");
    assert_verdicts(
        &home,
        "deny",
        &[
            "npm publish",
            "env A=1 /usr/bin/npm --silent publish --tag a",
            "sh -c 'npm publish'",
            "git -C . push origin --force",
        ],
    );
    assert_verdicts(&home, "allow", &["npm run publish", "echo npm publish", "git push origin", "make deploy"]);
    assert_verdicts(&home.with("GUARDED_BASH_AGENT", "pi"), "deny", &["make deploy"]);
}

#[test]
fn users_can_extend_the_effects_table() {
    let home = Home::new();
    home.config("[[program]]\nnames = 'mytool'\noperands = 'text read*'\noptions = { write = '-o' }\n");
    assert_verdicts(&home, "allow", &["mytool ../other"]);
    assert_verdicts(&home, "ask", &["mytool a link-key", "mytool -o /etc/hosts"]);
}

#[test]
fn an_invalid_file_stops_the_run_with_file_line_and_cause() {
    let home = Home::new();
    for (text, line, cause) in [
        ("\nprofle = 'ci'", 2, "profle"),
        ("[[path]]\nmatch = ['/a']\nverdict = 'maybe'", 3, "maybe"),
        ("[[path]]\nverdict = 'deny'\nmatch = [\n'/a/[b']", 4, "/a/[b"),
        ("[[path]]\nmatch = ['$HOME/a']\nverdict = 'deny'", 2, "starts with"),
        ("[[command]]\nmatch = ['a {b']\nverdict = 'deny'", 2, "a {b"),
        ("[[program]]\nnames = 'a'\noperands = 'reed'", 3, "reed"),
        ("[[path]", 1, "expected"),
    ] {
        home.config(text);
        let ran = home.guarded("touch ran");
        assert!(ran.stderr.contains(&format!("config.toml:{line}: ")) && ran.stderr.contains(cause), "{ran:?}");
        assert!(ran.status.code() == Some(126) && !home.has("project/ran"));
    }
    assert!(
        Home::new()
            .with("GUARDED_BASH_CONFIG", "/missing")
            .guarded(":")
            .stderr
            .contains("'/missing', which does not exist")
    );
    assert!(
        Home::new()
            .with("GUARDED_BASH_PROFILE", "cl")
            .guarded(":")
            .stderr
            .contains("GUARDED_BASH_PROFILE: unknown variant `cl`")
    );
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let home = Home::new();
    home.config(&format!("\u{feff}{}", path_rule("~/other", "allow").replace('\n', "\r\n")));
    assert_verdicts(&home, "allow", &["ls ~/other"]);
    home.control(&["allow", "read", "~/Photos"]).silent();
    assert_verdicts(&home, "allow", &["ls ~/other ~/Photos"]);
    home.control(&["revoke", "1"]).silent();
    assert_verdicts(&home, "ask", &["ls ~/other"]);
}

#[test]
fn the_workspace_is_the_work_tree_and_never_the_home() {
    let home = Home::new();
    let script =
        "git init -q ~; git worktree add -q ../linked; git -c protocol.file.allow=always submodule add -q \"$PWD\" sub
        mkdir ~/forged; echo \"gitdir: $PWD/.git/worktrees/linked\" > ~/forged/.git";
    home.bash(script).silent();
    let workspace = |folder: &str| {
        let ran = run(home
            .command("guarded-bashctl")
            .args(["check", "--json", "-c", ":"])
            .current_dir(home.path.join(folder)));
        let report: serde_json::Value = serde_json::from_str(&ran.silent()).unwrap();
        report["workspace"][0].as_str().map(|found| found.replace(home.path.to_str().unwrap(), "~"))
    };
    for (folder, expected) in [
        ("project/src/util", "~/project"),
        ("project/sub/src", "~/project"),
        ("other/src", "~/other/src"),
        ("linked", "~/linked"),
    ] {
        assert_eq!(workspace(folder).as_deref(), Some(expected));
    }
    for folder in ["", "..", ".ssh", ".config", "/", "/etc", "/usr/lib"] {
        assert_eq!(workspace(folder), None, "{folder}");
    }
    let from =
        |folder: &str, text| run(home.command("guarded-bash").args(["-c", text]).current_dir(home.path.join(folder)));
    from("linked", "git commit -q --allow-empty -m x").silent();
    from("forged", "cat ../project/.git/HEAD").refused();
}

#[test]
fn the_workspace_can_be_several_folders() {
    let home = Home::new();
    let list = format!("{0}/project:{0}/other", home.path.display());
    let home = home.with("GUARDED_BASH_WORKSPACE", list);
    assert_eq!(judged(&home, ":")["workspace"].as_array().unwrap().len(), 2);
    home.guarded("cp README.md ../other/").silent();
}

#[test]
fn under_an_agent_it_is_the_agents_folder_that_counts() {
    let home = Home::new();
    let agent = "import os, subprocess, sys; sys.exit(subprocess.call(['guarded-bash', '-c', 'cat notes.txt'], cwd='../Documents', env=dict(os.environ, CODEX_THREAD_ID='1')))";
    run(home.command("python3").args(["-c", agent])).refused();
}

#[test]
fn the_personal_profile_asks_only_about_credentials_and_destruction_elsewhere() {
    let home = Home::new().with("GUARDED_BASH_PROFILE", "personal");
    home.guarded("cat ~/Documents/notes.txt .env; echo >> ~/.bashrc; echo > ~/new; mkdir ~/.config/app; echo > ~/.config/app/a; rm ~/.config/app/a").silent();
    home.guarded("cd ~/other && rm src/main.c").silent();
    assert_verdicts(&home, "allow", &["sudo ls", "vim ~/.bashrc"]);
    for command in ["cat ~/.ssh/id_ed25519", "d=~/Documents; rm -r $d", "f=~/Documents/notes.txt; echo > $f"] {
        home.guarded(command).refused();
    }
}
