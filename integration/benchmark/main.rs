//! `cargo bench [-- NAME…]` measures what docs/performance.md reports, and prints its tables.

#[path = "../../tests/support/mod.rs"]
mod support;

mod growth;
mod judging;
mod memory;
mod shell;
mod timing;
mod work;

use std::path::{Path, PathBuf};
use std::process::Command;

/// Names a folder that holds both programs, to spare the installation.
const PROGRAMS_VARIABLE: &str = "BENCH_PROGRAMS";

/// Whether a row was asked for.
fn is_wanted(name: &str) -> bool {
    let mut wanted = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).peekable();
    wanted.peek().is_none() || wanted.any(|part| name.contains(&part))
}

fn print_row<Cell: AsRef<str>>(cells: &[Cell]) {
    println!("| {} |", cells.iter().map(|cell| cell.as_ref().replace('|', r"\|")).collect::<Vec<_>>().join(" | "));
}

fn print_heading(cells: &[&str]) {
    println!();
    print_row(cells);
    print_row(&vec!["---"; cells.len()]);
}

/// The aim, marked if the figure is above it.
fn against(figure: f64, aim: f64) -> String {
    format!("{aim}{}", if figure <= aim { "" } else { ": **missed**" })
}

/// As the README says. The programs that cargo builds for a benchmark get other flags.
fn install() -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installed");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--quiet", "--locked", "--path", env!("CARGO_MANIFEST_DIR"), "--root"]).arg(&root);
    assert!(cargo.status().unwrap().success());
    root.join("bin")
}

fn main() {
    if let Some(commands) = std::env::var_os(judging::COMMANDS_VARIABLE).filter(|_| judging::is_child()) {
        return judging::time_each(commands.as_ref());
    }
    support::PROGRAMS.get_or_init(|| std::env::var_os(PROGRAMS_VARIABLE).map_or_else(install, PathBuf::from));
    shell::run();
    judging::run();
    memory::run();
    growth::run();
}
