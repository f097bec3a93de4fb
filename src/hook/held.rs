//! The guard starts bash before it has read the policy, so that the two get ready side by side.
//!
//! bash's first option is spoilt, so that without the hook it would only complain and end. The hook mends it, and lets
//! bash set itself up until it turns to job control, or makes any other call that the hook would look at.

use crate::client::{self, Answer, Request};
use crate::gate::Gate;
use crate::os::Descriptor;
use crate::text::Text;
use crate::wire::{Header, mode, op};
use crate::{export, sys};
use core::ffi::c_int;

pub fn mend_option(gate: &Gate, arguments: *const *mut u8) {
    if let [mode::HELD, letter, ..] = gate.value {
        // SAFETY: glibc hands constructors the arguments, and the guard holds only a bash whose first has two bytes.
        unsafe { (*arguments.add(1)).add(1).write(*letter) };
    }
}

/// The guard sends the fence and the whole gate.
#[inline(never)]
pub fn wait_for_release(gate: &Gate) {
    const PR_SET_NO_NEW_PRIVS: usize = 38;
    let mut text = Text::new();
    let answer = client::ask(gate, &Request::new(Header { op: op::RELEASE, ..Header::default() }, &[b""]), &mut text);
    let is_fenced = match answer {
        Answer::Proceed(_) => true,
        Answer::Done(ruleset) => Descriptor::new(ruleset).is_ok_and(|ruleset| {
            // Root may enter a fence without giving up setuid programs.
            let enter = || sys!(LANDLOCK_RESTRICT_SELF, ruleset.0, 0) == 0;
            enter() || sys!(PRCTL, PR_SET_NO_NEW_PRIVS, 1) == 0 && enter()
        }),
        Answer::StandIn(_) => false,
    };
    if !is_fenced || !text.bytes().starts_with(&[mode::FIRST_SHELL]) {
        client::refuse_without_guard();
    }
    Gate::replace(text.bytes());
}

export! {
    fn getpgrp() -> c_int {
        Gate::get();
        sys!(GETPGID, 0)
    }
}
