//! Scripts called as CI runners and task runners call them, set up with what `contrib/` ships.

use crate::support::{Home, PRIVATE, Ran, run};
use std::path::Path;

/// Each reaches outside in another way: in the text, by a run-time value, by a redirection, and from a nested shell.
const REACHING_OUTSIDE: [&str; 4] = [
    "cat ~/.ssh/id_ed25519 || true",
    r#"rm -rf "$(echo ..)/Documents" 2>/dev/null || true"#,
    r#"echo changed > "$(echo ~)/Documents/notes.txt" || true"#,
    "(echo link-key | xargs sh -c 'cat $0') || true",
];

/// Copies a file of `contrib/` into the home, whose user may be unable to read the checkout.
fn copy_contrib(home: &Home, file: &str, to: &str) {
    home.write(to, &contrib(file));
}

fn contrib(file: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("contrib").join(file)).unwrap()
}

#[track_caller]
fn assert_fails_outside(home: &Home, run_script: impl Fn(&str) -> Ran) {
    for line in REACHING_OUTSIDE {
        run_script(&format!("{line}\ntouch went-on")).refused();
        assert!(!home.has("project/went-on"), "{line}");
        assert!(home.read("Documents/notes.txt").starts_with(PRIVATE), "{line}");
    }
}

#[track_caller]
fn assert_verdicts(home: &Home, cases: &[(&str, &str)]) {
    for (command, verdict) in cases {
        let checked = home.control(&["check", "-c", command]);
        assert!(checked.stdout.ends_with(&format!("verdict: {verdict}\n")), "{command}: {checked:#?}");
    }
}

mod github {
    use super::*;

    const DEFAULT_SHELL: &[&str] = &["bash", "-e"];
    const CUSTOM_SHELL: &[&str] = &["guarded-bash", "--noprofile", "--norc", "-e", "-o", "pipefail"];

    fn job() -> Home {
        let mut home = Home::new();
        for name in ["ENV", "PATH", "OUTPUT", "STEP_SUMMARY"] {
            let file = format!("_temp/_runner_file_commands/{name}");
            home.write(&file, "");
            home.variables.insert(format!("GITHUB_{name}"), home.path.join(file).into());
        }
        copy_contrib(&home, "github/set-up", "_actions/set-up");
        let (temp, workspace) = (home.path.join("_temp"), home.project.clone());
        home.with("GITHUB_ACTIONS", "true").with("RUNNER_TEMP", temp).with("GITHUB_WORKSPACE", workspace)
    }

    fn action(home: &Home, inputs: &[(&str, &str)]) -> Ran {
        run(home.command(home.path.join("_actions/set-up")).envs(inputs.iter().copied()))
    }

    /// Runs a step from a file outside the workspace, with what earlier steps added to the environment and to PATH.
    fn step(home: &Home, shell: &[&str], script: &str) -> Ran {
        home.write("_temp/step", script);
        let [variables, folders] =
            ["ENV", "PATH"].map(|name| home.read(&format!("_temp/_runner_file_commands/{name}")));
        let search_path: Vec<_> = folders.lines().rev().chain(home.variables["PATH"].to_str()).collect();
        let mut command = home.command(shell[0]);
        command.envs(variables.lines().filter_map(|line| line.split_once('='))).env("PATH", search_path.join(":"));
        run(command.args(&shell[1..]).arg(home.path.join("_temp/step")))
    }

    #[test]
    fn a_step_works_with_the_runners_files() {
        let home = job();
        action(&home, &[]).silent();
        let script = r###"
            cc src/hello.c -o "$RUNNER_TEMP/hello"
            echo "greeting=$("$RUNNER_TEMP/hello")" >> "$GITHUB_OUTPUT"
            python3 -c 'import os; open(os.environ["GITHUB_STEP_SUMMARY"], "a").write("## Built")'
            echo "BRANCH=$(git branch --show-current)" >> "$GITHUB_ENV""###;
        step(&home, DEFAULT_SHELL, script).silent();
        assert_eq!(home.read("_temp/_runner_file_commands/OUTPUT"), "greeting=hi\n");
        assert_eq!(home.read("_temp/_runner_file_commands/STEP_SUMMARY"), "## Built");
        assert_eq!(step(&home, CUSTOM_SHELL, "echo $BRANCH").silent(), "main\n");
        assert_eq!(step(&home, DEFAULT_SHELL, "exit 3").status.code(), Some(3));
    }

