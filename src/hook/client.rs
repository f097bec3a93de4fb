//! One question to the guard, over a connection of its own: scripts close descriptors that they do not know.

use crate::gate::Gate;
use crate::os::{self, Descriptor, Str};
use crate::text::{Text, bytes};
use crate::wire::{GUARD_IS_GONE, Header, LONGEST_REQUEST, REFUSED_STATUS, SOCKET_SEPARATOR, mode, op, reply, state};
use crate::{bash, refused, sys};
use core::ffi::c_int;

pub const AF_UNIX: u16 = 1;

pub struct Request<'a> {
    pub header: Header,
    pub strings: &'a [&'a [u8]],
    pub lists: [&'a [Str]; 2],
    pub descriptor: Option<c_int>,
}

impl<'a> Request<'a> {
    pub fn new(header: Header, strings: &'a [&'a [u8]]) -> Self {
        Self { header, strings, lists: [&[], &[]], descriptor: None }
    }
}

pub enum Answer {
    Proceed(u8),
    /// The call's result, as the kernel would give it.
    Done(c_int),
    /// The stand-in's path is in the text.
    StandIn(Ticket),
}

/// A guard's socket, and its number for the command.
pub type Ticket = (&'static [u8], u32);

#[repr(C)]
struct Message {
    name: [usize; 2],
    parts: *const [usize; 2],
    part_count: usize,
    control: *mut Rights,
    control_length: usize,
    flags: c_int,
}

#[repr(C)]
struct Rights {
    length: usize,
    level_and_type: [c_int; 2],
    descriptor: c_int,
}

/// `text` serves as the buffer in both directions.
#[inline(never)]
pub fn ask(gate: &Gate, request: &Request, text: &mut Text) -> Answer {
    const OUT_OF_DESCRIPTORS: [c_int; 2] = [-23, -24];
    const DROPPED_UNREAD: [c_int; 2] = [-32, -104];
    let mut agreed = None;
    // Each guard has a veto, the innermost first.
    for socket in gate.sockets.split(|&byte| byte == SOCKET_SEPARATOR) {
        let answer = loop {
            let answer = match agreed {
                Some(Answer::StandIn(..)) => exchange_aside(gate, socket, request),
                _ => exchange(gate, socket, request, text),
            };
            // A guard does not wait for a process that was stopped halfway through its request.
            if !matches!(answer, Err(error) if DROPPED_UNREAD.contains(&error)) {
                break answer;
            }
        };
        agreed = Some(match (answer, agreed) {
            (Ok(Answer::Done(result)), _) => return Answer::Done(result),
            (Err(error), _) if OUT_OF_DESCRIPTORS.contains(&error) => return Answer::Done(error),
            // The call has failed already, and the program may have a sandbox of its own.
            (Err(_), _) if request.header.state & state::DENIED != 0 => Answer::Proceed(0),
            (Err(_), _) => refuse_without_guard(),
            (Ok(_), Some(first @ Answer::StandIn(..))) => first,
            (Ok(Answer::Proceed(mode::JUDGED | mode::PLAIN)), Some(Answer::Proceed(mode::REMOVER))) => {
                Answer::Proceed(mode::REMOVER)
            }
            (Ok(Answer::Proceed(mode::JUDGED)), Some(inner)) => inner,
            (Ok(answer), _) => answer,
        });
    }
    agreed.unwrap_or_else(|| refuse_without_guard())
}

pub fn refuse_without_guard() -> ! {
    sys!(WRITE, 2, GUARD_IS_GONE.as_ptr(), GUARD_IS_GONE.len());
    os::exit(REFUSED_STATUS)
}

/// Its socket's name is taken for as long as it lives. Connecting would wake it.
pub fn is_guard_there(gate: &Gate) -> bool {
    with_address(gate.sockets, &|socket, address| sys!(BIND, socket, address.as_ptr(), address.len()))
        .is_err_and(|error| error == -os::EADDRINUSE)
}

fn connect(name: &[u8]) -> Result<Descriptor, c_int> {
    with_address(name, &|socket, address| sys!(CONNECT, socket, address.as_ptr(), address.len()))
}

fn with_address(name: &[u8], call: &dyn Fn(c_int, &[u8]) -> c_int) -> Result<Descriptor, c_int> {
    const SOCK_STREAM: c_int = 1;
    let socket = Descriptor::new(sys!(SOCKET, AF_UNIX, SOCK_STREAM | os::O_CLOEXEC, 0))?;
    let mut address = Text::<112>::new();
    let address = address.push(&AF_UNIX.to_ne_bytes()).push(b"\0").push(name).bytes();
    retry(|| call(socket.0, address)).map(|_| socket)
}

/// Leaves an earlier answer's text alone. Kept apart, since each page of stack costs a fresh fork a fault.
#[inline(never)]
fn exchange_aside(gate: &Gate, name: &'static [u8], request: &Request) -> Result<Answer, c_int> {
    exchange(gate, name, request, &mut Text::new())
}

fn exchange(gate: &Gate, name: &'static [u8], request: &Request, text: &mut Text) -> Result<Answer, c_int> {
    let listed = request.lists.iter().flat_map(|list| list.iter().map(|&string| bytes(string)));
    let strings = request.strings.iter().copied().chain(listed);
    let length: usize = strings.clone().map(|string| string.len() + 1).sum();
    if length > LONGEST_REQUEST {
        return Ok(Answer::Done(-os::E2BIG));
    }
    let (socket, length) = (connect(name)?, length as u32);
    let header = Header { length, state: request.header.state | bash::start_up_state(gate), ..request.header };
    let mut descriptor = request.descriptor;
    text.truncate(0).push(&header.to_bytes());
    for string in strings {
        if string.len() >= text.room() {
            send(&socket, text.bytes(), descriptor.take())?;
            send(&socket, string, None)?;
            text.truncate(0).push(b"\0");
        } else {
            text.push(string).push(b"\0");
        }
    }
    send(&socket, text.bytes(), descriptor)?;

    loop {
        let ([kind, value], lent) = receive(&socket, text)?;
        return Ok(match (kind, lent) {
            (reply::PROCEED, _) => Answer::Proceed(value as u8),
            (reply::STAND_IN, _) => Answer::StandIn((name, value as u32)),
            (reply::DONE, None) => Answer::Done(-value),
            (reply::DONE, Some(lent)) => {
                // The socket holds the lowest number, which is the one that `open` has to return.
                let close_on_exec = request.header.flags as c_int & os::O_CLOEXEC;
                let number = sys!(DUP3, lent.0, socket.0, close_on_exec);
                core::mem::forget(socket);
                Answer::Done(number)
            }
            (reply::QUESTION, _) => {
                text.truncate(0);
                bash::answer(value, text);
                text.truncate(4000);
                send(&socket, text.push(b"\0").bytes(), None)?;
                continue;
            }
            _ => {
                refused::drop_line(
                    request.header.op == op::OPEN && request.header.flags as c_int & os::O_DIRECTORY != 0,
                );
                Answer::Done(-os::EACCES)
            }
        });
    }
}

fn retry(mut call: impl FnMut() -> c_int) -> Result<usize, c_int> {
    loop {
        match call() {
            error if error == -os::EINTR => {}
            error if error < 0 => return Err(error),
            count => return Ok(count as usize),
        }
    }
}

fn message(parts: &[[usize; 2]], rights: Option<&mut Rights>) -> Message {
    let control_length = if rights.is_some() { size_of::<Rights>() } else { 0 };
    let control = rights.map_or(core::ptr::null_mut(), core::ptr::from_mut);
    Message { name: [0; 2], parts: parts.as_ptr(), part_count: parts.len(), control, control_length, flags: 0 }
}

fn send(socket: &Descriptor, mut rest: &[u8], descriptor: Option<c_int>) -> Result<(), c_int> {
    const MSG_NOSIGNAL: c_int = 0x4000;
    let mut rights = descriptor.map(|descriptor| Rights { length: 20, level_and_type: [1, 1], descriptor });
    while !rest.is_empty() {
        let parts = [[rest.as_ptr() as usize, rest.len()]];
        let message = message(&parts, rights.as_mut());
        rest = &rest[retry(|| sys!(SENDMSG, socket.0, &raw const message, MSG_NOSIGNAL))?..];
        rights = None;
    }
    Ok(())
}

fn receive(socket: &Descriptor, text: &mut Text) -> Result<([c_int; 2], Option<Descriptor>), c_int> {
    const MSG_DONTWAIT: c_int = 0x40;
    const MSG_CMSG_CLOEXEC: c_int = 0x4000_0000;
    /// Most answers come sooner than a sleeping core would wake.
    const LOOKS_BEFORE_SLEEP: u32 = 80;
    let mut head = [0; 2];
    let mut rights = Rights { length: 0, level_and_type: [0; 2], descriptor: -1 };
    let mut error = -os::EINVAL;
    let complete = text.fill(|buffer, room| {
        let parts = [[head.as_mut_ptr() as usize, size_of_val(&head)], [buffer as usize, room]];
        let mut message = message(&parts, Some(&mut rights));
        let mut looks = 0..LOOKS_BEFORE_SLEEP;
        let received = retry(|| {
            let no_wait = looks.next().map_or(0, |_| MSG_DONTWAIT);
            match sys!(RECVMSG, socket.0, &raw mut message, MSG_CMSG_CLOEXEC | no_wait) {
                error if error == -os::EAGAIN => {
                    // The guard may be queued behind this process.
                    sys!(SCHED_YIELD);
                    -os::EINTR
                }
                result => result,
            }
        });
        received.inspect_err(|&own| error = own).map_or(-1, |count| count as c_int - size_of_val(&head) as c_int)
    });
    if complete { Ok((head, Descriptor::new(rights.descriptor).ok())) } else { Err(error) }
}
