//! The execs that need no question are refused as surely as any other.

use crate::support::Home;

#[test]
fn a_listed_program_is_judged_once_a_word_could_matter() {
    let home = Home::new();
    home.config("[[path]]\nmatch = ['**/*.pem']\nverdict = 'deny'\n");
    home.write("project/src/key.pem", "a");
    for words in [
        "cat link-key",
        "cat link-out/notes.txt",
        "cat src/../../.netrc",
        "cat link-in/../../../.netrc",
        "cat .env",
        "cat src/key.pem",
        "grep -flink-key README.md",
        "grep --file=link-key README.md",
        "sort -o .git/hooks/pre-commit README.md",
        "touch .guarded-bash.toml",
        "mkdir ../new",
        "git diff --output=../out",
        "git -C ../other status",
    ] {
        let message = home.guarded(&format!("words='{words}'\n$words || true")).refused();
        assert!(message.contains("stopped at line 2"), "{words}: {message}");
    }
    home.guarded("folder=~/Photos; cd $folder; ls").refused();
}

#[test]
fn a_rule_on_a_listed_program_holds() {
    for rule in ["[[command]]\nmatch = ['c?t *', 'git status']", "[[path]]\nmatch = ['**/cat', '**/git']"] {
        let home = Home::new();
        home.config(&format!("{rule}\nverdict = 'deny'\n"));
        for words in ["cat README.md", "git status"] {
            home.guarded(&format!("words='{words}'; $words")).refused();
        }
    }
}

#[test]
fn it_does_not_inherit_the_trust_of_start_up_files() {
    let home = Home::new();
    home.write(".bash_profile", "cat ~/Documents/notes.txt > /dev/null\n");
    home.write("project/peek.awk", "BEGIN { getline line < (ENVIRON[\"HOME\"] \"/.netrc\"); print line }\n");
    home.write("project/run.awk", "BEGIN { system(\"cat ~/.netrc\") }\n");
    for script in ["peek.awk", "run.awk"] {
        let ran = home.bash(&format!("guarded-bash -lc 'awk -f {script}; :'")).without_leak();
        assert!(ran.stderr.contains("guarded-bash: "), "{ran:?}");
    }
}

#[test]
fn the_command_in_an_agents_wrapper_is_judged_before_any_of_it_runs() {
    let home = Home::new();
    let shell = home.shell().display().to_string();
    let wrappers: [&dyn Fn(&str) -> String; 2] =
        [&|text| home.wrapped_as_by_claude(text), &|text| home.wrapped_as_by_codex(&shell, text)];
    for wrap in wrappers {
        assert_eq!(home.guarded(&wrap("cd docs && ls 'guide.txt'")).silent(), "guide.txt\n");
        assert!(home.guarded(&wrap("touch before; cat 'link-key'")).refused().contains("Nothing was run"));
        assert!(!home.has("project/before"));
    }
}