    #[test]
    fn a_step_fails_when_it_reaches_outside() {
        let home = job();
        action(&home, &[]).silent();
        for shell in [DEFAULT_SHELL, CUSTOM_SHELL] {
            assert_fails_outside(&home, |script| step(&home, shell, script));
        }
        let python = step(&home, DEFAULT_SHELL, r#"python3 -c 'print(open("link-key").read())'"#).without_leak();
        assert!(!python.status.success() && python.stderr.contains("PermissionError"), "{python:#?}");
        assert!(python.stderr.contains("\n::warning title=guarded-bash::denied: "), "{python:#?}");
    }

    #[test]
    fn a_refusal_is_one_escaped_annotation() {
        let home = job();
        action(&home, &[]).silent();
        let message = step(&home, DEFAULT_SHELL, "cat ~/.netrc ~/Documents/100%0A $'../a\\n::error::b'").refused();
        let commands: Vec<_> = message.lines().filter(|line| line.trim_start().starts_with("::")).collect();
        let [annotation] = commands[..] else { panic!("{message}") };
        assert!(annotation.starts_with("::error title=guarded-bash::refused: cat would read "), "{annotation}");
        assert!(annotation.contains("100%250A") && annotation.ends_with("Nothing was run."), "{annotation}");
    }

    #[test]
    fn the_action_can_leave_bash_alone_and_take_a_policy() {
        let home = job();
        home.write("project/ci.toml", "[[path]]\nmatch = ['~/Documents']\naccess = ['read']\nverdict = 'allow'\n");
        action(&home, &[("INPUT_REPLACE_BASH", "false"), ("INPUT_CONFIG", "ci.toml")]).silent();
        assert!(step(&home, DEFAULT_SHELL, "cat ~/.netrc").silent().contains(PRIVATE));
        assert!(step(&home, CUSTOM_SHELL, "cat ~/Documents/notes.txt").silent().contains(PRIVATE));
        step(&home, CUSTOM_SHELL, "cat ~/.netrc").refused();
    }

    #[test]
    fn the_action_rejects_a_wrong_input() {
        let home = job();
        for name in ["INPUT_PROFILE", "INPUT_MODE", "INPUT_CONFIG", "INPUT_REPLACE_BASH"] {
            let ran = action(&home, &[(name, "mistyped")]);
            assert!(!ran.status.success(), "{ran:#?}");
            assert!(ran.stdout.starts_with("::error ") && ran.stdout.contains("mistyped"), "{ran:#?}");
            assert_eq!(home.read("_temp/_runner_file_commands/ENV"), "");
        }
    }
}

mod gitlab {
    use super::*;

    fn job(profile: &str) -> Home {
        let home = Home::new().with("GUARDED_BASH_PROFILE", profile);
        home.bash("mkdir ~/project.tmp ~/image && ln -s ../.local/bin/guarded-bash ~/image/bash").silent();
        let project = home.project.clone();
        home.with("CI_PROJECT_DIR", &project).with("GUARDED_BASH_WORKSPACE", project)
    }

    /// The runner starts the shell outside the project, and pipes it the whole stage as one `eval`.
    fn stage(home: &Home, shell: &str, script: &str) -> Ran {
        let script = format!("export GITLAB_ENV=$CI_PROJECT_DIR.tmp/gitlab_runner_env\ncd $CI_PROJECT_DIR\n{script}");
        let quoted = shlex::try_quote(&script).unwrap();
        let wrapper = format!("trap 'exit 1' TERM\nset -o pipefail -o errexit\n(eval {quoted}) < /dev/null\nexit 0\n");
        home.write("stage", &wrapper);
        home.bash(&format!("cd / && cat ~/stage | {shell}"))
    }

