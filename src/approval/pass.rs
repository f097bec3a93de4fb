//! Carries a yes from an agent's own dialog to the guard.
//!
//! The agent's hook stores what it is about to show and heads the command with a random number. The agent runs that
//! text only after a yes. The store is in the state folder, so nothing inside a guard can read or add to it.

use crate::context::Places;
use crate::judge::Finding;
use crate::policy::Policy;
use crate::policy::grants::Scope;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::time::Duration;

const VERSION: u32 = 1;
const FOLDER: &str = "passes";
const HEADING: &str = "# guarded-bash pass ";
const DIGITS: usize = 32;
const LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Default, Deserialize, Serialize)]
pub struct Pass {
    version: u32,
    command: String,
    scopes: HashSet<Scope>,
    /// Work that would be lost has no scope, so it must be described in the same words again.
    losses: Vec<String>,
}

fn is_fresh(file: &Path) -> bool {
    file.metadata().and_then(|file| file.modified()).is_ok_and(|made| made.elapsed().is_ok_and(|age| age < LIFETIME))
}

impl Pass {
    /// Returns the command that the agent is to run after a yes.
    pub fn issue(places: &Places, command: &str, shown: &[Finding]) -> Result<String> {
        let mut random = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        let number = format!("{:0DIGITS$x}", u128::from_ne_bytes(random));
        let file = places.in_state(Path::new(FOLDER).join(&number))?;
        let others = fs::read_dir(places.state.entry(FOLDER))?.flatten().map(|entry| entry.path());
        others.filter(|other| !is_fresh(other)).for_each(|stale| _ = fs::remove_file(stale));
        let pass = Self {
            version: VERSION,
            command: format!("{HEADING}{number}\n{command}"),
            scopes: shown.iter().filter_map(Finding::own_scope).collect(),
            losses: shown.iter().filter(|finding| finding.own_scope().is_none()).map(Finding::sentence).collect(),
        };
        fs::write(file, serde_json::to_vec(&pass)?)?;
        Ok(pass.command)
    }

    /// Uses up every pass that a text names, and returns the one that was issued for this very command.
    pub fn take(places: &Places, text: &str, command: &str) -> Option<Self> {
        let numbers = text.split(HEADING).skip(1).filter_map(|rest| rest.get(..DIGITS));
        let take = |number: &str| {
            let file = places.state.as_path().join(FOLDER).join(number);
            let stored = is_fresh(&file).then(|| fs::read(&file).ok())??;
            fs::remove_file(&file).ok()?;
            serde_json::from_slice::<Self>(&stored).ok()
        };
        let taken: Vec<_> =
            numbers.filter(|number| number.bytes().all(|digit| digit.is_ascii_hexdigit())).filter_map(take).collect();
        taken.into_iter().find(|pass| pass.version == VERSION && pass.command == command)
    }

    pub fn covers(&self, finding: &Finding, policy: &Policy) -> bool {
        match finding.own_scope() {
            Some(own) => {
                self.scopes.contains(&own) || self.scopes.iter().any(|scope| finding.is_covered_by(scope, policy))
            }
            None => self.losses.contains(&finding.sentence()),
        }
    }
}
