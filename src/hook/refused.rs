//! Has an interactive shell drop the line in which something was refused.

use crate::bash::{call, is_set, typed_line, variable};
use crate::wire::{REFUSED_SIGNAL, REFUSED_STATUS};
use crate::{export, os, sys};
use core::ffi::{c_int, c_void};

const SIGINT: c_int = 2;

/// Outside a typed line, as in `PROMPT_COMMAND`, an interrupt would start the prompt over for ever.
fn is_running_typed_line() -> bool {
    is_set(c"interactive_shell") && is_set(c"executing")
}

/// An interrupt is the only way to make it stop, but it costs the status 126.
fn has_more_to_run() -> bool {
    let line = typed_line();
    let is_one_command = !line.is_empty()
        && !line.iter().any(|byte| b";&|(`\n".contains(byte))
        && variable::<c_int>(c"current_command_line_count").is_some_and(|lines| lines <= 1)
        && ![c"variable_context", c"sourcelevel", c"executing_list", c"loop_level", c"parse_and_execute_level"]
            .into_iter()
            .any(is_set);
    is_running_typed_line() && !is_one_command
}

/// As at Ctrl-C, whatever trap is set on that.
fn interrupt() {
    // SAFETY: it is the `int` in which bash's own signal handler counts interrupts.
    match unsafe { os::global(c"interrupt_state").cast::<c_int>().as_mut() } {
        Some(count) => *count = 1,
        None => _ = sys!(KILL, sys!(GETPID), SIGINT),
    }
}

/// The further lines of a pasted block wait in bash's buffer.
fn drop_pasted_lines() {
    let line = variable::<*mut u8>(c"current_readline_line").filter(|line| !line.is_null());
    if let Some((line, index)) = line.zip(variable::<c_int>(c"current_readline_line_index")) {
        // SAFETY: the index is that of the next letter, at most the string's NUL.
        unsafe { line.add(index as usize).write(0) };
    }
}

/// After a glob was refused, its command is still to run.
pub fn drop_line(was_glob: bool) {
    if has_more_to_run() || was_glob && is_running_typed_line() {
        drop_pasted_lines();
        interrupt();
    }
}

unsafe extern "C" {
    // Imported, not looked up: shells wait inside a signal handler.
    fn wait4(pid: c_int, status: *mut c_int, options: c_int, usage: *mut c_void) -> c_int;
}

/// Gives a child that was refused another status.
fn wait(pid: c_int, status: *mut c_int, options: c_int, usage: *mut c_void, if_refused: impl Fn() -> c_int) -> c_int {
    // SAFETY: the caller's `status` and `usage` are null or writable, as `wait4` demands.
    unsafe {
        let child = wait4(pid, status, options, usage);
        if child > 0 && status.as_ref() == Some(&REFUSED_SIGNAL) {
            *status = if_refused();
        }
        child
    }
}

export! {
    fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int {
        const WNOHANG: c_int = 1;
        wait(pid, status, options, core::ptr::null_mut(), || {
            let is_awaited = options & WNOHANG == 0 && is_running_typed_line();
            if !has_more_to_run() {
                // After an ordinary exit, bash would keep the modes in which the job has left the terminal.
                is_awaited.then(|| call::<_, c_int>(c"set_tty_state", 0));
                return REFUSED_STATUS << 8;
            }
            is_awaited.then(drop_pasted_lines);
            // bash itself stops after an interrupted job only in a list or a loop, and with no trap.
            let is_trapped = call::<_, c_int>(c"signal_is_trapped", SIGINT).is_some_and(|is| is != 0);
            if is_awaited && (is_trapped || !is_set(c"executing_list") && !is_set(c"loop_level")) {
                interrupt();
            }
            SIGINT
        })
    }
    // dash waits with this.
    fn wait3(status: *mut c_int, options: c_int, usage: *mut c_void) -> c_int {
        wait(-1, status, options, usage, || SIGINT)
    }
}
