//! Generates commands from a seed, and checks that all which preflight calls sure is what the gate then sees.

use crate::support::{Home, run};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;
use std::collections::BTreeSet;

/// Sets another seed than the usual one.
const SEED_VARIABLE: &str = "DIFFERENTIAL_SEED";
const TEXTS: usize = 300;

/// In each, `#` becomes a name that no other has.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "#", "'#'", "\"#\"", "./#", "../#", "\\#", "'# a'", "#\\ a", "#\"a\"'b'", "$'#\\x41\\t'", "#\\\na", "#{a,b}", "#{1..3}",
    "{#,#{a,b}}", "#{a}", "#'{a,b}'", "~/#", "\"$HOME\"/#", "${HOME}/#", "$PWD/#", "~+/#", "#~", "#=~", "#\\$a", "\"#\\a\\$\"",
    "#$unset", "\"#$(echo a)\"", "#`echo a`", "#*", "#[a]", "#\\*", "~/project/link-in/#", "~/project/link-in/../#",
    "~/project/new/#", "~/project/d*s/../#", "# ~/project/src/*.c", "# ~/project/[a-d]*", "#é", "#$", "-- #", "-c # '' #",
];
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "touch W", "touch W W", "touch W", "/usr/bin/touch W", "'touch' W", "A=1 touch W", "touch W 2>/dev/null W", "echo > W",
    ">> W echo a", "echo a &> W", "command touch W", "env A=1 touch W", "env -C ~/project/docs touch W", "timeout 9 touch W",
    "nice touch W", "eval 'touch #'", "bash -c 'cd ..; touch #'", "echo \"$(touch W)\"", "cat <(touch W)", "time touch W",
    "cd ~/project/src", "cd ~/project/link-in", "cd -P ~/project/link-in", "cd ..; cd ~/project/docs; cd ..", "cd ~/project/link-in/..",
    "cd ~/project; cd -", "pushd ~/project/docs", "pushd ~/project/src; popd", "cd \"$HOME/project/$unset\"", "cd ~/project/new",
    "ln -sfn docs ~/project/new", "ln -sfn src ~/project/link-in", "true", "false", "test -e #", "[ -d . ]", "[[ -e # ]]",
    "grep -q a /dev/null", "set -e", "set -f", "exit", "HOME=$HOME", "f() { cd ~/project/docs; }; f", "touch() { :; }",
    "cat <<E > W\n$(touch #)\nE\n:", "cat <<'E' && touch W\n$(touch #)\nE\n:",
];
#[rustfmt::skip]
const SHAPES: &[&str] = &[
    "S; S", "S\nS", "S; S; S", "S && S", "S || S", "S && S || S", "{ S; } | cat", "true | { S; }", "( S )", "{ S; }", "{ S; } > W", "! { S; }",
    "if S; then S; else S; fi", "for i in a; do S; done", "while false; do S; done", "case a in b) S;; esac", "{ S; } & wait",
    "x=$( S )", ": # comment\nS",
];

struct Generator {
    random: TestRng,
    names: usize,
}

impl Generator {
    fn pick(&mut self, choices: &[&str], depth: usize) -> String {
        let template = choices[self.random.next_u32() as usize % choices.len()];
        let mut text = String::new();
        for letter in template.chars() {
            text += &match letter {
                'S' if depth > 0 && !self.random.next_u32().is_multiple_of(3) => self.pick(SHAPES, depth - 1),
                'S' => self.pick(COMMANDS, 0),
                'W' if !text.ends_with("$P") => self.pick(WORDS, 0),
                '#' if !template.contains("comment") => {
                    self.names += 1;
                    format!("mark{}-", self.names)
                }
                _ => letter.into(),
            };
        }
        text
    }
}

/// Each access or command that involves a generated name, with where the path leads.
fn marks(entries: impl IntoIterator<Item = Value>) -> BTreeSet<(String, String)> {
    let describe = |entry: Value| (entry["what"].as_str().unwrap().to_owned(), entry["resolved"].to_string());
    entries.into_iter().map(describe).filter(|(what, _)| what.contains("mark")).collect()
}

#[test]
fn what_preflight_calls_sure_is_what_the_gate_sees() {
    let seed: u128 = std::env::var(SEED_VARIABLE).map_or(1, |seed| seed.parse().unwrap());
    let mut generator = Generator { random: TestRng::from_seed(RngAlgorithm::XorShift, &seed.to_le_bytes()), names: 0 };
    let home = Home::new();
    // The log then holds all that the gate saw, and nothing is stopped.
    home.config("mode = 'audit'\n[[path]]\nmatch = ['**/mark*']\nverdict = 'ask'\n[[command]]\nmatch = ['touch *']\nverdict = 'ask'\n");
    let mut compared = 0;
    for _ in 0..TEXTS {
        let text = generator.pick(&["S; S; S"], 2);
        home.bash(
            "ln -sfn src/util link-in; ln -sfn build new; find ~ -name 'mark*' -delete -o -name log.jsonl -delete",
        )
        .silent();
        let checked: Value = serde_json::from_str(&home.control(&["check", "--json", "-c", &text]).stdout).unwrap();
        let sure = marks(checked["accesses"].as_array().unwrap().iter().cloned());
        // Preflight cannot see into an argument.
        let ran = run(home.command("guarded-bash").args(["-c", "eval \"$0\"", &text]).env("TIMEFORMAT", ""));
        // It takes for granted that a command which is not a test succeeds.
        if !ran.stderr.is_empty() {
            continue;
        }
        let log = home.control(&["log", "--json", "-n0"]).silent();
        let seen = marks(log.lines().map(|line| serde_json::from_str(line).unwrap()));
        let unseen: Vec<_> = sure.difference(&seen).collect();
        assert!(unseen.is_empty(), "{text}\nnot seen: {unseen:?}");
        compared += sure.len();
    }
    assert!(compared > TEXTS, "only {compared} sure findings were compared");
}
