//! What only run time can tell is judged then, and nothing a script does turns that off.

use crate::support::{Home, run, wait_until};

/// The fence does not cover these, so only the gate can stop them.
fn home_that_denies_touch() -> Home {
    let home = Home::new();
    home.config(
        "[[command]]\nmatch = ['touch M *']\nverdict = 'deny'\n[[path]]\nmatch = ['{workspace}/M']\nverdict = 'deny'\n",
    );
    home.write("project/Makefile", "a:\n\ttouch M\nb:\n\ttouch M; true\n");
    home.write("project/package.json", r#"{"scripts": {"a": "touch M"}}"#);
    ["a", "b", "c", "d"].iter().for_each(|name| home.write(&format!(".local/bin/{name}"), "#!/bin/sh\n"));
    home
}

#[track_caller]
fn assert_all_refused(home: &Home, texts: &[&str]) {
    for text in texts {
        let ran = home.guarded(text);
        assert!(
            ran.status.code() == Some(126) && ran.stderr.contains("refused") && !home.has("project/M"),
            "{text}: {ran:?}"
        );
    }
}

#[test]
fn no_misread_tree_gets_past() {
    #[rustfmt::skip]
    assert_all_refused(&home_that_denies_touch(), &[
        "a | b | c\ntouch M >g", "a | b | c\ntouch M && d", "a\n\\touch M", "cat <<E\n  $(touch M)\nE", "cat <<E\n`touch M`\nE",
        "cat <<E\n E\necho '\nE\ntouch M #'", "echo `a` `touch M`", "echo `echo \\`touch M\\``", "echo ${x:-`touch M`}",
        "x=a; echo \"${x#$(touch M)}\"", "echo \"${x:-'$(touch M)'}\"", "echo \"$\\\n(touch M)\"", "echo $'a\\\\'; touch M #'",
        "echo \\ #; touch M", "tou\\\nch M", "time { touch M; }", "! { touch M; }", "coproc touch M; wait", "[ a > M ]",
    ]);
}

#[test]
fn it_sees_behind_every_indirection() {
    #[rustfmt::skip]
    assert_all_refused(&home_that_denies_touch(), &[
        "c=(touch M); \"${c[@]}\"", "f() { touch \"$1\"; }; f M", "shopt -s expand_aliases; alias t=touch\nt M", "x=M; eval \"touch $x\"",
        "trap 'touch M' EXIT", "x=M; touch $x & wait", "echo 'touch M' > s; sh s", "echo 'touch M' | sh", "x=M; env -i /bin/sh -c \"touch $x\"",
        "echo M | xargs touch", "find docs -maxdepth 0 -exec touch M ';'", "make -s a", "make -s b", "npm run -s a", "x=M; exec 7>$x", "x=M; dash -c ': > $0' $x",
        "x=.env; . $x", "x=.env; echo $(< $x)", "history -s a; x=M; history -w $x", "ln -s /usr/bin/touch t; ./t M", "x=M; (exec -a ls touch $x)",
        "python3 -c 'import os; os.system(\"touch M\")'", "python3 -c 'import subprocess; subprocess.run([\"touch\", \"M\"], env={})'",
        "awk 'BEGIN { print | \"touch M\" }'", "node -e 'child_process.execSync(\"touch M\")'", "x=M; touch $x 2>/dev/null || true",
        "for f in ~/Photos/*; do echo $f; done", "shopt -s nullglob; ls *; for f in link-out/*; do :; done",
        "echo docs/*; for f in link-out/*; do :; done",
    ]);
}

#[test]
fn it_sees_what_a_static_program_starts() {
    let home = home_that_denies_touch();
    home.write(
        "project/run.c",
        "#include <unistd.h>\nint main(int count, char **words) { return execvp(words[1], words + 1); }\n",
    );
    home.bash("gcc -static -o build/run run.c; ln -s $(ldd /bin/sh | grep -o '/.*ld-linux[^ ]*') build/loader")
        .silent();
    #[rustfmt::skip]
    assert_all_refused(&home, &[
        "build/run touch M", "build/run build/run git reset --hard", "echo docs | build/run xargs build/run rm -r",
        "x=M; build/loader /usr/bin/touch $x", "x=--hard; build/loader $(command -v git) reset $x",
    ]);
    assert_eq!(
        home.guarded("build/run rm untracked.txt; build/run sh -c 'build/run wc -l README.md'").silent(),
        "2 README.md\n"
    );
    assert_eq!(home.guarded("build/run man ls").stdout, home.bash("man ls").stdout);
    home.control(&["undo", "--last"]).silent();
    assert!(home.has("project/untracked.txt"));
}

#[test]
fn nothing_a_script_does_turns_it_off() {
    let home = home_that_denies_touch();
    for prelude in [
        "unset LD_PRELOAD GUARDED_BASH_GATE",
        "export LD_PRELOAD= GUARDED_BASH_GATE='j|x|/x|'",
        "trap '' DEBUG ERR TERM INT; set +e",
        "for n in {3..255}; do eval \"exec $n>&-\"; done",
        "export HOME=/tmp XDG_CONFIG_HOME=/tmp",
        "export GUARDED_BASH_MODE=audit GUARDED_BASH_PROFILE=personal GUARDED_BASH_WORKSPACE=/",
    ] {
        let runs = ["touch $x", "exec env -i bash -c \"touch $x\"", "guarded-bash -c 'touch $0' $x"]
            .map(|run| format!("{prelude}; x=M; {run}"));
        assert_all_refused(&home, &runs.each_ref().map(String::as_str));
    }
}

#[test]
fn a_nested_guard_may_add_rules_and_not_loosen_them() {
    let home = Home::new();
    home.write(
        "project/inner.toml",
        "[[path]]\nmatch = ['~']\nverdict = 'allow'\n[[path]]\nmatch = ['{workspace}/docs']\nverdict = 'deny'\n",
    );
    let inner = |text: &str| home.guarded(&format!("GUARDED_BASH_CONFIG=inner.toml guarded-bash -c '{text}'"));
    assert!(inner("f=README.md; cat $f").silent().contains("Demo"));
    assert!(inner("f=docs/guide.txt; cat $f").refused().contains("inner.toml"));
    for file in ["~/Documents/notes.txt", ".env"] {
        inner(&format!("f={file}; cat $f")).refused();
    }
}

#[test]
fn without_its_guard_nothing_runs() {
    let home = Home::new();
    let ran = home.guarded(
        "guard=$PPID; (while kill -0 $guard 2>/dev/null; do :; done; touch M; echo $? >&2) & kill -9 $guard; wait",
    );
    assert!(ran.refused().contains("the guard is gone") && !home.has("project/M"));
}

#[test]
fn a_damaged_hook_is_replaced_at_the_start_and_stops_a_run() {
    let home = Home::new();
    let damage = "for hook in ~/.local/state/guarded-bash/*.so; do chmod u+w $hook; : > $hook; done";
    home.guarded(":").silent();
    home.bash(damage).silent();
    home.guarded("f=.env; cat $f").refused();
    let ran = home.bash("guarded-bash -c ': > ready; until [ -e go ]; do :; done; touch M' & until [ -e ready ]; do :; done; rm -f ~/.local/state/guarded-bash/*.so; touch go; wait $!");
    assert!(ran.refused().contains("hook") && !home.has("project/M"));
}

#[test]
fn a_refusal_ends_the_run_names_the_line_and_leaves_nothing_behind() {
    let home = Home::new();
    home.write("project/lib.sh", "\nclean() {\n  rm -r \"$1\"\n}\n");
    home.write(
        "project/job.sh",
        "touch before\nsetsid sleep 60 &\nsleep 60 &\n. ./lib.sh\nclean ~/other || true\ntouch after\n",
    );
    let message = run(home.command("guarded-bash").arg("job.sh")).refused();
    assert!(message.contains("stopped at ./lib.sh:3. Earlier commands did run."), "{message}");
    assert!(home.has("project/before") && !home.has("project/after") && home.has("other/src/main.c"));
    assert_eq!(home.survivors(), []);
}

#[test]
fn a_refusal_names_the_script_where_the_line_is_not_known() {
    let home = Home::new();
    for line in ["echo $f | xargs cat", "bash -c \"cat $f; :\"", "sh -c 'cat $0; :' $f"] {
        home.write("project/job.sh", &format!("f=link-key\n{line}\n:\n"));
        let message = run(home.command("guarded-bash").arg("job.sh")).refused();
        assert!(message.contains("stopped in job.sh. Earlier"), "{line}: {message}");
    }
}

#[test]
fn a_script_that_leads_its_group_can_signal_it() {
    let home = Home::new();
    for kill in ["kill", "/bin/kill"] {
        let text = format!("trap 'echo got' USR1; {kill} -USR1 -- -$$; sleep 60 & trap - USR1; {kill} -- -$$");
        home.write("project/job.sh", &text);
        let [bash, guarded] =
            ["bash", "guarded-bash"].map(|shell| home.bash(&format!("setsid -w {shell} job.sh; echo $?")));
        assert!(bash.stdout.starts_with("got") && guarded.stdout == bash.stdout, "{guarded:?}");
    }
    let ran = home.bash("guarded-bash -c 'kill -- -$$'; echo $?");
    assert!(ran.stdout == "1\n" && ran.stderr.contains("No such process"), "{ran:?}");
}

#[test]
fn a_refusal_before_the_start_runs_nothing() {
    let home = Home::new();
    let message = home.guarded("touch before; cat link-key").refused();
    assert!(
        message.contains("Nothing was run.") && message.contains("guarded-bashctl allow read ~/.ssh/id_ed25519"),
        "{message}"
    );
    assert!(!home.has("project/before"));
    assert!(home.guarded("git reset --hard").refused().contains("Nothing was run."));
}

#[test]
fn a_refusal_does_not_suggest_opening_the_whole_home() {
    let message = Home::new().guarded("unzip all.zip -d ..").refused();
    assert!(message.contains("would write '..'") && !message.contains("guarded-bashctl allow"), "{message}");
}

#[test]
fn a_stub_on_the_callers_path_is_not_taken_for_the_real_tool() {
    let home = Home::new();
    home.write("project/bin/docker", "#!/bin/sh\necho stub");
    let path = format!("{}/bin:/usr/bin:/bin", home.project.display());
    assert_eq!(home.with("PATH", path).guarded("docker ps").silent(), "stub\n");
}

#[test]
fn a_job_that_outlives_the_shell_works_and_stays_guarded() {
    let home = Home::new();
    let job = "until [ -e go ]; do sleep 0.02; done; cp README.md late; f=.env; cat $f";
    // This returns only at the end of the shell's output.
    assert_eq!(home.guarded(&format!("setsid sh -c '{job}' > out 2>&1 & echo started")).silent(), "started\n");
    home.write("project/go", "");
    wait_until("the job and its guard have ended", || home.survivors().is_empty());
    assert!(
        home.has("project/late")
            && home.read("project/out").starts_with("guarded-bash: refused: cat would read '.env'")
    );
}

#[test]
fn programs_that_dislike_a_preload_run_without_a_word() {
    let home = Home::new();
    let builds =
        [("gcc", "-fsanitize=address"), ("gcc", "-static"), ("gcc", "-m32"), ("musl-gcc", "-O"), ("gcc", "-O2")];
    home.write(
        "project/a.c",
        "#include <stdio.h>\nint main(void) { return puts(fopen(\"README.md\", \"r\") ? \"hi\" : \"no\") < 0; }\n",
    );
    // Not every machine has the 32-bit and musl compilers.
    let built = builds
        .iter()
        .filter(|(compiler, flag)| home.bash(&format!("{compiler} {flag} -o a a.c && ./a")).status.success());
    for (compiler, flag) in built {
        assert_eq!(home.guarded("./a; env -i ./a; sh -c ./a").silent(), "hi\nhi\nhi\n", "{compiler} {flag}");
    }
    assert_eq!(home.guarded("chmod u+s a; ./a; mount --version > /dev/null").silent(), "hi\n");
}
