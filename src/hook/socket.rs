//! Unix sockets that have a name.

use crate::client::AF_UNIX;
use crate::gate::Gate;
use crate::locate::{Call, Place};
use crate::os::{self, AT_FDCWD, finish};
use crate::text::Text;
use crate::wire::op;
use crate::{export, libc};
use core::ffi::c_int;

/// `call` is libc's function.
#[inline(never)]
fn by_name(op: u32, socket: c_int, address: *const u8, length: u32, call: &dyn Fn() -> c_int) -> c_int {
    let act = || if call() == 0 { 0 } else { -*os::errno() };
    if address.is_null() {
        return act();
    }
    // SAFETY: the caller passes an address of `length` bytes.
    let address = unsafe { core::slice::from_raw_parts(address, length as usize) };
    let (Some(name @ [first, ..]), Some(gate)) = (address.strip_prefix(&AF_UNIX.to_ne_bytes()), Gate::for_files())
    else {
        return act();
    };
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
    Call { descriptor: Some(socket), ..Call::new(op, c_int::from(is_abstract), 0o777, &place) }
        .mediate(gate, is_watched, &act)
}

export! {
    fn connect(socket: c_int, address: *const u8, length: u32) -> c_int {
        let call = || libc!(connect(socket => c_int, address => *const u8, length => u32) -> c_int);
        finish(by_name(op::CONNECT, socket, address, length, &call))
    }
    fn bind(socket: c_int, address: *const u8, length: u32) -> c_int {
        let call = || libc!(bind(socket => c_int, address => *const u8, length => u32) -> c_int);
        finish(by_name(op::BIND, socket, address, length, &call))
    }
}
