//! The gate: judges each program as it is exec'd, with its real arguments.

use super::approvals::holder;
use super::executable::Executable;
use super::gate::{Reply, Request};
use super::identity::table_name;
use super::program::Linkage;
use super::{Guard, lock};
use crate::effects::{Access, Manner, Trait};
use crate::judge::{Finding, Judge, Report, Subject};
use crate::path::{Canonical, Last, PathValue};
use crate::policy::grants::Scope;
use crate::policy::{Actor, DOTENV, Query, Reach, Verdict};
use crate::text::shell_line;
use crate::wire::{mode, state};
use std::ffi::OsString;

/// git's own steps, which it has made safe itself: `git stash` ends with a `git reset --hard`.
const CAREFUL_PARENTS: [&str; 9] = [
    "git stash",
    "git rebase",
    "git merge",
    "git pull",
    "git worktree",
    "git am",
    "git cherry-pick",
    "git revert",
    "git clone",
];

/// A program that is about to start.
pub struct Exec<'a> {
    pub executable: &'a Executable,
    pub arguments: &'a [OsString],
    pub environment: &'a [OsString],
    pub folder: &'a Canonical,
    pub report: Report,
}

impl Exec<'_> {
    pub fn reach(&self) -> Option<Reach> {
        let is_own = |finding: &&Finding| matches!(&finding.subject, Subject::Command { words, .. } if words.len() == self.arguments.len().max(1));
        self.report
            .findings
            .iter()
            .filter(is_own)
            .find_map(|finding| if let Subject::Command { reach, .. } = finding.subject { reach } else { None })
    }
}

impl Guard {
    pub(super) fn on_exec(&self, request: &Request) -> Option<Reply> {
        let ([typed, folder], rest) = request.strings.split_first_chunk()?;
        let (arguments, environment) = rest.split_at_checked(request.header.count as usize)?;
        if folder.is_empty() {
            request.is_from_inside().then(|| {
                self.say(request.process, "guarded-bash: denied: the working folder's path is over 4,095 bytes long.\n")
            });
            return None;
        }
        let folder = Canonical::from_kernel(folder);
        let Some(executable) = self.executable(typed, &folder, request.process) else {
            return Some(Reply::Proceed(mode::PLAIN));
        };
        // A Go program may load the hook too, and has been judged as a rule.
        if request.has(state::STARTED_UNSEEN) && executable.program.linkage != Linkage::Hooked {
            return Some(Reply::Proceed(mode::PLAIN));
        }
        if !self.hook.is_intact() {
            return Some(self.end_run(
                request,
                "guarded-bash: refused: the hook's file was changed or removed, and nothing may run without it.\n",
            ));
        }
        lock(&self.programs).forget_ended_commands();
        self.start_up.note_exec(&executable, self.shell.get() == Some(&request.process));

        let exec = Exec {
            report: self.judge_exec(&executable, arguments, environment, &folder),
            executable: &executable,
            arguments,
            environment,
            folder: &folder,
        };
        self.start_up.note_reads(&exec.report.findings, &self.policy);
        let mut open = self.open_findings(request, &exec.report.findings);
        self.note_if_idle(request);
        if self.is_idle_look(request, &open) {
            return None;
        }
        // The hook will have the search skip it, as under `grep -r`.
        let is_skippable = |finding: &Finding| {
            finding.actor.is_searcher && finding.ruling.name == DOTENV && executable.program.linkage == Linkage::Hooked
        };
        if open.iter().any(is_skippable) && self.is_sweep(request) {
            open.retain(|finding| !is_skippable(finding));
        }
        let mut stake = self.stake_of(request, &exec);
        open.extend(stake.findings(&exec.report.steps.last()?.effects.entry, || self.room_for(request.process)));
        let command = || shell_line(arguments);
        if !open.is_empty()
            && let Err(refusal) = self.approve(request, open, &command(), true)
        {
            return Some(self.refuse(request, &refusal));
        }
        if !stake.is_empty() {
            self.keep(request, &stake, &command());
        }
        self.hold_for_lending(request, &exec);

        let effects = &exec.report.steps.first()?.effects;
        if effects.has(Trait::Interpreter) && !request.has(state::SPAWNING) {
            self.note_arguments(request.process, executable.path.canonical(), arguments);
        }
        let mode = self.mode_for(&exec);
        Some(self.ticket_for(request, &exec, mode).map_or(Reply::Proceed(mode), Reply::StandIn))
    }

