//! What bash tells of itself through the symbols that it exports for loadable builtins. Any may be missing.

use crate::gate::Gate;
use crate::os::{self, Str};
use crate::text::{Text, bytes};
use crate::wire::{mode, question, state};
use crate::{export, glob, libc};
use core::ffi::{CStr, c_int, c_void};
use core::sync::atomic::{AtomicBool, Ordering};

pub fn variable<T: Copy>(name: &CStr) -> Option<T> {
    // SAFETY: each caller names a variable of bash together with its C type.
    unsafe { os::global(name).cast::<T>().as_ref().copied() }
}

pub fn is_set(name: &CStr) -> bool {
    variable::<c_int>(name).is_some_and(|value| value != 0)
}

/// Set in a child of the first shell that was forked by a start-up file. `$(…)` makes it look like a `-c` shell.
static FORKED_WHILE_STARTING: AtomicBool = AtomicBool::new(false);

pub fn start_up_state(gate: &Gate) -> u32 {
    const RUNNING_A_COMMAND_STRING: c_int = 2;
    static STARTED: AtomicBool = AtomicBool::new(false);
    if gate.mode != mode::FIRST_SHELL {
        return if gate.mode == mode::AFTER_START_UP { state::STARTED_UP } else { 0 };
    }
    // After a fork, a store would copy the page in both processes.
    if STARTED.load(Ordering::Relaxed) {
        return state::STARTED_UP;
    }
    if FORKED_WHILE_STARTING.load(Ordering::Relaxed)
        || variable::<c_int>(c"shell_initialized") == Some(0)
            && variable::<c_int>(c"startup_state").is_some_and(|state| state != RUNNING_A_COMMAND_STRING)
    {
        return state::STARTING_UP;
    }
    STARTED.store(true, Ordering::Relaxed);
    state::STARTED_UP
}

/// For a program that starts without a question, and so without the guard hearing that the start-up files are done.
pub fn unasked_mode(gate: &Gate) -> u8 {
    if start_up_state(gate) == state::STARTED_UP { mode::AFTER_START_UP } else { mode::PLAIN }
}

fn has_readline_state(flag: usize) -> bool {
    variable::<usize>(c"rl_readline_state").is_some_and(|state| state & flag != 0)
}

pub fn completion_state() -> u32 {
    const RL_STATE_COMPLETING: usize = 0x4000;
    if has_readline_state(RL_STATE_COMPLETING) { state::COMPLETING } else { 0 }
}

fn is_drawing_prompt() -> bool {
    const RL_STATE_DISPATCHING: usize = 0x20;
    is_set(c"interactive_shell")
        && is_set(c"shell_initialized")
        && variable::<c_int>(c"executing") == Some(0)
        && !has_readline_state(RL_STATE_DISPATCHING)
}

/// Writes nothing where the answer is not known.
pub fn answer(question: c_int, text: &mut Text) {
    match question {
        // A `SHELL_VAR` starts with its name.
        question::FUNCTION => {
            _ = variable::<Option<&Str>>(c"this_shell_function").flatten().map(|&name| text.push(bytes(name)))
        }
        question::TYPED_LINE => _ = text.push(typed_line()),
        question::COMMAND => _ = text.push(running_command()),
        question::IS_IDLE if IS_BASH.load(Ordering::Relaxed) && (is_drawing_prompt() || completion_state() != 0) => {
            _ = text.push(b"yes")
        }
        question::POSITION => describe_position(text),
        _ => {}
    }
}

pub fn typed_line() -> &'static [u8] {
    bytes(variable::<Str>(c"rl_line_buffer").unwrap_or(core::ptr::null()))
}

/// A look-up that fails would allocate, and leave an error for the program's next `dlerror`.
static IS_BASH: AtomicBool = AtomicBool::new(false);

pub fn note_name(name: &[u8]) {
    IS_BASH.store(name.ends_with(b"bash"), Ordering::Relaxed);
}

pub fn running_command() -> &'static [u8] {
    let command = IS_BASH.load(Ordering::Relaxed).then(|| variable(c"the_printed_command_except_trap")).flatten();
    bytes(command.unwrap_or(core::ptr::null()))
}

/// Calls a function of bash. One that takes no argument ignores it.
pub fn call<Argument, T>(name: &CStr, argument: Argument) -> Option<T> {
    // SAFETY: each caller names a function of bash together with its C types, and null becomes `None`.
    let function =
        unsafe { core::mem::transmute::<*mut c_void, Option<extern "C" fn(Argument) -> T>>(os::global(name)) };
    function.map(|function| function(argument))
}

fn describe_position(text: &mut Text) {
    let name = match is_set(c"interactive_shell") {
        true => {
            call(c"get_string_value", c"BASH_SOURCE".as_ptr()).map(bytes).filter(|name| !matches!(*name, b"" | b"main"))
        }
        false => call(c"get_name_for_error", 0).map(bytes),
    };
    if let Some((name, line)) = name.zip(call::<_, c_int>(c"executing_line_number", 0)) {
        text.push(name).push(b":").push_number(line as u32);
    }
}

export! {
    fn fork() -> c_int {
        let is_starting = Gate::get().is_some_and(|gate| start_up_state(gate) == state::STARTING_UP);
        glob::forget();
        let child = libc!(fork() -> c_int);
        if child == 0 && is_starting {
            FORKED_WHILE_STARTING.store(true, Ordering::Relaxed);
        }
        child
    }
}
