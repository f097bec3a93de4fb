//! Works out which folders a fence opens. Landlock cannot deny below a folder that it allows, so a folder with
//! something guarded in it is opened child by child.

use super::{Opening, Plan};
use super::{Rights, rights};
use crate::effects::Access;
use crate::path::{Canonical, Index};
use crate::policy::grants::Scope;
use crate::policy::{Actor, Condition, Layer, Pattern, Policy, Query, Verdict};
use landlock::AccessFs;
use nix::unistd::{AccessFlags, access};
use std::fs;
use std::os::unix::fs::FileTypeExt;

/// Something guarded, and the rights that must not reach it.
struct Hole {
    path: Canonical,
    rights: Rights,
}

fn all_rights(accesses: impl Iterator<Item = Access>) -> Rights {
    accesses.map(rights).fold(Rights::empty(), |all, own| all | own)
}

/// The fixed prefix of a rule that asks or denies.
struct Guarded<'a> {
    path: &'a Canonical,
    accesses: &'a [Access],
    layer: Layer,
    is_glob: bool,
    /// The rule's place in the policy.
    position: usize,
}

/// Why a path is opened.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Leave {
    /// With the rule's place in the policy.
    Rule(usize),
    Grant,
    /// It has just been approved.
    Approval,
}

impl Guarded<'_> {
    /// Which files a glob means only the guard can tell, so it has to see each move too.
    fn concerns(&self, access: Access) -> bool {
        self.is_glob || self.accesses.contains(&access)
    }

    fn outranks(&self, leave: Leave) -> bool {
        !matches!(leave, Leave::Rule(position) if position > self.position && self.layer != Layer::System)
    }
}

struct Planner<'a> {
    policy: &'a Policy,
    actor: &'a Actor,
    guarded: Index<&'a [u8], Vec<Guarded<'a>>>,
    grants: Vec<Scope>,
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
                is_wanted(&rule.condition)
                    && if are_allowed { rule.ruling.opens() } else { rule.ruling.verdict != Verdict::Allow }
            });
            rules
                .flat_map(|(position, rule)| policy.patterns(rule).iter().map(move |pattern| (position, rule, pattern)))
        };
        let mut guarded = Index::<_, Vec<_>>::default();
        patterns(false)
            // A glob that could match anywhere would close the whole fence, so it rests on the hook.
            .filter(|(.., pattern)| pattern.glob.is_none() || !policy.places().holds_home(&pattern.root))
            .filter(|(_, rule, pattern)| pattern.may_exist || actor.is_some() || rule.ruling.layer != Layer::BuiltIn)
            .map(|(position, rule, pattern)| Guarded {
                path: &pattern.root,
                accesses: &rule.accesses,
                layer: rule.ruling.layer,
                is_glob: pattern.glob.is_some(),
                position,
            })
            .for_each(|own| guarded.entry(own.path.as_bytes()).push(own));
        let grants = if actor.is_some() { policy.granted() } else { policy.newest_grants.clone() };
        let mut planner = Planner {
            policy,
            actor: actor.unwrap_or(&anyone),
            guarded,
            grants: grants.clone(),
            sockets: live_terminal_servers(),
            plan: Self::default(),
        };

        // A program's own fence is built later, when a folder that was missing at the start may have been made.
        let may_exist = |pattern: &Pattern| pattern.may_exist || actor.is_some() && pattern.root.exists();
        for (position, rule, pattern) in
            patterns(true).filter(|(.., pattern)| may_exist(pattern) && pattern.glob.is_none())
        {
            planner.open(&pattern.root, &rule.accesses, Leave::Rule(position));
        }
        for scope in grants {
            if let Scope::Path { access, path, below } = scope
                && (below || !path.to_canonical().is_folder())
            {
                planner.open(&path.to_canonical(), &[access.0], Leave::Grant);
            }
        }
        openings.iter().for_each(|opening| planner.open(&opening.path, &[opening.access], Leave::Approval));
        planner.plan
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
        let path = path.clone().into();
        let query = Query::new(access, &path, self.actor);
        let ruling = self.policy.ruling_without_grants(&query);
        let is_granted = || self.grants.iter().any(|scope| self.policy.scope_covers(scope, &query, &ruling));
        ruling.verdict == Verdict::Allow || ruling.can_be_granted() && is_granted()
    }

    fn open(&mut self, root: &Canonical, accesses: &[Access], leave: Leave) {
        let is_lifted =
            |guarded: &Guarded| leave == Leave::Approval || leave == Leave::Grant && guarded.layer == Layer::Fallback;
        let above = self.guarded.at_or_above(root).flat_map(|(_, own)| own);
        let above: Vec<_> = above.filter(|guarded| guarded.outranks(leave) && !is_lifted(guarded)).collect();
        let is_under_glob = above.iter().any(|guarded| guarded.is_glob) && !self.policy.workspace().contains(root);
        let is_open = |&access: &Access| {
            !is_under_glob && (!above.iter().any(|guarded| guarded.concerns(access)) || self.is_allowed(access, root))
        };
        let wanted = all_rights(accesses.iter().copied().filter(is_open));
        if wanted.is_empty() || self.plan.rights_at(root).contains(wanted) {
            return;
        }
        // Inside the workspace new files must be free, so rules there rest on the hook.
        let inside = self.guarded.below(root).flat_map(|(_, own)| own).filter(|guarded| guarded.outranks(leave));
        let mut inside: Vec<_> = inside.filter(|guarded| !self.policy.workspace().contains(guarded.path)).collect();
        inside.sort_by_key(|guarded| guarded.path.as_bytes().len());
        // A later rule that allows it again opens it in its own turn.
        let hole = |guarded @ &Guarded { path, layer, .. }: &Guarded| {
            let is_there = |own: &Access| match own {
                Access::Read => access(path.as_path(), AccessFlags::R_OK).is_ok(),
                _ => layer != Layer::BuiltIn || path.exists(),
            };
            let closed = accesses.iter().copied().filter(|&own| guarded.concerns(own)).filter(is_there);
            Hole { path: path.clone(), rights: all_rights(closed) }
        };
        let sockets = self.sockets.iter().filter(|path| path.is_within(root) && leave != Leave::Approval);
        let sockets = sockets.map(|path| Hole { path: path.clone(), rights: rights(Access::Connect) });
        let mut holes: Vec<_> = sockets.collect();
        for guarded in inside {
            if !holes.iter().any(|outer| outer.rights.contains(wanted) && guarded.path.is_within(&outer.path)) {
                holes.push(hole(guarded));
            }
        }
        holes.retain(|hole| hole.rights.intersects(wanted));
        self.open_around(root.clone(), wanted, &holes.iter().collect::<Vec<_>>());
    }

    fn open_around(&mut self, path: Canonical, wanted: Rights, holes: &[&Hole]) {
        let holes: Vec<_> = holes.iter().copied().filter(|hole| hole.path.is_within(&path)).collect();
        if holes.is_empty() {
            return *self.plan.rules.entry(path) |= wanted;
        }
        let path = &path;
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
            *self.plan.rules.entry(path.clone()) |= wanted & !left;
        }
        if left.is_empty() {
            return;
        }
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            let is_of_use = |kind: fs::FileType| {
                !kind.is_symlink() && (left != rights(Access::Connect) || kind.is_dir() || kind.is_socket())
            };
            if entry.file_type().is_ok_and(is_of_use) {
                self.open_around(path.entry(entry.file_name()), left, &holes);
            }
        }
    }
}
