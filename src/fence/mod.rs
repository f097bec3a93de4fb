//! The Landlock fence, and the hook's list of what to report. Both are derived from the policy's rules.

mod entries;
mod plan;
mod planner;
mod watch;

use crate::context::text_variable;
use crate::effects::Access;
use crate::path::Canonical;
use crate::sys;
use anyhow::{Context, Result};
use landlock::{ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr};
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use nix::sys::resource::{Resource, getrlimit};
use std::fmt;
use std::os::fd::{AsRawFd, OwnedFd};

pub use entries::Entries;
pub use plan::{Opening, Plan};
pub use watch::watch_list;

/// Caps the ABI, to try how older kernels behave. Zero means no Landlock.
pub const ABI_VARIABLE: &str = "GUARDED_BASH_LANDLOCK_ABI";

type Rights = BitFlags<AccessFs>;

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

fn rights(access: Access) -> Rights {
    use AccessFs::*;
    match access {
        Access::Read => ReadFile | ReadDir,
        Access::Write => WriteFile | Truncate | MakeDir | MakeReg | MakeSock | MakeFifo | MakeSym | Refer,
        Access::Delete => RemoveDir | RemoveFile | Refer,
        Access::Connect => ResolveUnix.into(),
    }
}

/// Opens a canonical path, and fails if a link has been put anywhere on it since.
pub fn open_without_links(path: &Canonical, flags: OFlag, mode: u32) -> nix::Result<OwnedFd> {
    let how = OpenHow::new().flags(flags | OFlag::O_CLOEXEC).mode(nix::sys::stat::Mode::from_bits_truncate(mode));
    openat2(AT_FDCWD, path.as_path(), how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS))
}

/// `bind` takes only a path, and follows links. This runs it in a thread that no link can lead out of the folder.
pub fn making_sockets_only_in(folder: &OwnedFd, bind: impl FnOnce() -> nix::Result<()> + Send) -> nix::Result<()> {
    let enter_fence = || {
        let ruleset = Ruleset::default().handle_access(AccessFs::MakeSock)?.create()?;
        ruleset.add_rule(PathBeneath::new(folder, AccessFs::MakeSock))?.restrict_self()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || enter_fence().ok().map(|_| bind()));
        thread.ok().and_then(|thread| thread.join().ok()?).unwrap_or(Err(nix::Error::EACCES))
    })
}

impl Plan {
    /// The ruleset, or `None` where there is no fence. Paths that turn out to be missing leave the plan.
    pub fn build(&mut self, strength: Strength) -> Result<Option<OwnedFd>> {
        self.build_with(strength, drop)
    }

    /// The same for a guard that is starting. It closes all at once later, when bash no longer waits for it.
    pub fn build_leaving_open(&mut self, strength: Strength) -> Result<Option<OwnedFd>> {
        const SPARE: u64 = 64;
        let (limit, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
        self.build_with(strength, |opened| {
            if opened.as_raw_fd() as u64 + SPARE < limit {
                std::mem::forget(opened);
            }
        })
    }

    fn build_with(&mut self, strength: Strength, dispose: impl Fn(OwnedFd)) -> Result<Option<OwnedFd>> {
        if strength == Strength::NONE {
            return Ok(None);
        }
        // A program can be run if it can be read, and a device's ioctls go with opening it.
        let abi = ABI::from(strength.0);
        let handled = AccessFs::from_all(abi) & !(AccessFs::Execute | AccessFs::IoctlDev);
        let created = Ruleset::default().handle_access(handled)?.create().context("cannot create the fence")?;
        let ruleset = Option::<OwnedFd>::from(created).context("the kernel gave no fence")?;
        let mut missing = Vec::new();
        for (path, wanted) in self.rules() {
            let Ok(opened) = open_without_links(path, OFlag::O_PATH, 0) else {
                missing.push(path.clone());
                continue;
            };
            let add = |rights: Rights| {
                if rights.is_empty() { Ok(()) } else { sys::add_fence_rule(&ruleset, &opened, rights.bits()) }
            };
            // A file cannot carry a folder's rights.
            add(wanted & handled)
                .or_else(|_| add(wanted & handled & AccessFs::from_file(abi)))
                .context("cannot build the fence")?;
            dispose(opened);
        }
        missing.iter().for_each(|path| _ = self.rules.values.remove(path));
        Ok(Some(ruleset))
    }
}