    fn judge_exec(
        &self,
        executable: &Executable,
        arguments: &[OsString],
        environment: &[OsString],
        folder: &Canonical,
    ) -> Report {
        let judge = Judge(&self.policy);
        let mut name = table_name(executable.name.as_deref(), arguments);
        // `argv[0]` is the caller's to choose, so rules see the program's own name.
        let own_name = name.map_or_else(|| executable.path.typed().as_os_str().to_owned(), OsString::from);
        let mut words: Vec<_> = [own_name].into_iter().chain(arguments.iter().skip(1).cloned()).collect();
        if let Some(subcommand) = name.and_then(|name| name.strip_prefix("git-")) {
            words.splice(..1, ["git".into(), subcommand.into()]);
            name = Some("git");
        }
        if let Some(git_folder) = crate::context::value_in(environment, "GIT_DIR").filter(|_| name == Some("git")) {
            words.insert(1, ["--git-dir".as_ref(), git_folder].join(std::ffi::OsStr::new("=")));
        }
        let mut report = judge.command(name, &words, folder);
        for _ in 0..8 {
            let Some(expanded) = report.steps.first().and_then(|step| self.assessor().expand_alias(step, environment))
            else {
                break;
            };
            let under_alias =
                report.findings.into_iter().filter(|finding| matches!(finding.subject, Subject::Command { .. }));
            report = judge.command(name, &expanded, folder);
            report.findings.extend(under_alias);
        }
        let interpreter = executable.program.interpreter.clone().filter(Canonical::exists).map(PathValue::from);
        let program = Some(&executable.path).filter(|path| !executable.is_free && path.canonical().exists());
        let runs = program.into_iter().chain(&interpreter).map(|path| judge.access(&Query::run(path, &Actor::shell())));
        report.findings.extend(runs);
        report
    }

    /// Whether the arguments are what a walk over a tree turned up.
    fn is_sweep(&self, request: &Request) -> bool {
        ["find", "bfs", "xargs", "fd", "fdfind"].contains(&&*self.identify(request.process).effects.entry)
    }

    fn stake_of(&self, request: &Request, exec: &Exec) -> crate::work::Stake {
        let steps = &exec.report.steps;
        // A wrapper's command reaches the gate by itself, unless it runs where there is no hook.
        let is_unseen = exec.executable.program.linkage != Linkage::Hooked
            || exec.reach() == Some(Reach::Unfenced)
            || exec.executable.name.as_deref() == Some("busybox");
        let mut stake = crate::work::Stake::default();
        for step in steps.iter().take(if is_unseen { steps.len() } else { 1 }) {
            self.assessor().step(step, exec.environment, &|| self.is_sweep(request), &mut stake);
        }
        let is_careful_step =
            || CAREFUL_PARENTS.iter().any(|parent| self.identify(request.process).effects.entry.starts_with(parent));
        if !(stake.is_empty() && stake.losses.is_empty()) && is_careful_step() { Default::default() } else { stake }
    }

    /// Notes what the program may need lent beyond what its arguments name.
    fn hold_for_lending(&self, request: &Request, exec: &Exec) {
        let is_beyond_fence = |access, path: &PathValue| {
            access == Access::Write && self.plan.opening_for(Access::Delete, path.canonical()).is_none()
        };
        let saved_by_renaming = exec.report.findings.iter().filter(|finding| {
            matches!(&finding.subject, Subject::Path { access, path, .. } if finding.actor.replaces && finding.verdict() == Verdict::Allow && is_beyond_fence(*access, path))
        });
        let sockets = (exec.reach() == Some(Reach::Sockets))
            .then(|| self.policy.expand("/run $XDG_RUNTIME_DIR ~/.docker"))
            .into_iter()
            .flatten();
        for scope in saved_by_renaming
            .filter_map(Finding::own_scope)
            .chain(sockets.map(|folder| Scope::path(Access::Connect, &folder, true)))
        {
            lock(&self.approvals).hold(scope, holder(request.process));
        }
    }

    fn mode_for(&self, exec: &Exec) -> u8 {
        let effects = &exec.report.steps[0].effects;
        let has_users_guards = || {
            self.policy
                .path_rules()
                .iter()
                .any(|rule| !rule.ruling.is_built_in() && rule.ruling.verdict != Verdict::Allow)
        };
        let runs_installed_script = || {
            effects.uses.first().is_some_and(|script| {
                script.manner == Manner::Plain
                    && self.policy.is_installed(&exec.folder.resolve(&script.path, Last::Follow))
            })
        };
        // Under `ldd` the loader only lists libraries, and the hook is not one of the program's.
        let is_only_listed = crate::context::value_in(exec.environment, "LD_TRACE_LOADED_OBJECTS").is_some()
            && exec.executable.name.as_deref().is_some_and(|name| name.starts_with("ld-"));
        if is_only_listed
            || exec.executable.program.linkage == Linkage::Foreign
            || *exec.executable.path.canonical() == self.own_program
        {
            mode::FOREIGN
        } else if exec.executable.program.linkage == Linkage::Unhooked {
            mode::UNSEEN
        } else if exec.executable.name.as_deref() == Some("man") {
            mode::MAN
        } else if effects.entry == "rm" && !has_users_guards() {
            mode::JUDGED
        } else if exec.executable.name.is_none()
            || effects.has(Trait::Removes)
            || effects.has(Trait::Reverts)
            || effects.has(Trait::Interpreter) && !runs_installed_script()
        {
            mode::REMOVER
        } else {
            mode::PLAIN
        }
    }
}
