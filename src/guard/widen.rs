//! Works out the wider fence of one command that cannot borrow call by call.

use super::Guard;
use super::exec::Exec;
use super::gate::Request;
use super::program::Linkage;
use crate::context::value_in;
use crate::effects::{Access, Manner};
use crate::fence::{Opening, Plan, Strength};
use crate::judge::Subject;
use crate::path::{Canonical, Last};
use crate::policy::FOLDERS_MADE_FOR;
use nix::unistd::{AccessFlags, access};
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

/// They hide from `/proc` and bind sockets among their keys, so nothing can be lent to them call by call.
pub(super) const KEY_DAEMONS: [&str; 3] = ["gpg-agent", "keyboxd", "dirmngr"];

/// Made for a fence's sake, and removed again if they stay empty.
#[derive(Default)]
pub struct MadeFolders(Vec<Canonical>);

impl Drop for MadeFolders {
    fn drop(&mut self) {
        self.0.iter().rev().for_each(|folder| _ = std::fs::remove_dir(folder));
    }
}

fn make_folders(folder: &Canonical, made: &mut MadeFolders) {
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    let make = |folder: &Canonical| {
        nix::unistd::mkdir(folder.as_path(), nix::sys::stat::Mode::from_bits_truncate(0o755)).is_ok()
    };
    made.0.extend(missing.into_iter().rev().filter(make));
}

pub struct Widening {
    pub plan: Plan,
    /// To be the command's `TMPDIR`.
    pub temp_folder: Option<Canonical>,
    pub made: MadeFolders,
}

impl Guard {
    /// `None` if the caller's fence, with what the hook can borrow, is enough.
    pub(super) fn widening(&self, request: &Request, exec: &Exec) -> Option<Widening> {
        let executable = exec.executable;
        let name = executable.name.as_deref();
        let programs = [executable.path.canonical()].into_iter().chain(&executable.program.interpreter);
        let is_out_of_reach =
            programs.clone().any(|path| self.plan.opening_for(Access::Read, path).is_none() && path.exists());
        let made_for = FOLDERS_MADE_FOR
            .iter()
            .find(|(tools, _)| tools.split(' ').any(|tool| executable.path.canonical().name() == tool));
        let cannot_borrow = executable.program.linkage != Linkage::Hooked
            || made_for.is_some()
            || name.is_some_and(|name| KEY_DAEMONS.contains(&name));
        if self.strength == Strength::NONE
            || !is_out_of_reach && !cannot_borrow
            || *executable.path.canonical() == self.own_program
            || access(executable.path.canonical().as_path(), AccessFlags::X_OK).is_err()
            || !request.may_borrow()
        {
            return None;
        }

        let read = |path: &Canonical| Opening { path: path.clone(), access: Access::Read };
        let mut openings: Vec<_> = programs.chain([&self.hook.path, &self.own_program]).map(read).collect();
        let (mut actor, mut made) = (crate::policy::Actor::default(), MadeFolders::default());
        if cannot_borrow {
            actor = self.identity(name, exec.arguments.to_vec(), exec.environment, || Some(exec.folder.clone())).actor;
            actor.under = self.tools_above(request.process);
            made_for
                .iter()
                .flat_map(|(_, folders)| self.policy.expand(folders))
                .for_each(|folder| make_folders(&folder, &mut made));
            openings.extend(self.named_openings(exec));
            let sockets = self.held_below(request.process, Access::Connect, &Canonical::root(), |_| true);
            openings.extend(sockets.into_iter().map(|path| Opening { path, access: Access::Connect }));
        }
        let make_plan = || Plan::new(&self.policy, Some(&actor), &openings);
        let mut plan = make_plan();
        let temp_folder = cannot_borrow.then(|| self.make_own_temp_folder(exec, &plan)).flatten();
        if let Some(folder) = &temp_folder {
            made.0.push(folder.clone());
            plan = make_plan();
        }
        (is_out_of_reach
            || temp_folder.is_some()
            || plan
                .beyond(&self.plan)
                .any(|path| !path.as_path().starts_with("/proc") && !path.as_path().starts_with("/dev")))
        .then_some(Widening { plan, temp_folder, made })
    }

    /// No fence lets anything be made directly in a temp folder that also holds something guarded, such as the home.
    fn make_own_temp_folder(&self, exec: &Exec, plan: &Plan) -> Option<Canonical> {
        let named = value_in(exec.environment, "TMPDIR").filter(|folder| !folder.is_empty());
        let shared = exec.folder.resolve(named.unwrap_or("/tmp".as_ref()), Last::Follow);
        if plan.opening_for(Access::Write, &shared).is_some() || !self.policy.is_scratch(&shared) {
            return None;
        }
        let private = Permissions::from_mode(0o700);
        let own = tempfile::Builder::new().prefix("guarded-bash-").permissions(private).tempdir_in(shared).ok()?;
        Some(Canonical::from_kernel(own.keep()))
    }

    /// The paths in the arguments, all of which have been allowed by now.
    fn named_openings(&self, exec: &Exec) -> Vec<Opening> {
        let mut openings = Vec::new();
        for finding in &exec.report.findings {
            let &Subject::Path { access, ref path, manner, .. } = &finding.subject else { continue };
            let path = path.canonical();
            if self.plan.opening_for(access, path).is_some() || path.as_path().starts_with("/proc") {
                continue;
            }
            // Landlock ties making and removing a name to its folder. Only a program from the table gets this far,
            // and all of its arguments have been judged.
            let needs_folder = access == Access::Delete
                || access == Access::Write && (manner == Manner::Plant || finding.actor.replaces || !path.exists());
            let folder = path.ancestors().skip(1).find(Canonical::exists).filter(|_| needs_folder);
            if access == Access::Write
                && manner == Manner::Plain
                && !finding.actor.replaces
                && !path.exists()
                && std::fs::File::create_new(path).is_ok()
            {
                _ = std::fs::set_permissions(path, Permissions::from_mode(0o644));
            } else if let Some(folder) = folder {
                let accesses = if access == Access::Write && path.exists() {
                    &[Access::Write, Access::Delete][..]
                } else {
                    &[access]
                };
                openings.extend(accesses.iter().map(|&access| Opening { path: folder.clone(), access }));
            }
            openings.push(Opening { path: path.clone(), access });
            openings.extend(
                (access == Access::Delete && path.is_folder())
                    .then(|| Opening { path: path.clone(), access: Access::Read }),
            );
        }
        openings
    }
}
