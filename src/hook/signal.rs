//! `kill -- -$$` means the script's process group. Under the guard, the stand-in leads that group in the shell's place.

use crate::client::{self, Answer, Request};
use crate::gate::Gate;
use crate::os::{self, finish};
use crate::text::Text;
use crate::wire::{Header, op, state};
use crate::{export, sys};
use core::ffi::c_int;

#[inline(never)]
fn means_own_group(leader: u32) -> bool {
    let header = Header { op: op::GROUP, state: state::DENIED, count: leader, ..Header::default() };
    let ask = |gate| client::ask(gate, &Request::new(header, &[b""]), &mut Text::new());
    matches!(Gate::get().map(ask), Some(Answer::Done(0)))
}

fn send(target: c_int, signal: c_int) -> c_int {
    const ESRCH: c_int = 3;
    match sys!(KILL, target, signal) {
        error if error == -ESRCH && target < -1 && means_own_group(target.unsigned_abs()) => sys!(KILL, 0, signal),
        result => result,
    }
}

export! {
    fn kill(target: c_int, signal: c_int) -> c_int {
        finish(send(target, signal))
    }
    fn killpg(group: c_int, signal: c_int) -> c_int {
        finish(if group < 0 { -os::EINVAL } else { send(-group, signal) })
    }
}
