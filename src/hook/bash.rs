//! What bash tells of itself through the symbols that it exports for loadable builtins. Any may be missing.

use crate::gate::Gate;
use crate::os::{self, Str};
use crate::text::{Text, bytes};
use crate::wire::{REFUSED_SIGNAL, REFUSED_STATUS, mode, question, state};
use crate::{export, libc, sys};
use core::ffi::{CStr, c_int, c_void};
use core::sync::atomic::{AtomicBool, Ordering};

const SIGINT: c_int = 2;

fn variable<T: Copy>(name: &CStr) -> Option<T> {
    // SAFETY: each caller names a variable of bash together with its C type.
    unsafe { os::global(name).cast::<T>().as_ref().copied() }
}

fn is_set(name: &CStr) -> bool {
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

pub fn completion_state() -> u32 {
    const RL_STATE_COMPLETING: usize = 0x4000;
    let completing = variable::<usize>(c"rl_readline_state").is_some_and(|state| state & RL_STATE_COMPLETING != 0);
    if completing { state::COMPLETING } else { 0 }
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
        _ => describe_position(text),
    }
}

fn typed_line() -> &'static [u8] {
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

fn describe_position(text: &mut Text) {
    let (name, line) = (os::global(c"get_name_for_error"), os::global(c"executing_line_number"));
    if name.is_null() || line.is_null() || is_set(c"interactive") {
        return;
    }
    // SAFETY: these are bash's two functions, which take nothing and only read its state.
    let (name, line) = unsafe {
        (
            core::mem::transmute::<*mut c_void, extern "C" fn() -> Str>(name)(),
            core::mem::transmute::<*mut c_void, extern "C" fn() -> c_int>(line)(),
        )
    };
    text.push(bytes(name)).push(b":").push_number(line as u32);
}

/// Whether an interactive bash has more of a typed line to run. An interrupt is the only way to make it stop, but it
/// costs the status 126, and in `PROMPT_COMMAND` it would start the prompt over for ever.
fn has_more_to_run() -> bool {
    let line = typed_line();
    let is_one_command = !line.is_empty()
        && !line.iter().any(|byte| b";&|(`\n".contains(byte))
        && variable::<c_int>(c"current_command_line_count").is_some_and(|lines| lines <= 1)
        && !is_set(c"variable_context")
        && !is_set(c"sourcelevel");
    is_set(c"interactive_shell") && is_set(c"executing") && !is_one_command
}

pub fn drop_line() {
    if has_more_to_run() {
        sys!(KILL, sys!(GETPID), SIGINT);
    }
}

unsafe extern "C" {
    // Imported, not looked up: shells wait inside a signal handler.
    fn wait4(pid: c_int, status: *mut c_int, options: c_int, usage: *mut c_void) -> c_int;
}

export! {
    fn fork() -> c_int {
        let is_starting = Gate::get().is_some_and(|gate| start_up_state(gate) == state::STARTING_UP);
        let child = libc!(fork() -> c_int);
        if child == 0 && is_starting {
            FORKED_WHILE_STARTING.store(true, Ordering::Relaxed);
        }
        child
    }
    fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int {
        // SAFETY: the caller's `status` is null or writable, as `waitpid` demands.
        unsafe {
            let child = wait4(pid, status, options, core::ptr::null_mut());
            if child > 0 && status.as_ref() == Some(&REFUSED_SIGNAL) {
                *status = if has_more_to_run() { SIGINT } else { REFUSED_STATUS << 8 };
            }
            child
        }
    }
}
