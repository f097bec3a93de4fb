//! Starts one command for its caller, outside the fence or inside a wider one.
//!
//! The caller execs a stand-in, which hands over all that the command would have inherited.

use super::exec::Exec;
use super::gate::{self, Request};
use super::nesting::split_variable;
use super::program::Linkage;
use super::supervise::{self, Link};
use super::{Guard, lock, stand_in};
use crate::context::Process;
use crate::effects::{Access, Manner};
use crate::fence::{Opening, Plan, Strength, open_without_links};
use crate::judge::Subject;
use crate::path::Canonical;
use crate::policy::grants::Scope;
use crate::policy::{FOLDERS_MADE_FOR, Reach, Verdict};
use crate::sys::{self, Grouping, Signals, Spawn};
use crate::wire::{GATE_VARIABLE, Header, REFUSED_STATUS, entry, op};
use anyhow::{Context, Result};
use nix::fcntl::OFlag;
use nix::unistd::getsid;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::Arc;

/// They hide from `/proc` and bind sockets among their keys, so nothing can be lent to them call by call.
const KEY_DAEMONS: [&str; 3] = ["gpg-agent", "keyboxd", "dirmngr"];

#[derive(Default)]
pub struct Launches {
    issued: u32,
    tickets: HashMap<u32, Ticket>,
    stand_ins: HashMap<Process, Process>,
}

struct Ticket {
    asker: Process,
    program: OsString,
    arguments: Vec<OsString>,
    environment: Vec<OsString>,
    folder: Canonical,
    ruleset: Option<OwnedFd>,
    /// Made for the fence's sake, and removed again if they stay empty.
    made: Vec<Canonical>,
}

#[derive(Deserialize, Serialize)]
struct Inheritance {
    descriptors: Vec<RawFd>,
    mask: Signals,
    ignored: Signals,
    limits: Vec<[u64; 2]>,
    niceness: i32,
}

impl Launches {
    pub fn stand_in_for(&self, command: Process) -> Option<Process> {
        self.stand_ins.get(&command).copied()
    }
}

/// The stand-in's side.
pub fn claim(ticket: &str, mask: Signals) -> Result<std::convert::Infallible> {
    let (number, socket) = ticket.split_once('@').context("the ticket is invalid")?;
    let link = UnixStream::connect_addr(&SocketAddr::from_abstract_name(socket)?).context("the guard is gone")?;
    let descriptors = sys::inherited_descriptors();
    let inheritance = Inheritance {
        descriptors,
        mask,
        ignored: Signals::ignored(),
        limits: sys::resource_limits(),
        niceness: sys::niceness(),
    };
    let text = serde_json::to_string(&inheritance)? + "\0";
    let header = Header { length: text.len() as u32, op: op::LAUNCH, count: number.parse()?, ..Header::default() };
    gate::send(&link, &[&header.to_bytes(), text.as_bytes()], &inheritance.descriptors)
        .context("cannot hand over the descriptors")?;
    stand_in::stand_in(link, None)
}

impl Guard {
    /// A ticket, if the command cannot do what it was allowed from where its caller is.
    pub(super) fn ticket_for(&self, request: &Request, exec: &Exec, mode: u8) -> Option<u32> {
        let (program, mut made) = (exec.executable.path.canonical(), Vec::new());
        let is_control = self.own_program.parent().is_some_and(|folder| folder.entry("guarded-bashctl") == *program);
        let is_unfenced = exec.reach() == Some(Reach::Unfenced)
            && (is_control || exec.executable.name.is_some() && self.strength > Strength::NONE);
        let given = exec.environment.iter().filter_map(split_variable);
        let (ruleset, environment) = if is_unfenced && !self.is_nested {
            // Nothing from the workspace may be loaded into it.
            let is_safe = |name: &OsString| {
                !name.as_bytes().starts_with(b"LD_")
                    && !["BASH_ENV", "ENV", "GCONV_PATH", GATE_VARIABLE].iter().any(|own| name == own)
            };
            (
                None,
                given.filter(|(name, _)| is_safe(name)).map(|(name, value)| [name, value].join("=".as_ref())).collect(),
            )
        } else {
            let mut plan = self.wider_plan(request, exec, &mut made)?;
            // What was opened for this program is not for the hooked programs that it starts.
            let mut watched = self.watched.clone();
            let is_key_daemon = exec.executable.name.as_deref().is_some_and(|name| KEY_DAEMONS.contains(&name));
            for path in plan.beyond(&self.plan).filter(|_| !is_key_daemon) {
                [(Access::Read, entry::READ_PATH), (Access::Write, entry::WRITE_PATH)]
                    .iter()
                    .filter(|(access, _)| self.policy.plain_ruling(*access, path).verdict != Verdict::Allow)
                    .for_each(|&(_, kind)| watched.push(kind, path.as_bytes()));
            }
            (Some(plan.build(self.strength).ok()??), self.gate.watching(&watched).environment(given, mode))
        };
        request.may_borrow().then_some(())?;
        // Outside the fence the judged file is run, whatever the typed path leads to by then.
        let program =
            if ruleset.is_none() { program.as_path().into() } else { exec.executable.path.typed().as_os_str().into() };
        let ticket = Ticket {
            asker: request.process,
            program,
            arguments: exec.arguments.to_vec(),
            environment,
            folder: exec.folder.clone(),
            ruleset,
            made,
        };
        let mut launches = lock(&self.launches);
        launches.issued += 1;
        let number = launches.issued;
        launches.tickets.insert(number, ticket);
        Some(number)
    }

