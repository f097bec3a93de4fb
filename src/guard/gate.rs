//! The socket on which hooks ask, and their requests.

use crate::context::Process;
use crate::sys;
use crate::wire::{Header, LONGEST_REQUEST, reply};
use bstr::ByteSlice;
use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, Backlog, ControlMessage, MsgFlags, SockFlag, SockType, UnixAddr, sockopt};
use nix::unistd::{Pid, geteuid};
use std::ffi::{OsStr, OsString};
use std::io::{IoSlice, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// A client that is silent for longer is dropped. The hook then asks again, since it may only have been stopped.
const PATIENCE: Duration = Duration::from_millis(250);

pub struct Request {
    pub header: Header,
    pub strings: Vec<OsString>,
    pub descriptors: Vec<OwnedFd>,
    pub process: Process,
    pub user: u32,
    pub connection: UnixStream,
}

pub enum Reply {
    Proceed(u8),
    Done(nix::Result<Option<OwnedFd>>),
    StandIn(u32),
    Refused,
}

impl Reply {
    pub const PROCEED: Self = Self::Proceed(0);
    pub const DENIED: Self = Self::Done(Err(Errno::EACCES));
}

/// An abstract socket, which leaves no file behind. Returns it and its name.
pub fn listen() -> nix::Result<(OwnedFd, Vec<u8>)> {
    let listener = socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
    let name = format!("guarded-bash-{}-{:x}", Pid::this(), jiff::Timestamp::now().as_nanosecond()).into_bytes();
    socket::bind(listener.as_raw_fd(), &UnixAddr::new_abstract(&name)?)?;
    socket::listen(&listener, Backlog::MAXCONN)?;
    Ok((listener, name))
}

pub fn send(connection: &UnixStream, parts: &[&[u8]], descriptors: &[i32]) -> nix::Result<usize> {
    let parts: Vec<_> = parts.iter().map(|part| IoSlice::new(part)).collect();
    let rights = [ControlMessage::ScmRights(descriptors)];
    socket::sendmsg::<()>(
        connection.as_raw_fd(),
        &parts,
        &rights[..descriptors.len().min(1)],
        MsgFlags::MSG_NOSIGNAL,
        None,
    )
}

impl Request {
    pub fn read(connection: UnixStream, buffer: &mut [u8]) -> Option<Self> {
        let peer = socket::getsockopt(&connection, sockopt::PeerCredentials).ok()?;
        connection.set_read_timeout(Some(PATIENCE)).ok()?;
        let (received, descriptors) = sys::receive(&connection, buffer).ok()?;
        let (header, start) = buffer[..received].split_first_chunk()?;
        let header = Header::from_bytes(header);
        let mut body = start.to_vec();
        let missing =
            Some(header.length as usize).filter(|&length| length <= LONGEST_REQUEST)?.checked_sub(body.len())?;
        if missing > 0 && (&connection).take(missing as u64).read_to_end(&mut body).ok()? < missing {
            return None;
        }
        let strings =
            body.strip_suffix(b"\0")?.split_str("\0").map(|string| OsStr::from_bytes(string).into()).collect();
        Some(Self {
            header,
            strings,
            descriptors,
            process: Process(Pid::from_raw(peer.pid())),
            user: peer.uid(),
            connection,
        })
    }

    pub fn has(&self, state: u32) -> bool {
        self.header.state & state != 0
    }

    /// Anyone can reach an abstract socket, so this comes before anything is done on a request's account.
    pub fn is_from_inside(&self) -> bool {
        let guard = Process::current();
        self.process.lineage().skip(1).any(|ancestor| ancestor == guard)
    }

    /// The guard does not use its rights for a process that has given them up.
    pub fn may_borrow(&self) -> bool {
        self.user == geteuid().as_raw() && self.is_from_inside()
    }

    /// Puts a [`crate::wire::question`] to the process, which answers if it is a bash that knows.
    pub fn ask(&self, question: i32) -> Option<String> {
        self.answer(reply::QUESTION, question, b"", None);
        self.connection.set_read_timeout(Some(Duration::from_secs(1))).ok()?;
        let mut text = [0; 4096];
        let length = (&self.connection).read(&mut text).ok()?;
        Some(text[..length].strip_suffix(b"\0")?.to_str_lossy().into_owned()).filter(|position| !position.is_empty())
    }

    pub fn answer(&self, kind: i32, value: i32, text: &[u8], lent: Option<&OwnedFd>) {
        _ = send(
            &self.connection,
            &[&kind.to_ne_bytes(), &value.to_ne_bytes(), text],
            lent.map(AsRawFd::as_raw_fd).as_slice(),
        );
    }
}
