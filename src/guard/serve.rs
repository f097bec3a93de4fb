//! The threads that answer requests. One is always left to accept, since a request may wait for a person.

use super::Guard;
use super::gate::{Reply, Request};
use crate::sys;
use crate::wire::{op, reply};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{SockFlag, accept4};
use nix::unistd::geteuid;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const MOST_THREADS: u64 = 512;
const MOST_IDLE: usize = 4;
const DESCRIPTORS_PER_REQUEST: u64 = 8;

pub struct Server {
    guard: &'static Guard,
    listener: OwnedFd,
    /// So few that no request is judged without the descriptors that it needs.
    most_threads: usize,
    threads: AtomicUsize,
    idle: AtomicUsize,
}

impl Server {
    /// The shell must have been started, or it would inherit the guard's limit on descriptors.
    pub(super) fn start(guard: &'static Guard, listener: OwnedFd) -> std::io::Result<()> {
        let (_, limit) = getrlimit(Resource::RLIMIT_NOFILE)?;
        _ = setrlimit(Resource::RLIMIT_NOFILE, limit, limit);
        let most_threads = (limit / DESCRIPTORS_PER_REQUEST).saturating_sub(1).clamp(1, MOST_THREADS) as usize;
        let server = Box::leak(Box::new(Self { guard, listener, most_threads, threads: 0.into(), idle: 0.into() }));
        server.add_thread()?;
        // The first request should not have to wait while a thread is added.
        _ = server.add_thread();
        Ok(())
    }

    fn add_thread(&'static self) -> std::io::Result<()> {
        if self.threads.fetch_update(SeqCst, SeqCst, |count| (count < self.most_threads).then_some(count + 1)).is_err()
        {
            return Ok(());
        }
        self.idle.fetch_add(1, SeqCst);
        let started = std::thread::Builder::new().spawn(|| self.work());
        started
            .map(drop)
            .inspect_err(|_| [&self.threads, &self.idle].iter().for_each(|count| _ = count.fetch_sub(1, SeqCst)))
    }

    fn work(&'static self) {
        let mut buffer = vec![0; 16 << 10];
        loop {
            let Ok(connection) = accept4(&self.listener, SockFlag::SOCK_CLOEXEC) else {
                std::thread::sleep(std::time::Duration::from_millis(5));
                continue;
            };
            if self.idle.fetch_sub(1, SeqCst) == 1 {
                _ = self.add_thread();
            }
            match Request::read(connection.into(), &mut buffer) {
                // It lasts as long as the command, which will have requests of its own.
                Some(request) if request.header.op == op::LAUNCH => {
                    self.threads.fetch_sub(1, SeqCst);
                    if self.idle.load(SeqCst) > 0 || self.add_thread().is_ok() {
                        return self.guard.launch(request);
                    }
                    self.threads.fetch_add(1, SeqCst);
                }
                Some(request) => self.guard.answer(request),
                None => {}
            }
            if self.idle.fetch_update(SeqCst, SeqCst, |count| (count < MOST_IDLE).then_some(count + 1)).is_err() {
                self.threads.fetch_sub(1, SeqCst);
                return;
            }
        }
    }
}

impl Guard {
    fn reply_to(&self, request: &Request) -> Reply {
        // Anyone can reach the socket, and another user must not have this one's files looked at.
        if request.user != geteuid().as_raw() && !request.is_from_inside() {
            return Reply::DENIED;
        }
        if request.header.op == op::GROUP {
            return if self.is_group_of_shell(request) { Reply::Done(Ok(None)) } else { Reply::PROCEED };
        }
        self.start_up.note(request);
        let reply = if request.header.op == op::EXEC { self.on_exec(request) } else { self.on_file_call(request) };
        reply.unwrap_or(Reply::DENIED)
    }

    /// Whether the shell would lead the asker's process group, were it not for the stand-in.
    fn is_group_of_shell(&self, request: &Request) -> bool {
        self.shell.get().is_some_and(|shell| shell.0.as_raw() as u32 == request.header.count)
            && request.process.status().is_some_and(|status| status.group == self.stand_in.0)
    }

    fn answer(&self, request: Request) {
        const LARGE_REQUEST: u32 = 16 << 10;
        match self.reply_to(&request) {
            Reply::Proceed(mode) => request.answer(reply::PROCEED, mode.into(), b"", None),
            Reply::Done(Ok(lent)) => request.answer(reply::DONE, 0, b"", lent.as_ref()),
            Reply::Done(Err(error)) => request.answer(reply::DONE, error as i32, b"", None),
            Reply::StandIn(ticket) => request.answer(reply::STAND_IN, ticket as i32, self.own_program.as_bytes(), None),
            Reply::Refused => request.answer(reply::REFUSED, 0, b"", None),
        }
        if request.header.length > LARGE_REQUEST {
            drop(request);
            sys::return_free_memory();
        }
    }
}
