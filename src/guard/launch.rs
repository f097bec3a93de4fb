//! Starts one command for its caller, outside the fence or inside a wider one.
//!
//! The caller execs a stand-in, which hands over all that the command would have inherited.

use super::exec::Exec;
use super::gate::{self, Request};
use super::nesting::split_variable;
use super::supervise::{self, Link};
use super::widen::{KEY_DAEMONS, MadeFolders, Widening};
use super::{Guard, lock, stand_in};
use crate::context::Process;
use crate::effects::Access;
use crate::fence::{Strength, open_without_links};
use crate::path::Canonical;
use crate::policy::{Reach, Verdict};
use crate::sys::{self, Grouping, Signals, Spawn};
use crate::wire::{GATE_VARIABLE, Header, REFUSED_STATUS, entry, op};
use anyhow::{Context, Result};
use nix::fcntl::OFlag;
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::getsid;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::Arc;

#[derive(Default)]
pub struct Launches {
    issued: u32,
    tickets: HashMap<u32, Ticket>,
    starting: usize,
    stand_ins: HashMap<Process, Process>,
}

struct Ticket {
    asker: Process,
    program: OsString,
    arguments: Vec<OsString>,
    environment: Vec<OsString>,
    folder: Canonical,
    ruleset: Option<OwnedFd>,
    made: MadeFolders,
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

    /// Whether one more would leave half of the guard's descriptors for questions.
    fn has_room(&mut self) -> bool {
        const DESCRIPTORS_TO_START: usize = 12;
        let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(limit, _)| limit as usize);
        let fits = |this: &Self| {
            let starting = this.tickets.len() + this.starting;
            (starting + 1) * DESCRIPTORS_TO_START + this.stand_ins.len() <= (limit / 2).max(DESCRIPTORS_TO_START)
        };
        if !fits(self) {
            self.tickets.retain(|_, ticket| ticket.asker.is_alive());
        }
        fits(self)
    }
}

/// The stand-in's side.
pub fn claim(ticket: &str, mask: Signals) -> Result<std::convert::Infallible> {
    let (number, socket) = ticket.split_once('@').context("the ticket is invalid")?;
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
    loop {
        let link = UnixStream::connect_addr(&SocketAddr::from_abstract_name(socket)?).context("the guard is gone")?;
        match gate::send(&link, &[&header.to_bytes(), text.as_bytes()], &inheritance.descriptors) {
            // The guard does not wait for a process that was stopped in between.
            Err(nix::Error::EPIPE) => continue,
            sent => sent.context("cannot hand over the descriptors")?,
        };
        stand_in::stand_in(link, None)
    }
}

impl Guard {
    /// A ticket, if the command cannot do what it was allowed from where its caller is.
    pub(super) fn ticket_for(&self, request: &Request, exec: &Exec, mode: u8) -> Option<u32> {
        let program = exec.executable.path.canonical();
        let is_control = self.own_program.parent().is_some_and(|folder| folder.entry("guarded-bashctl") == *program);
        let is_unfenced = exec.reach() == Some(Reach::Unfenced)
            && (is_control || exec.executable.name.is_some() && self.strength > Strength::NONE);
        let given = exec.environment.iter().filter_map(split_variable);
        let (ruleset, environment, made) = if is_unfenced && !self.is_nested {
            // Nothing from the workspace may be loaded into it, and libc must not echo a file for it.
            let is_safe = |name: &OsString| {
                !name.as_bytes().starts_with(b"LD_")
                    && !["BASH_ENV", "ENV", "GCONV_PATH", "RESOLV_HOST_CONF", GATE_VARIABLE]
                        .iter()
                        .any(|own| name == own)
            };
            let safe = given.filter(|(name, _)| is_safe(name));
            (None, safe.map(|(name, value)| [name, value].join("=".as_ref())).collect(), MadeFolders::default())
        } else {
            let Widening { mut plan, temp_folder, made } = self.widening(request, exec)?;
            let given = given.filter(|(name, _)| name != "TMPDIR" || temp_folder.is_none());
            let given = given.chain(temp_folder.iter().map(|folder| ("TMPDIR".into(), folder.as_path().into())));
            // What was opened for this program is not for the hooked programs that it starts.
            let mut watched = self.watched.clone();
            let is_key_daemon = exec.executable.name.as_deref().is_some_and(|name| KEY_DAEMONS.contains(&name));
            for path in plan.beyond(&self.plan).filter(|_| !is_key_daemon) {
                [(Access::Read, entry::READ_PATH), (Access::Write, entry::WRITE_PATH)]
                    .iter()
                    .filter(|(access, _)| self.policy.plain_ruling(*access, path).verdict != Verdict::Allow)
                    .for_each(|&(_, kind)| watched.push(kind, path.as_bytes()));
            }
            (Some(plan.build(self.strength).ok()??), self.gate.watching(&watched).environment(given, &[mode]), made)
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
        // Most commands do as well in their caller's fence.
        (is_unfenced || launches.has_room()).then_some(())?;
        launches.issued += 1;
        let number = launches.issued;
        launches.tickets.insert(number, ticket);
        Some(number)
    }

    pub(super) fn launch(&'static self, request: Request) {
        let is_askers = |ticket: &Ticket| {
            request.may_borrow() && request.process.lineage().take(2).any(|process| process == ticket.asker)
        };
        let mut launches = lock(&self.launches);
        let Some(mut ticket) = launches.tickets.remove(&request.header.count).filter(is_askers) else { return };
        launches.starting += 1;
        drop(launches);
        _ = request.connection.set_read_timeout(None);
        let started = self.start_for(&request, &ticket);
        let Request { process, connection, descriptors, .. } = request;
        let link = Arc::new(Link::new(connection, process, false));
        drop((descriptors, ticket.ruleset.take()));
        lock(&self.launches).starting -= 1;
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
        drop(ticket.made);
        link.report_end(status, false);
        supervise::wake_main_thread();
    }

    fn start_for(&self, request: &Request, ticket: &Ticket) -> Result<Process> {
        let inheritance: Inheritance = serde_json::from_slice(request.strings[0].as_bytes())?;
        // No process can be given a number above its limit, although it can keep one.
        let (limit, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let targets = &inheritance.descriptors;
        let given = request.descriptors.iter().zip(targets).filter(|(_, target)| (**target as u64) < limit);
        let descriptors: Vec<_> = given
            .map(|(source, &target)| Ok((sys::duplicate_avoiding(source, targets)?, target)))
            .collect::<Result<_>>()?;
        let folder = open_without_links(&ticket.folder, OFlag::O_PATH, 0)?;
        let caller = request.process.status().context("the caller is gone")?;
        let spawn = Spawn {
            ruleset: ticket.ruleset.as_ref().map(AsFd::as_fd),
            preload: Some(self.hook.path.as_path()),
            mask: inheritance.mask,
            dispositions: (1..=64).map(|signal| (signal, inheritance.ignored.contains(signal))).collect(),
            descriptors: descriptors.iter().map(|(source, target)| (source.as_fd(), *target)).collect(),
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