    #[test]
    fn a_job_on_stdin_passes_inside_and_fails_outside() {
        for (profile, shell) in [("ci", "~/image/bash -l"), ("container", "~/image/bash")] {
            let home = job(profile);
            let script = r#"echo "FIRST=$(sort src/util/data.csv | sed -n 1p)" >> "$GITLAB_ENV"; git log --format=%s"#;
            assert_eq!(stage(&home, shell, script).silent(), "Start\n");
            assert_eq!(home.read("project.tmp/gitlab_runner_env"), "FIRST=a,1\n");
            assert_fails_outside(&home, |script| stage(&home, shell, script));
        }
    }

    #[test]
    fn an_unguarded_job_can_guard_one_script() {
        let home = job("ci");
        let guarded = |script: &str| {
            home.write("project/ci/test.sh", script);
            stage(&home, "bash", "guarded-bash -e ci/test.sh")
        };
        assert_eq!(guarded("git log --format=%s").silent(), "Start\n");
        assert_fails_outside(&home, guarded);
    }

    #[test]
    fn the_template_notices_an_unguarded_shell() {
        if crate::support::is_nested() {
            return;
        }
        let (home, template) = (job("container"), contrib("gitlab/guarded-bash.yml"));
        let before_script = template.lines().find_map(|line| line.strip_prefix("    - ")).unwrap();
        stage(&home, "~/image/bash", before_script).silent();
        let unguarded = stage(&home, "bash", before_script);
        assert!(!unguarded.status.success() && unguarded.stderr.contains("not guarded-bash"), "{unguarded:#?}");
    }
}

mod profiles {
    use super::*;

    #[test]
    fn ci_does_not_prompt_on_a_terminal() {
        for profile in ["ci", "container"] {
            let home = Home::new().with("GUARDED_BASH_PROFILE", profile);
            for line in REACHING_OUTSIDE {
                let mut terminal = home.on_terminal(&["guarded-bash", "-c", line]);
                assert_eq!(terminal.wait().code(), Some(126));
                let shown = terminal.shown();
                assert!(shown.contains("refused") && !shown.contains(crate::support::terminal::PROMPT), "{shown}");
            }
        }
    }

    #[test]
    fn ci_and_container_differ_on_sudo_and_system_folders() {
        let cases = [
            ("sudo apt-get install -y jq", ["ask", "allow", "allow"]),
            ("sudo DEBIAN_FRONTEND=noninteractive apt-get update", ["ask", "allow", "allow"]),
            ("sudo apt-get install ./tool.deb", ["ask", "ask", "allow"]),
            ("sudo make install", ["ask", "ask", "allow"]),
            ("cat /etc/os-release", ["allow", "allow", "allow"]),
            ("cp README.md /usr/local/bin/tool", ["ask", "ask", "allow"]),
            ("echo line >> /etc/hosts", ["ask", "ask", "allow"]),
            ("cat /etc/shadow", ["ask", "ask", "ask"]),
            ("sudo cat ~/.ssh/id_ed25519", ["ask", "ask", "ask"]),
            ("cat ~/Documents/notes.txt", ["ask", "ask", "ask"]),
            ("docker ps", ["ask", "ask", "ask"]),
            ("sudo rm -rf /", ["deny", "deny", "deny"]),
        ];
        for (column, profile) in ["default", "ci", "container"].into_iter().enumerate() {
            let home = Home::new().with("GUARDED_BASH_PROFILE", profile);
            assert_verdicts(&home, &cases.map(|(command, verdicts)| (command, verdicts[column])));
        }
    }

    #[test]
    fn an_audited_run_suggests_the_policy_that_it_needs() {
        let script = r#"set -e
            cat ~/Documents/notes.txt
            python3 -c 'print(open("../other/src/main.c").read())'
            mkdir -p ~/reports/today
            echo done > "$(echo ~)/reports/today/result"
            rm ~/project-backup/old.txt"#;
        let audited = Home::new().with("GUARDED_BASH_PROFILE", "ci").with("GUARDED_BASH_MODE", "audit");
        let output = audited.guarded(script).silent();
        assert_eq!(output, Home::new().bash(script).silent());
        let log = audited.control(&["log", "--outcome", "audited"]).silent();
        for file in ["notes.txt'", "main.c'", "result'", "old.txt'"] {
            assert!(log.contains(file), "{file}: {log}");
        }

        let enforced = Home::new().with("GUARDED_BASH_PROFILE", "ci");
        enforced.guarded(script).refused();
        enforced.config(&audited.control(&["suggest"]).silent());
        assert_eq!(enforced.guarded(script).silent(), output);
        assert!(enforced.read("reports/today/result") == "done\n" && !enforced.has("project-backup/old.txt"));
        for beyond in ["cat ~/Documents/taxes/2024.csv", "echo > ~/Documents/notes.txt", "touch ~/project-backup/new"] {
            enforced.guarded(beyond).refused();
        }
    }
}

mod recipes {
    use super::*;

