//! Tells whether the guard has allowed an exec in advance. In any doubt it has not, and is asked.

use crate::gate::Gate;
use crate::os::{self, Descriptor, Str};
use crate::text::{Text, bytes};
use crate::wire::{entry, state};
use crate::{bash, client, direct};
use core::ffi::c_int;

/// Past this, asking is quicker.
const MOST_ARGUMENTS: usize = 32;
const LONGEST_CLUSTER: usize = 8;

pub fn is_inert(gate: &Gate, program: &[u8]) -> bool {
    gate.lists_program(entry::INERT, program, b"") && client::is_guard_there(gate)
}

/// Whether it is a listed program, none of whose words could name a file that the guard would ask about.
#[inline(never)]
pub fn is_confined(gate: &Gate, program: &[u8], folder: c_int, arguments: &[Str]) -> bool {
    let words = arguments.get(1..).unwrap_or_default();
    let mut whole = Text::new();
    let mut is_free = |path: Str| {
        direct::start_at(folder, &mut whole)
            && direct::walk(bytes(path), &mut whole)
            && gate.is_plain_workspace(whole.bytes())
            && Descriptor::new(direct::open(folder, path, os::O_PATH | os::O_CLOEXEC, 0))
                .err()
                .is_none_or(|error| error == -os::ENOENT || error == -os::ENOTDIR)
    };
    // An option's value may be attached to it.
    let mut is_harmless = |word: Str| match bytes(word) {
        long @ [b'-', b'-', ..] => {
            long.iter().position(|&byte| byte == b'=').is_none_or(|at| is_free(word.wrapping_add(at + 1)))
                && is_free(word)
        }
        short @ [b'-', ..] => {
            short.len() <= LONGEST_CLUSTER && (0..short.len()).all(|at| is_free(word.wrapping_add(at)))
        }
        _ => is_free(word),
    };
    words.len() <= MOST_ARGUMENTS
        && gate.lists_program(entry::CONFINED, program, words.first().map_or(b"", |&first| bytes(first)))
        && bash::start_up_state(gate) != state::STARTING_UP
        && is_harmless(c".".as_ptr())
        && words.iter().all(|&word| is_harmless(word))
        && is_hook_sealed(gate)
        && client::is_guard_there(gate)
}

/// The loader only warns about a library that it cannot load. The guard gives the file a time of zero.
fn is_hook_sealed(gate: &Gate) -> bool {
    let mut path = Text::<1024>::new();
    os::modification_time(path.push(gate.hook).c_str()) == Some(0)
}
