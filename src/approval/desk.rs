//! The socket between guards and the desk. It lies in the state folder, where nothing guarded can make one.
//!
//! A guard connects and sends its question as a line of JSON. The answer comes back the same way.

use super::question::{Answer, Question};
use super::{Unanswered, Waiting};
use crate::context::{Places, Process};
use crate::wire::GATE_VARIABLE;
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::{Pid, geteuid};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

/// Calls `act` with a path to the socket that fits in a socket address, however long the real one is.
pub fn with_socket_path<T>(places: &Places, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(&places.state)?;
    act(Path::new(&format!("/proc/self/fd/{}/desk.sock", folder.as_raw_fd())))
}

/// Whether the other end runs as this user, and is not itself a guarded command.
pub fn is_trusted(stream: &UnixStream) -> bool {
    getsockopt(stream, PeerCredentials).is_ok_and(|peer| {
        let process = Process(Pid::from_raw(peer.pid()));
        peer.uid() == geteuid().as_raw() && process.variable(GATE_VARIABLE).is_none()
    })
}

pub fn send_line(mut stream: &UnixStream, message: &impl serde::Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub fn receive_line<T: serde::de::DeserializeOwned>(stream: &UnixStream) -> Option<T> {
    const LONGEST_LINE: u64 = 16 << 20;
    let mut line = String::new();
    BufReader::new(io::Read::take(stream, LONGEST_LINE)).read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

/// Fails with `Nobody` if no desk is open, or if it closes without an answer.
pub fn ask(places: &Places, question: &Question, waiting: &Waiting) -> Result<Answer, Unanswered> {
    let stream =
        with_socket_path(places, |path| UnixStream::connect(path)).ok().filter(is_trusted).ok_or(Unanswered::Nobody)?;
    send_line(&stream, question).map_err(|_| Unanswered::Nobody)?;
    waiting.until_readable(&stream)?;
    receive_line(&stream).ok_or(Unanswered::Nobody)
}
