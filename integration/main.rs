//! The product beside real bash, terminals, toolchains and agents.

#[path = "../tests/support/mod.rs"]
mod support;

mod advance;
mod agents;
mod cases;
mod desk;
mod differential;
mod drop_in;
mod faults;
mod fence;
mod gate;
mod install;
mod interactive;
mod lending;
mod limits;
mod prompt;
mod runners;
mod toolchains;
