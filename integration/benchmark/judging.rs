//! Times the judge alone, on commands that are not run.

use crate::support::{self, Home};
use crate::timing::percentile;
use crate::{against, is_wanted, print_heading, print_row};
use guarded_bash::invocation::Invocation;
use guarded_bash::judge::Judge;
use guarded_bash::policy::{Policy, Situation};
use std::path::Path;
use std::time::Instant;

/// Names a file with one JSON object a line, each with a `command`.
pub const COMMANDS_VARIABLE: &str = "BENCH_COMMANDS";
const CHILD_OPTION: &str = "--judge-here";

pub fn is_child() -> bool {
    std::env::args().any(|argument| argument == CHILD_OPTION)
}

/// The policy is read from the environment, so this runs in a process of its own, in a throwaway home.
pub fn time_each(file: &Path) {
    let command = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["command"].as_str().unwrap().into();
    let commands: Vec<String> = std::fs::read_to_string(file).unwrap().lines().map(command).collect();
    let situation = Situation::here(nix::unistd::Pid::parent());
    let policy = Policy::load(&situation).unwrap();
    let time = |command: &String| {
        let start = Instant::now();
        std::hint::black_box(Judge(&policy).text(
            command.as_bytes(),
            situation.folder.as_ref(),
            &Invocation::default(),
        ));
        start.elapsed()
    };
    let mut times: Vec<_> = commands.iter().map(time).collect();
    print_heading(&[&format!("Judging one of {} commands", commands.len()), "µs", "Aim"]);
    for (name, percent, aim) in [("median", 50, 50.0), ("99th percentile", 99, 1000.0)] {
        let time = percentile(&mut times, percent).as_secs_f64() * 1e6;
        print_row(&[name.into(), format!("{time:.0}"), against(time, aim)]);
    }
}

pub fn run() {
    match std::env::var_os(COMMANDS_VARIABLE) {
        _ if !is_wanted("judging") => {}
        Some(file) => {
            let home = Home::of_own_user().with(COMMANDS_VARIABLE, std::path::absolute(file).unwrap());
            print!("{}", support::run(home.command(std::env::current_exe().unwrap()).arg(CHILD_OPTION)).silent());
        }
        None => println!("\nJudging is not timed, since {COMMANDS_VARIABLE} names no file of commands."),
    }
}