    /// `None` if the caller's fence, with what the hook can borrow, is enough.
    fn wider_plan(&self, request: &Request, exec: &Exec, made: &mut Vec<Canonical>) -> Option<Plan> {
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
            || !request.may_borrow()
        {
            return None;
        }

        let read = |path: &Canonical| Opening { path: path.clone(), access: Access::Read };
        let mut openings: Vec<_> = programs.chain([&self.hook.path, &self.own_program]).map(read).collect();
        let mut actor = crate::policy::Actor::default();
        if cannot_borrow {
            actor = self.identity(name, exec.arguments.to_vec(), exec.environment, || Some(exec.folder.clone())).actor;
            actor.under = self.tools_above(request.process);
            made_for
                .iter()
                .flat_map(|(_, folders)| self.policy.expand(folders))
                .for_each(|folder| make_folders(&folder, made));
            openings.extend(self.named_openings(exec));
            let is_socket = |scope| {
                if let Scope::Path { access, path, .. } = scope {
                    (access.0 == Access::Connect).then(|| path.to_canonical())
                } else {
                    None
                }
            };
            openings.extend(
                self.held_by(request.process)
                    .into_iter()
                    .filter_map(is_socket)
                    .map(|path| Opening { path, access: Access::Connect }),
            );
        }
        let plan = Plan::new(&self.policy, Some(&actor), &openings);
        (is_out_of_reach
            || plan
                .beyond(&self.plan)
                .any(|path| !path.as_path().starts_with("/proc") && !path.as_path().starts_with("/dev")))
        .then_some(plan)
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
                _ = std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644));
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

    pub(super) fn launch(&'static self, request: Request) {
        let is_askers = |ticket: &Ticket| {
            request.may_borrow() && request.process.lineage().take(2).any(|process| process == ticket.asker)
        };
        let ticket = lock(&self.launches).tickets.remove(&request.header.count);
        let Some(ticket) = ticket.filter(is_askers) else { return };
        let started = self.start_for(&request, &ticket);
        let Request { process, connection, descriptors, .. } = request;
        let link = Arc::new(Link::new(connection, process, false));
        drop(descriptors);
        let status = match started {
            Ok(command) => {
                lock(&self.launches).stand_ins.insert(command, process);
                link.attach(command.0);
                link.start_relaying(self);
                let status = link.wait_for_end(self, false);
                lock(&self.launches).stand_ins.remove(&command);
                status
            }
            Err(error) => {
                self.say(
                    process,
                    &format!("guarded-bash: cannot start {}: {error:#}\n", crate::text::quoted(&ticket.program)),
                );
                REFUSED_STATUS << 8
            }
        };
        ticket.made.iter().rev().for_each(|folder| _ = std::fs::remove_dir(folder));
        link.report_end(status, false);
        supervise::wake_main_thread();
    }

    fn start_for(&self, request: &Request, ticket: &Ticket) -> Result<Process> {
        let inheritance: Inheritance = serde_json::from_slice(request.strings[0].as_bytes())?;
        let above_all = inheritance.descriptors.iter().max().map_or(0, |highest| highest + 1);
        let sources = request
            .descriptors
            .iter()
            .map(|source| sys::duplicate_from(source, above_all))
            .collect::<nix::Result<Vec<_>>>()?;
        let folder = open_without_links(&ticket.folder, OFlag::O_PATH, 0)?;
        let caller = request.process.status().context("the caller is gone")?;
        let spawn = Spawn {
            ruleset: ticket.ruleset.as_ref().map(AsFd::as_fd),
            preload: Some(self.hook.path.as_path()),
            mask: inheritance.mask,
            dispositions: (1..=64).map(|signal| (signal, inheritance.ignored.contains(signal))).collect(),
            descriptors: sources.iter().map(AsFd::as_fd).zip(inheritance.descriptors).collect(),
            folder: Some(folder.as_fd()),
            umask: request.process.octal_field("status", "Umask"),
            limits: &inheritance.limits,
            niceness: Some(inheritance.niceness),
            // A process cannot join a group in another session, and must not get the guard's terminal instead.
            grouping: if getsid(None) == Ok(caller.session) {
                Grouping::Join(caller.group)
            } else {
                Grouping::NewSession
            },
            dies_with_guard: true,
        };
        let as_script = || {
            let arguments: Vec<_> = ["bash".into(), ticket.program.clone()]
                .into_iter()
                .chain(ticket.arguments.iter().skip(1).cloned())
                .collect();
            spawn.start(self.bash.as_path(), &arguments, &ticket.environment)
        };
        match spawn.start(ticket.program.as_ref(), &ticket.arguments, &ticket.environment) {
            Err(nix::Error::ENOEXEC) if ticket.ruleset.is_some() => Ok(Process(as_script()?)),
            started => Ok(Process(started?)),
        }
    }
}

fn make_folders(folder: &Canonical, made: &mut Vec<Canonical>) {
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    let make = |folder: &Canonical| {
        nix::unistd::mkdir(folder.as_path(), nix::sys::stat::Mode::from_bits_truncate(0o755)).is_ok()
    };
    made.extend(missing.into_iter().rev().filter(make));
}
