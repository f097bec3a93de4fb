//! Works out which folders a fence opens. Landlock cannot deny below a folder that it allows, so a folder with
//! something guarded in it is opened child by child.

use super::rights;
use crate::effects::Access;
use crate::path::Canonical;
use crate::policy::grants::Scope;
use crate::policy::{Actor, Condition, Layer, Pattern, Policy, Query, Verdict};
use landlock::{AccessFs, BitFlags};
use nix::unistd::{AccessFlags, access};
use std::fs;
use std::os::unix::fs::FileTypeExt;

type Rights = BitFlags<AccessFs>;

/// A path that one fence opens beyond what the rules allow.
#[derive(Clone, Debug)]
pub struct Opening {
    pub path: Canonical,
    pub access: Access,
}

#[derive(Default)]
pub struct Plan {
    pub(super) rules: Vec<(Canonical, Rights)>,
}

/// Something guarded, and the rights that must not reach it.
struct Hole {
    path: Canonical,
    rights: Rights,
}

fn all_rights(accesses: &[Access]) -> Rights {
    accesses.iter().map(|&access| rights(access)).fold(Rights::empty(), |all, own| all | own)
}

/// The fixed prefix of a rule that asks or denies.
struct Guarded<'a> {
    path: &'a Canonical,
    layer: Layer,
    is_glob: bool,
    /// The rule's place in the policy.
    position: usize,
}

struct Planner<'a> {
    policy: &'a Policy,
    actor: &'a Actor,
    guarded: Vec<Guarded<'a>>,
    sockets: Vec<Canonical>,
    plan: Plan,
}

impl Plan {
    /// The fence of a shell, or with an actor, that of one program that cannot be lent anything.
    pub fn new(policy: &Policy, actor: Option<&Actor>, openings: &[Opening]) -> Self {
        let anyone = Actor::default();
        let is_wanted = |condition: &Condition| {
            condition.holds_throughout(actor.unwrap_or(&anyone))
                && (actor.is_some() || *condition != Condition::OnDemand)
        };
        let patterns = |are_allowed: bool| {
            let rules = policy.path_rules().iter().enumerate();
            let rules = rules.filter(move |(_, rule)| {
                is_wanted(&rule.condition) && (rule.ruling.verdict == Verdict::Allow) == are_allowed
            });
            rules
                .flat_map(|(position, rule)| policy.patterns(rule).iter().map(move |pattern| (position, rule, pattern)))
        };
        let guarded = patterns(false)
            // A glob that could match anywhere would close the whole fence, so it rests on the hook.
            .filter(|(.., pattern)| pattern.glob.is_none() || !policy.places().holds_home(&pattern.root))
            .filter(|(_, rule, pattern)| pattern.may_exist || actor.is_some() || rule.ruling.layer != Layer::BuiltIn)
            .map(|(position, rule, pattern)| Guarded {
                path: &pattern.root,
                layer: rule.ruling.layer,
                is_glob: pattern.glob.is_some(),
                position,
            })
            .collect();
        let mut planner = Planner {
            policy,
            actor: actor.unwrap_or(&anyone),
            guarded,
            sockets: live_terminal_servers(),
            plan: Self::default(),
        };

        // A program's own fence is built later, when a folder that was missing at the start may have been made.
        let may_exist = |pattern: &Pattern| pattern.may_exist || actor.is_some() && pattern.root.exists();
        for (position, rule, pattern) in
            patterns(true).filter(|(.., pattern)| may_exist(pattern) && pattern.glob.is_none())
        {
            planner.open(&pattern.root, &rule.accesses, Some(position));
        }
        for scope in policy.granted() {
            if let Scope::Path { access, path, below } = scope
                && (below || !path.to_canonical().is_folder())
            {
                planner.open(&path.to_canonical(), &[access.0], Some(0));
            }
        }
        openings.iter().for_each(|opening| planner.open(&opening.path, &[opening.access], None));
        planner.plan
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = (&Canonical, Rights)> {
        self.rules.iter().map(|(path, rights)| (path, *rights))
    }

    pub fn read_only(mut self) -> Self {
        let is_null = |path: &Canonical| path.as_bytes() == b"/dev/null";
        self.rules.iter_mut().filter(|(path, _)| !is_null(path)).for_each(|(_, own)| *own &= rights(Access::Read));
        self
    }

    /// The folder or file whose rule lets this access through.
    pub fn opening_for(&self, access: Access, path: &Canonical) -> Option<&Canonical> {
        let wanted = rights(access) & !(AccessFs::Refer | AccessFs::ReadDir);
        let reaches = |root: &Canonical| path.is_within(root) && (access != Access::Delete || path != root);
        self.rules.iter().find(|(root, own)| own.contains(wanted) && reaches(root)).map(|(root, _)| root)
    }

    /// Whether anything below this folder is opened.
    pub(super) fn opens_below(&self, folder: &Canonical) -> bool {
        self.rules.iter().any(|(root, _)| root.is_within(folder))
    }

    /// The paths that this plan opens and the other does not.
    pub fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Canonical> {
        let is_new = |(path, own): &&(Canonical, Rights)| !other.rights_at(path).contains(*own) && path.exists();
        self.rules.iter().filter(is_new).map(|(path, _)| path)
    }

    fn rights_at(&self, path: &Canonical) -> Rights {
        self.rules.iter().filter(|(root, _)| path.is_within(root)).fold(Rights::empty(), |all, (_, own)| all | *own)
    }
}

/// tmux keeps its sockets in a temp folder, and its server starts commands for whoever connects.
fn live_terminal_servers() -> Vec<Canonical> {
    let temp = crate::context::path_variable("TMUX_TMPDIR").unwrap_or_else(|| "/tmp".into());
    let folder = temp.join(format!("tmux-{}", nix::unistd::getuid()));
    let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
    let is_live = entries.take(64).any(|entry| {
        std::os::unix::net::UnixDatagram::unbound()
            .and_then(|probe| probe.connect(entry.path()))
            .is_err_and(|error| error.raw_os_error() == Some(libc::EPROTOTYPE))
    });
    is_live.then(|| Canonical::new(folder)).into_iter().collect()
}

impl Planner<'_> {
    fn is_allowed(&self, access: Access, path: &Canonical) -> bool {
        self.policy.rule_on_path(&Query::new(access, &path.clone().into(), self.actor)).verdict == Verdict::Allow
    }

