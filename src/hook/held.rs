//! The guard starts bash before it has read the policy, so that the two get ready side by side. bash waits here.
//!
//! Its first option is spoilt, so that without the hook it would only complain and end.

use crate::client::{self, Answer, Request};
use crate::gate::Gate;
use crate::os::Descriptor;
use crate::sys;
use crate::text::Text;
use crate::wire::{Header, op};

/// The guard sends the fence, the option's true letter and the whole gate.
#[inline(never)]
pub fn wait_for_release(gate: &Gate, arguments: *const *mut u8) {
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
    let (true, [letter, value @ ..]) = (is_fenced, text.bytes()) else { client::refuse_without_guard() };
    // SAFETY: glibc hands constructors the arguments, and the guard holds only a bash whose first one has two bytes.
    unsafe { (*arguments.add(1)).add(1).write(*letter) };
    Gate::replace(value);
}