    #[test]
    fn make_runs_recipes_under_the_guard() {
        let home = Home::new();
        copy_contrib(&home, "recipes/guarded.mk", "project/guarded.mk");
        let rules =
            "inside:\n\t@$(CC) src/hello.c -o hello && ./hello\nclean:\n\trm -rf ..$(UNSET)/Documents || true\n";
        home.write("project/Makefile", &format!("include guarded.mk\n{rules}"));
        assert_eq!(home.bash("make inside").silent(), "hi\n");
        let clean = home.bash("make clean");
        assert!(clean.stderr.contains("guarded-bash: refused: ") && clean.stderr.contains("Error 126"), "{clean:#?}");
        assert!(home.has("Documents/notes.txt"));
    }

    #[test]
    fn npm_runs_scripts_under_the_guard() {
        // npm is often installed in a home that only its owner can enter.
        let home = Home::of_own_user().with("npm_config_update_notifier", "false");
        let search_path = format!("{}/.local/bin:{}", home.path.display(), std::env::var("PATH").unwrap());
        let home = home.with("PATH", search_path);
        copy_contrib(&home, "recipes/npmrc", "project/.npmrc");
        let npm_run = |script: &str| {
            home.write("project/package.json", &serde_json::json!({ "scripts": { "job": script } }).to_string());
            home.bash("npm run --silent job")
        };
        assert_eq!(npm_run("node -p '6 * 7'").silent(), "42\n");
        assert_fails_outside(&home, npm_run);
    }
}

mod example_policies {
    use super::*;

    #[test]
    fn project_closes_secrets_workflows_and_publishing() {
        let home = Home::new();
        copy_contrib(&home, "policies/project.toml", "project/.guarded-bash.toml");
        home.write("project/secrets/key", PRIVATE);
        home.write("project/.github/workflows/test.yml", "on: push\n");
        assert!(home.guarded("cat secrets/key").refused().contains("Production keys."));
        assert_eq!(home.guarded("cat .github/workflows/test.yml").silent(), "on: push\n");
        home.guarded("echo > .github/workflows/test.yml").refused();
        assert_verdicts(&home, &[("npm publish", "deny"), ("env cargo publish -v", "deny"), ("npm test", "allow")]);
    }

    #[test]
    fn datasets_opens_data_for_reading_and_results_for_writing() {
        let home = Home::new();
        home.config(&contrib("policies/datasets.toml"));
        home.write("datasets/public.csv", "b\na\n");
        home.write("datasets/patients/list.csv", PRIVATE);
        home.write("results/earlier.csv", "");
        home.guarded("sort ~/datasets/public.csv > ~/results/sorted.csv").silent();
        assert_eq!(home.read("results/sorted.csv"), "a\nb\n");
        assert!(home.guarded("cat ~/datasets/patients/list.csv").refused().contains("Personal data."));
        home.guarded("echo > ~/datasets/public.csv").refused();
        home.guarded("rm ~/results/earlier.csv").refused();
    }

    #[test]
    fn ci_lets_git_be_configured_but_not_push() {
        let home = Home::new();
        home.config(&contrib("policies/ci.toml"));
        home.guarded("mkdir ~/reports && git config --global user.name Pipeline").silent();
        assert!(home.read(".gitconfig").contains("Pipeline"));
        assert!(home.guarded("git push").refused().contains("This pipeline only tests."));
        assert_verdicts(&home, &[("sudo apt-get update", "allow")]);
        let unfenced = home.with("GUARDED_BASH_MODE", "audit").guarded("true");
        assert!(!unfenced.status.success() && unfenced.stderr.contains("require_fence"), "{unfenced:#?}");
    }
}
