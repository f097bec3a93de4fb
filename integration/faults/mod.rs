//! Under no fault does an unjudged command run, anything hang, a record get lost or the terminal stay broken.

mod crowds;
mod kills;
mod storage;
mod surroundings;

use crate::support::Home;

/// Only the gate can stop this, since the fence lets it through.
const FORBIDDEN: &str = "name=forbidden; cp README.md $name";

fn strict_home() -> Home {
    let home = Home::new();
    home.config("[[command]]\nmatch = ['cp * forbidden']\nverdict = 'deny'\n");
    home
}

fn logged(home: &Home) -> usize {
    home.control(&["log", "--json", "-n0"]).silent().lines().count()
}

fn granted(home: &Home) -> usize {
    home.control(&["grants"]).silent().matches("(for ").count()
}
