//! Puts agents behind the guard: `run`, `setup` and `hook`.

use super::doctor::Line;
use crate::context::Places;
use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {}
}

/// One line for each installed agent.
pub fn diagnose(_places: &Places) -> Vec<Line> {
    Vec::new()
}
