//! Large input works, or is left to the gate, under a cap on memory and time.

use crate::support::{Home, Ran};

/// A minute of processor time tells a hang from slowness. How fast it is, is the benchmark's business.
fn capped(home: &Home, megabytes: usize, command: &str) -> Ran {
    home.bash(&format!("ulimit -t 60 -v {}; {command}", megabytes * 1024))
}

#[test]
fn large_scripts_run_and_stay_guarded() {
    let home = Home::new();
    let numbered = |count, line: &str| (0..count).map(|number: u32| line.replace('#', &number.to_string())).collect();
    let scripts: [(&str, String); 7] = [
        ("a 10 MB heredoc", format!("cat <<'E' > build/big\n{}E\n", format!("{}\n", "x".repeat(99)).repeat(100_000))),
        ("50,000 lines", numbered(50_000, "x=#\n")),
        ("a heredoc that is quadratic to parse", format!("cat <<E > /dev/null\n{}\nE\n", "text $v ".repeat(100_000))),
        ("15,000 functions", numbered(15_000, "f#() { :; }; : || :\n")),
        ("5,000 folders on the stack", "pushd . > /dev/null; : || :\n".repeat(5000)),
        ("nesting 2,000 deep", format!("{}:{}\n", "if true; then ".repeat(2000), "; fi".repeat(2000))),
        ("a list of 5,000", format!("{}:\n", "true && ".repeat(5000))),
    ];
    for (name, script) in scripts {
        home.write("project/script", &format!("{script}echo reached; f=link-key; cat $f\n"));
        for megabytes in [100, 2000] {
            let ran = capped(&home, megabytes, "guarded-bash script");
            assert_eq!(ran.stdout, "reached\n", "{name}: {ran:?}");
            assert!(ran.refused().contains("cat would read 'link-key'"), "{name}");
        }
    }
}

#[test]
fn a_dangling_pipe_gets_the_error_of_bash() {
    let home = Home::new();
    for (stages, separator) in [(1400, " "), (8000, " "), (8000, "\n"), (8000, " '\n'"), (100_000, " ")] {
        home.write("project/script", &(format!("a b |{separator}").repeat(stages) + "a |"));
        for megabytes in [40, 200] {
            assert_eq!(capped(&home, megabytes, "guarded-bash script"), home.bash("bash script"), "{stages}");
        }
    }
}

#[test]
fn a_long_script_of_short_pipelines_is_still_judged_in_advance() {
    let home = Home::new();
    home.write("project/script", &format!("{}cat link-key\n", ":|:\n".repeat(1600)));
    assert!(home.bash("guarded-bash script").refused().contains("Nothing was run"));
}

#[test]
fn arguments_that_no_kernel_takes_fail_as_under_bash() {
    let home = Home::new();
    let text = "python3 -c \"import os; os.execv('/usr/bin/env', ['env', 'x' * (65 << 20)])\" 2>&1 | tail -1";
    assert_eq!(home.guarded(text), home.bash(text));
}

#[test]
#[ignore = "slow"]
fn rm_takes_100_000_arguments() {
    let home = Home::new();
    let fill = |folder| home.bash(&format!("mkdir -p {folder}; cd {folder}; seq 100000 | xargs touch")).silent();
    let count = |folder| home.path.join(folder).read_dir().unwrap().count();
    fill("notes");
    capped(&home, 500, "guarded-bash -c 'cd notes; rm *'").silent();
    assert_eq!(count("project/notes"), 0);
    assert!(home.control(&["undo"]).silent().contains("100000 files"));

    fill("~/outside");
    let outside = "guarded-bash -c 'cd ~/outside; rm {1..100000}'";
    assert!(capped(&home, 500, outside).refused().contains("99995 more"));
    assert_eq!(count("outside"), 100_000);
    let mut terminal = home.on_terminal(&["bash", "-c", &format!("ulimit -t 60 -v 500000; {outside}")]);
    terminal.answer("y");
    assert!(terminal.child.wait().unwrap().success() && count("outside") == 0);
}

#[test]
fn a_thousand_rules_and_grants_all_count() {
    let home = Home::new();
    let rule = |number| {
        format!(
            "[[path]]\nmatch = ['~/data/{number}']\nverdict = 'allow'\n\
             [[path]]\nmatch = ['{{workspace}}/area/{number}/closed', '**/*.kind{number}']\nverdict = 'deny'\n"
        )
    };
    let config: String = (0..500).map(rule).collect();
    home.config(&format!("[[program]]\nnames = 'true'\noperands = 'text read*'\n{config}"));
    home.bash(
        "mkdir -p ~/data/{0..499} ~/granted/{0..999} area/{0,499}/closed
        for file in ~/data/{0,499}/f ~/granted/{0,999}/f area/{0,499}/closed/f a.kind{0,499,500}; do echo a > $file; done
        guarded-bashctl allow read --workspace . ~/granted/{0..999}",
    )
    .silent();
    let python = |code: &str| home.guarded(&format!("cd ~; python3 -c \"import os; {code}\""));
    // The second round reads the cached copy of the config.
    for _ in 0..2 {
        for open in ["data/0/f", "data/499/f", "granted/0/f", "granted/999/f", "project/a.kind500"] {
            assert_eq!(python(&format!("print(open('{open}').read(), end='')")).silent(), "a\n");
            assert_eq!(home.guarded(&format!("busybox cat ~/{open}")).silent(), "a\n");
        }
        for closed in ["area/0/closed/f", "area/499/closed/f", "a.kind0", "a.kind499"] {
            assert!(python(&format!("open('project/{closed}')")).stderr.contains("guarded-bash: denied"), "{closed}");
            assert!(!python(&format!("os.remove('project/{closed}')")).status.success(), "{closed}");
            home.guarded(&format!("f={closed}; cat $f")).refused();
        }
        assert!(!python("os.rename('project/area/499', 'project/moved')").status.success());
        home.guarded("f=link-key; /bin/true a $f").refused();
    }
    home.config(&config.replace("kind0'", "kind500'"));
    home.guarded("cat a.kind500").refused();
}
