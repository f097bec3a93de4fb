//! Real toolchains in a fresh home.

mod builds;
mod credentials;
mod git;
mod node;
mod probing;
mod python;
mod servers;
mod start_up;
mod twins;
