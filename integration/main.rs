//! The product beside real bash, terminals, toolchains and agents.

#[path = "../tests/support/mod.rs"]
mod support;

mod agents;
mod install;
mod runners;
mod toolchains;
