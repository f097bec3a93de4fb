//! `run`, `setup` and `hook`: by themselves, and with real agents that a mock model drives.

mod dialogs;
mod hook;
mod launch;
mod model;
mod packages;
mod real;
mod rig;
mod setup;
