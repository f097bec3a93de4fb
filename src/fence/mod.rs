//! The Landlock fence, and the hook's list of what to report. Both are derived from the policy's rules.

mod plan;
mod watch;

use crate::context::text_variable;
use crate::effects::Access;
use crate::sys;
use anyhow::{Context, Result};
use landlock::{ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr};
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use std::fmt;
use std::os::fd::OwnedFd;

pub use plan::{Opening, Plan};
pub use watch::{Entries, watch_list};

/// Caps the ABI, to try how older kernels behave. Zero means no Landlock.
pub const ABI_VARIABLE: &str = "GUARDED_BASH_LANDLOCK_ABI";

/// The Landlock ABI that will be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Strength(pub i32);

impl Strength {
    pub const NONE: Self = Self(0);

    pub fn of_kernel() -> Self {
        let cap = text_variable(ABI_VARIABLE).and_then(|cap| cap.parse::<u8>().ok());
        Self(sys::landlock_abi().min(cap.map_or(i32::MAX, i32::from)))
    }
}

impl fmt::Display for Strength {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            0 => formatter.write_str("none: only the hook guards programs, and static ones escape it"),
            1..=2 => {
                write!(formatter, "partial (Landlock ABI {}): truncating and Unix sockets rest on the hook", self.0)
            }
            3..=8 => write!(formatter, "partial (Landlock ABI {}): Unix sockets rest on the hook", self.0),
            abi => write!(formatter, "full (Landlock ABI {abi})"),
        }
    }
}

fn rights(access: Access) -> BitFlags<AccessFs> {
    use AccessFs::*;
    match access {
        Access::Read => ReadFile | ReadDir,
        Access::Write => WriteFile | Truncate | MakeDir | MakeReg | MakeSock | MakeFifo | MakeSym | Refer,
        Access::Delete => RemoveDir | RemoveFile | Refer,
        Access::Connect => ResolveUnix.into(),
    }
}

/// Opens a canonical path, and fails if a link has been put anywhere on it since.
pub fn open_without_links(path: &crate::path::Canonical, flags: OFlag, mode: u32) -> nix::Result<OwnedFd> {
    let how = OpenHow::new().flags(flags | OFlag::O_CLOEXEC).mode(nix::sys::stat::Mode::from_bits_truncate(mode));
    openat2(AT_FDCWD, path.as_path(), how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS))
}

impl Plan {
    /// The ruleset, or `None` where there is no fence. Paths that turn out to be missing leave the plan.
    pub fn build(&mut self, strength: Strength) -> Result<Option<OwnedFd>> {
        if strength == Strength::NONE {
            return Ok(None);
        }
        // A program can be run if it can be read, and a device's ioctls go with opening it.
        let abi = ABI::from(strength.0);
        let handled = AccessFs::from_all(abi) & !(AccessFs::Execute | AccessFs::IoctlDev);
        let mut ruleset = Ruleset::default().handle_access(handled)?.create().context("cannot create the fence")?;
        for (path, wanted) in std::mem::take(&mut self.rules) {
            let Ok(opened) = open_without_links(&path, OFlag::O_PATH, 0) else { continue };
            // A file cannot carry a folder's rights, and a rule that is left with none is an error.
            let is_usable = (wanted & handled).intersects(AccessFs::from_file(abi))
                || path.is_folder() && wanted.intersects(handled);
            if is_usable {
                (&mut ruleset)
                    .add_rule(PathBeneath::new(opened, wanted & handled))
                    .context("cannot build the fence")?;
            }
            self.rules.push((path, wanted));
        }
        Option::<OwnedFd>::from(ruleset).context("the kernel gave no fence").map(Some)
    }
}
