//! Puts a guard together, and ends it.

use super::nesting::Gate;
use super::preview::Preview;
use super::supervise::Link;
use super::{Guard, HookFile, lock};
use crate::approval::Approver;
use crate::context;
use crate::effects::Access;
use crate::fence::{Opening, Plan, Strength, watch_list};
use crate::path::Canonical;
use crate::policy::Policy;
use crate::sys;
use crate::wire::entry;
use crate::work::{REVISION_PRINTERS, RunStart};
use anyhow::{Context, Result, ensure};
use std::os::fd::OwnedFd;

/// What a guard is put together from, besides its policy.
pub(super) struct Parts {
    pub hook: HookFile,
    pub socket: Vec<u8>,
    pub bash: Canonical,
    pub enclosing: Option<Gate>,
    pub is_interactive: bool,
}

impl Guard {
    pub(super) fn new(policy: Policy, parts: Parts, preview: Preview) -> Result<(Self, Option<OwnedFd>)> {
        let Parts { hook, socket, bash, enclosing, is_interactive } = parts;
        let Preview { command, script, is_one_command, new_files, pass, .. } = preview;
        let strength = if policy.settings.wants_fence() { Strength::of_kernel() } else { Strength::NONE };
        let lacks_fence = policy.settings.require_fence && strength == Strength::NONE;
        ensure!(
            !lacks_fence,
            "require_fence is set, and there is no fence: the kernel has no Landlock, or the profile or mode uses none"
        );

        let [own_program, _] =
            context::own_programs().context("cannot tell where guarded-bash is: /proc is not mounted")?.clone();

        let own_files =
            [&hook.path, &own_program, &bash].into_iter().cloned().chain(script.filter(|script| !script.is_folder()));
        let openings: Vec<_> = own_files.map(|path| Opening { path, access: Access::Read }).collect();
        let mut plan = if strength == Strength::NONE { Plan::default() } else { Plan::new(&policy, None, &openings) };
        let ruleset = plan.build_leaving_open(strength)?;
        let mut watched = watch_list(&policy, &plan, strength);
        super::advance::list(&mut watched, &policy, &plan);
        REVISION_PRINTERS
            .iter()
            .for_each(|name| watched.push(entry::TRUNCATING_COMMAND, format!(" {name} ").as_bytes()));
        if hook.is_temporary {
            watched.push(entry::WRITE_PATH, hook.path.as_bytes());
        }
        let gate = Gate::new(socket, &hook.path, &mut watched, enclosing.as_ref());
        let mut approvals = super::approvals::Approvals::default();
        openings.iter().for_each(|opening| {
            approvals.hold(crate::policy::grants::Scope::path(Access::Read, &opening.path, false), None)
        });
        let guard = Self {
            approver: Approver::new(strength.0, pass),
            is_nested: enclosing.is_some(),
            is_one_command,
            started: RunStart { time: std::time::SystemTime::now(), new_files },
            approvals: approvals.into(),
            stand_in: context::Process(nix::unistd::Pid::parent()),
            shell: Default::default(),
            programs: Default::default(),
            idle_commands: Default::default(),
            launches: Default::default(),
            kept: Default::default(),
            run: Default::default(),
            start_up: Default::default(),
            policy,
            strength,
            plan,
            hook,
            gate,
            watched,
            own_program,
            bash,
            is_interactive,
            command,
        };
        Ok((guard, ruleset))
    }

    /// Gives the caller its status and its end of output, then stays for as long as any job does.
    pub(super) fn finish(&self, link: &Link, status: i32) -> ! {
        let status = {
            let mut run = lock(&self.run);
            run.is_detached = true;
            if run.was_refused { link.refused_status() } else { status }
        };
        if super::supervise::has_children() {
            if self.is_interactive && status != libc::SIGHUP {
                hang_up_if_terminal_is_gone();
            }
            sys::release(&[2]);
            _ = nix::unistd::setsid();
            link.report_end(status, false);
            super::supervise::outlast_children();
            self.tidy_up();
        } else {
            self.tidy_up();
            link.report_end(status, true);
        }
        sys::exit_now(0)
    }

    fn tidy_up(&self) {
        // A question may still be open for a process that has been killed.
        self.approver.interrupt();
        self.hook.discard();
    }
}

/// bash may meet the end of its input before the hang-up has been passed on, and then does not pass it to its jobs.
fn hang_up_if_terminal_is_gone() {
    if nix::sys::termios::tcgetattr(std::io::stderr()) == Err(nix::Error::EIO) {
        let session = nix::unistd::getsid(None).ok();
        let jobs = context::Process::current().descendants().into_iter();
        for job in jobs.filter(|job| job.status().map(|status| status.session) == session) {
            [libc::SIGHUP, libc::SIGCONT].iter().for_each(|&signal| _ = sys::send_signal(job.0, signal));
        }
    }
}
