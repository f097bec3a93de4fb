//! Keeps the guard's two variables out of the program's sight, and puts them back for each program it starts.
//!
//! A script cannot unset what it does not have, and tools that save an environment do not save a stale guard.

use crate::client::Ticket;
use crate::gate::Gate;
use crate::os::{self, Str, StrList};
use crate::text::{Text, list, value_of};
use crate::wire::{GATE_LIMIT, GATE_VARIABLE, TICKET_VARIABLE, contains, mode};
use crate::{libc, sys};
use core::ffi::c_int;
use core::mem::MaybeUninit;

const PRELOAD: &str = "LD_PRELOAD";

pub fn hide(gate: &Gate) {
    // SAFETY: this runs before `main`, on the list that the kernel made. Entries are rotated, never removed, since
    // Go and others walk the list to its end to find the auxiliary vector.
    unsafe {
        let variables = core::slice::from_raw_parts_mut(os::environ, list(os::environ).len());
        let mut hidden = 0;
        for index in 0..variables.len() {
            let others = value_of(variables[index], PRELOAD).and_then(|value| value.strip_suffix(gate.hook));
            match others {
                Some([.., separator @ b':']) => core::ptr::from_ref(separator).cast_mut().write_volatile(0),
                _ if others == Some(b"") || value_of(variables[index], GATE_VARIABLE).is_some() => {
                    let own = variables[index];
                    variables.copy_within(hidden..index, hidden + 1);
                    variables[hidden] = own;
                    hidden += 1;
                }
                _ => {}
            }
        }
        os::environ = os::environ.add(hidden);
    }
}

/// Calls `start` with the given environment and the guard's variables. A ticket is for a stand-in.
#[inline(never)]
pub fn with_gate(
    gate: &Gate,
    given: StrList,
    mode: u8,
    ticket: Option<Ticket>,
    start: &dyn Fn(StrList) -> c_int,
) -> c_int {
    let given = list(given);
    let mut own = Text::<{ GATE_LIMIT + 64 }>::new();
    own.push(GATE_VARIABLE.as_bytes()).push(&[b'=', mode]).push(&gate.value[1..]);
    let mut ticket_variable = Text::<128>::new();
    let mut preload = Text::<1024>::new();
    preload.push(b"LD_PRELOAD=");
    let others = given.iter().rev().find_map(|&variable| value_of(variable, PRELOAD)).unwrap_or(b"");
    let others = others.strip_suffix(gate.hook).map_or(others, |rest| rest.strip_suffix(b":").unwrap_or(rest));
    preload.push(others);
    // Last, so that the user's own preloads pass their calls on to the hook.
    if mode != mode::FOREIGN && !contains(others, gate.hook) {
        preload.push(if others.is_empty() { b"" } else { b":" }).push(gate.hook);
    }
    if preload.overflowed {
        return -os::E2BIG;
    }
    let added = [
        Some(own.c_str()),
        (mode != mode::FOREIGN || !others.is_empty()).then(|| preload.c_str()),
        ticket.map(|(socket, number)| {
            ticket_variable
                .push(TICKET_VARIABLE.as_bytes())
                .push(b"=")
                .push_number(number)
                .push(b"@")
                .push(socket)
                .c_str()
        }),
        (mode == mode::MAN).then_some(c"MAN_DISABLE_SECCOMP=1".as_ptr()),
    ];
    let is_replaced = |variable| [PRELOAD, GATE_VARIABLE].iter().any(|name| value_of(variable, name).is_some());
    let kept = given.iter().copied().filter(|&variable| !is_replaced(variable));
    with_list(given.len() + added.len(), added.into_iter().flatten().chain(kept), start)
}

/// Calls `consume` with a null-terminated list of at most `most` strings.
pub fn with_list(most: usize, strings: impl Iterator<Item = Str>, consume: &dyn Fn(StrList) -> c_int) -> c_int {
    const READ_WRITE: c_int = 3;
    const PRIVATE_ANONYMOUS: c_int = 0x22;
    let mut on_stack = [MaybeUninit::<Str>::uninit(); 200];
    let size = (most + 1) * size_of::<Str>();
    let is_mapped = most >= on_stack.len();
    let storage = match is_mapped {
        true => os::raw(os::MMAP, &[0, size, READ_WRITE as usize, PRIVATE_ANONYMOUS as usize, usize::MAX, 0]),
        false => on_stack.as_mut_ptr() as isize,
    };
    if storage < 0 {
        return storage as c_int;
    }
    for (index, string) in strings.take(most).chain([core::ptr::null()]).enumerate() {
        // SAFETY: the storage has room for `most` strings and the null.
        unsafe { (storage as *mut Str).add(index).write(string) };
    }
    let result = consume(storage as StrList);
    if is_mapped {
        sys!(MUNMAP, storage, size);
    }
    result
}

pub fn current() -> StrList {
    // SAFETY: only the pointer is read, as libc's own exec functions read it.
    unsafe { os::environ }
}

/// For `system` and `popen`, which start a shell with `environ` by a route that cannot be interposed.
pub fn reveal() -> bool {
    let Some(gate) = Gate::get() else { return true };
    let has =
        |name, wanted: &dyn Fn(&[u8]) -> bool| list(current()).iter().filter_map(|&v| value_of(v, name)).any(wanted);
    if has(GATE_VARIABLE, &|value| value.get(1..) == gate.value.get(1..))
        && has(PRELOAD, &|value| value.ends_with(gate.hook))
    {
        return true;
    }
    let install = |variables: StrList| {
        let variables = list(variables);
        let copy = libc!(calloc(variables.len() + 1 => usize, size_of::<Str>() => usize) -> *mut Str);
        if copy.is_null() {
            return -os::ENOMEM;
        }
        for (index, &variable) in variables.iter().enumerate() {
            // The first two are the guard's, and live on the stack.
            let lasting = if index < 2 { libc!(strdup(variable => Str) -> Str) } else { variable };
            // SAFETY: the copy has a slot for each variable.
            unsafe { copy.add(index).write(lasting) };
        }
        // SAFETY: one pointer is replaced and the old list is never freed, so other threads may go on reading it.
        unsafe { os::environ = copy };
        0
    };
    os::finish(with_gate(gate, current(), crate::bash::unasked_mode(gate), None, &install)) == 0
}