    /// `position` is that of the rule that allows it. It is `None` for what has just been approved.
    fn open(&mut self, root: &Canonical, accesses: &[Access], position: Option<usize>) {
        let outranks =
            |guarded: &&Guarded| position.is_some_and(|own| guarded.position > own || guarded.layer == Layer::System);
        let above = || self.guarded.iter().filter(outranks).filter(|guarded| root.is_within(guarded.path));
        let is_overruled = above().next().is_some();
        let is_under_glob = above().any(|guarded| guarded.is_glob) && !self.policy.workspace().contains(root);
        let accesses: Vec<_> = accesses
            .iter()
            .copied()
            .filter(|&access| !is_under_glob && (!is_overruled || self.is_allowed(access, root)))
            .collect();
        let wanted = all_rights(&accesses);
        if wanted.is_empty() || self.plan.rights_at(root).contains(wanted) {
            return;
        }
        // Inside the workspace new files must be free, so rules there rest on the hook.
        let inside = self.guarded.iter().filter(|&&Guarded { path, .. }| {
            path != root && path.is_within(root) && !self.policy.workspace().contains(path)
        });
        let hole = |&Guarded { path, layer, is_glob, .. }: &Guarded| {
            let is_closed = |&wanted: &Access| match wanted {
                Access::Read => access(path.as_path(), AccessFlags::R_OK).is_ok(),
                _ => layer != Layer::BuiltIn || path.exists(),
            } && (is_glob || layer == Layer::Fallback || !self.is_allowed(wanted, path));
            Hole {
                path: path.clone(),
                rights: all_rights(&accesses.iter().copied().filter(is_closed).collect::<Vec<_>>()),
            }
        };
        let sockets = self.sockets.iter().filter(|path| path.is_within(root) && position.is_some());
        let sockets = sockets.map(|path| Hole { path: path.clone(), rights: rights(Access::Connect) });
        let holes: Vec<_> = inside.map(hole).chain(sockets).filter(|hole| hole.rights.intersects(wanted)).collect();
        self.open_around(root, wanted, &holes.iter().collect::<Vec<_>>());
    }

    fn open_around(&mut self, path: &Canonical, wanted: Rights, holes: &[&Hole]) {
        let holes: Vec<_> = holes.iter().copied().filter(|hole| hole.path.is_within(path)).collect();
        let closed = |is_counted: &dyn Fn(&Hole) -> bool| {
            holes.iter().filter(|hole| is_counted(hole)).fold(Rights::empty(), |all, hole| all | hole.rights)
        };
        let wanted = wanted & !closed(&|hole| hole.path == *path);
        // A listing shows only the names of guarded files, and those in /etc are no secret.
        let hides_names = holes.iter().any(|hole| {
            hole.rights.contains(AccessFs::ReadDir) && !hole.path.as_path().starts_with("/etc") && hole.path.is_folder()
        });
        let left = wanted & closed(&|_| true) & if hides_names { Rights::all() } else { !AccessFs::ReadDir };
        if wanted != left {
            self.plan.rules.push((path.clone(), wanted & !left));
        }
        if left.is_empty() {
            return;
        }
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            let is_of_use = |kind: fs::FileType| {
                !kind.is_symlink() && (left != rights(Access::Connect) || kind.is_dir() || kind.is_socket())
            };
            if entry.file_type().is_ok_and(is_of_use) {
                self.open_around(&path.entry(entry.file_name()), left, &holes);
            }
        }
    }
}
