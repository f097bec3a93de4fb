//! Unix sockets that have a name.

use crate::client::AF_UNIX;
use crate::gate::Gate;
use crate::locate::{Call, Place};
use crate::os::{self, AT_FDCWD, finish};
use crate::text::Text;
use crate::wire::op;
use crate::{export, libc};
use core::ffi::c_int;

/// The start of a `msghdr`.
#[repr(C)]
pub struct Addressed {
    address: *const u8,
    length: u32,
}

/// `call` is libc's function. `lent_to` is the socket, where the guard could make the call instead.
fn by_address(op: u32, lent_to: Option<c_int>, address: *const u8, length: u32, call: &dyn Fn() -> c_int) -> c_int {
    // SAFETY: the caller passes null, or an address of `length` bytes.
    let address = (!address.is_null()).then(|| unsafe { core::slice::from_raw_parts(address, length as usize) });
    let name = address.and_then(|address| address.strip_prefix(&AF_UNIX.to_ne_bytes()));
    let act = || Some(call()).filter(|&result| result >= 0).unwrap_or_else(|| -*os::errno());
    name.map_or_else(call, |name| finish(by_name(op, lent_to, name, &act)))
}

#[inline(never)]
fn by_name(op: u32, lent_to: Option<c_int>, name: &[u8], act: &dyn Fn() -> c_int) -> c_int {
    let ([first, ..], Some(gate)) = (name, Gate::for_files()) else { return act() };
    // An abstract name starts with a NUL. One that looks like a path, as D-Bus's does, is reported as a path.
    let is_abstract = *first == 0;
    let name = name[usize::from(is_abstract)..].split(|&byte| byte == 0).next().unwrap_or_default();
    if is_abstract && (op == op::BIND || !name.starts_with(b"/")) {
        return act();
    }
    let mut path = Text::<128>::new();
    let mut place = Place::new(AT_FDCWD, path.push(name).c_str());
    if place.resolve(op == op::CONNECT).is_err() {
        return act();
    }
    let is_watched = op == op::CONNECT || gate.watches_write(place.found());
    Call { descriptor: lent_to, ..Call::new(op, c_int::from(is_abstract), 0o777, &place) }
        .mediate(gate, is_watched, act)
}

export! {
    fn connect(socket: c_int, address: *const u8, length: u32) -> c_int {
        let call = || libc!(connect(socket => c_int, address => *const u8, length => u32) -> c_int);
        by_address(op::CONNECT, Some(socket), address, length, &call)
    }
    fn bind(socket: c_int, address: *const u8, length: u32) -> c_int {
        let call = || libc!(bind(socket => c_int, address => *const u8, length => u32) -> c_int);
        by_address(op::BIND, Some(socket), address, length, &call)
    }
    fn sendto(socket: c_int, data: *const u8, size: usize, flags: c_int, address: *const u8, length: u32) -> isize {
        let call = || libc!(sendto(
            socket => c_int, data => *const u8, size => usize, flags => c_int, address => *const u8, length => u32
        ) -> isize) as c_int;
        by_address(op::CONNECT, None, address, length, &call) as isize
    }
    fn sendmsg(socket: c_int, message: *const Addressed, flags: c_int) -> isize {
        let call = || libc!(sendmsg(socket => c_int, message => *const Addressed, flags => c_int) -> isize) as c_int;
        // SAFETY: the caller passes null or a `msghdr`.
        let start = unsafe { message.as_ref() };
        let (address, length) = start.map_or((core::ptr::null(), 0), |start| (start.address, start.length));
        by_address(op::CONNECT, None, address, length, &call) as isize
    }
}
