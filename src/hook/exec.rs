//! The exec family: no program starts before the guard has seen its real arguments.

use crate::client::{self, Answer, Request, Ticket};
use crate::environment::{self, current, with_list};
use crate::gate::Gate;
use crate::locate::{descriptor_path, own_program, path_of};
use crate::os::{self, AT_FDCWD, Str, StrList, finish};
use crate::text::{Text, bytes, list, value_of};
use crate::wire::{Header, REFUSED_STATUS, mode, op, state};
use crate::{advance, bash, export, sys};
use core::ffi::c_int;

pub struct Start<'a> {
    pub arguments: StrList,
    pub environment: StrList,
    /// Where the program will run.
    pub folder: c_int,
    pub state: u32,
    /// Starts a program with an environment.
    pub act: &'a dyn Fn(Str, StrList) -> c_int,
}

impl Start<'_> {
    pub fn program(&self, path: Str) -> c_int {
        const X_OK: c_int = 1;
        let Some(gate) = Gate::get().filter(|gate| !advance::is_inert(gate, bytes(path))) else {
            return (self.act)(path, self.environment);
        };
        // Callers try each folder on PATH in turn.
        if sys!(FACCESSAT, self.folder, path, X_OK) == -os::ENOENT {
            return -os::ENOENT;
        }
        if advance::is_confined(gate, bytes(path), self.folder, list(self.arguments)) {
            return self.run(gate, path, bash::unasked_mode(gate), None);
        }
        self.ask(gate, path).map_or_else(|result| result, |mode| self.run(gate, path, mode, None))
    }

    fn run(&self, gate: &Gate, path: Str, mode: u8, ticket: Option<Ticket>) -> c_int {
        environment::with_gate(gate, self.environment, mode, ticket, &|variables| (self.act)(path, variables))
    }

    /// The program's mode, or the call's result. Its stack is then used again, since each page costs a fork a fault.
    #[inline(never)]
    fn ask(&self, gate: &Gate, path: Str) -> Result<u8, c_int> {
        let (mut folder, mut reply) = (Text::new(), Text::new());
        path_of(self.folder, &mut folder);
        let arguments = list(self.arguments);
        let header = Header { op: op::EXEC, state: self.state, count: arguments.len() as u32, ..Header::default() };
        let strings = [bytes(path), folder.bytes()];
        let request = Request { lists: [arguments, list(self.environment)], ..Request::new(header, &strings) };
        match client::ask(gate, &request, &mut reply) {
            Answer::Proceed(mode) => Ok(mode),
            Answer::StandIn(ticket) => Err(self.run(gate, reply.c_str(), mode::FOREIGN, Some(ticket))),
            Answer::Done(error) => Err(error),
        }
    }

    /// Calls `start` for each program of this name on PATH, as long as libc would go on looking.
    pub fn search(&self, name: Str, start: &dyn Fn(Str) -> c_int) -> c_int {
        const S_IFREG: u16 = 0o100000;
        const X_OK: c_int = 1;
        if bytes(name).is_empty() || bytes(name).contains(&b'/') {
            return start(name);
        }
        let folders = list(current()).iter().find_map(|&variable| value_of(variable, "PATH"));
        let mut candidate: Text = Text::new();
        let mut error = -os::ENOENT;
        for folder in folders.unwrap_or(b"/bin:/usr/bin").split(|&byte| byte == b':') {
            let separator: &[u8] = if folder.is_empty() { b"" } else { b"/" };
            let path = candidate.truncate(0).push(folder).push(separator).push(bytes(name)).c_str();
            match sys!(FACCESSAT, self.folder, path, X_OK) {
                0 if os::file_type(self.folder, path, 0) == S_IFREG => match start(path) {
                    missing if missing == -os::ENOENT => {}
                    result => return result,
                },
                result if result == 0 || result == -os::EACCES => error = -os::EACCES,
                _ => {}
            }
        }
        error
    }
}

fn replace<T>(arguments: StrList, environment: StrList, with: impl FnOnce(&Start) -> T) -> T {
    let act = |path: Str, variables: StrList| sys!(EXECVE, path, arguments, variables);
    with(&Start { arguments, environment, folder: AT_FDCWD, state: 0, act: &act })
}

/// For a program whose exec the hook could not see. Returns its mode, unless it is refused or started anew.
#[inline(never)]
pub fn ask_about_this_program(gate: &Gate, arguments: StrList) -> u8 {
    let mut program = Text::new();
    own_program(&mut program);
    let ask = |start: &Start| match (Start { state: state::STARTED_UNSEEN, ..*start }).ask(gate, program.c_str()) {
        // This mode works through the environment.
        Ok(mode::MAN) => Err(start.run(gate, program.c_str(), mode::MAN, None)),
        answer => answer,
    };
    replace(arguments, current(), ask).unwrap_or_else(|_| os::exit(REFUSED_STATUS))
}

fn exec(path: Str, arguments: StrList, environment: StrList) -> c_int {
    replace(arguments, environment, |start| start.program(path))
}

fn exec_on_path(name: Str, arguments: StrList, environment: StrList) -> c_int {
    let or_as_script = |path: Str| match exec(path, arguments, environment) {
        error if error == -os::ENOEXEC => {
            let (shell, rest) = (c"/bin/sh".as_ptr(), list(arguments).get(1..).unwrap_or_default());
            let words = [shell, path].into_iter().chain(rest.iter().copied());
            with_list(rest.len() + 2, words, &|arguments| exec(shell, arguments, environment))
        }
        error => error,
    };
    replace(arguments, environment, |start| start.search(name, &or_as_script))
}

export! {
    fn execve(path: Str, arguments: StrList, environment: StrList) -> c_int {
        finish(exec(path, arguments, environment))
    }
    fn execv(path: Str, arguments: StrList) -> c_int {
        finish(exec(path, arguments, current()))
    }
    fn execvp(name: Str, arguments: StrList) -> c_int {
        finish(exec_on_path(name, arguments, current()))
    }
    fn execvpe(name: Str, arguments: StrList, environment: StrList) -> c_int {
        finish(exec_on_path(name, arguments, environment))
    }
    fn fexecve(file: c_int, arguments: StrList, environment: StrList) -> c_int {
        finish(exec(descriptor_path(file).c_str(), arguments, environment))
    }
    fn execveat(folder: c_int, path: Str, arguments: StrList, environment: StrList, _flags: c_int) -> c_int {
        let mut whole: Text = Text::new();
        if folder != AT_FDCWD && !bytes(path).starts_with(b"/") {
            whole.push(descriptor_path(folder).bytes()).push(if bytes(path).is_empty() { b"" } else { b"/" });
        }
        finish(exec(whole.push(bytes(path)).c_str(), arguments, environment))
    }
}

unsafe extern "C" fn exec_with_trailing_environment(path: Str, arguments: StrList) -> c_int {
    // SAFETY: the caller of `execle` puts the environment after the arguments' null.
    let environment = unsafe { *arguments.add(list(arguments).len() + 1) };
    finish(exec(path, arguments, environment.cast()))
}

/// Stable Rust cannot define a variadic function. These push the arguments that came in registers in front of those on
/// the stack, which makes them one list.
macro_rules! export_variadic {
    ($($name:ident => $target:ident),+) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            core::arch::naked_asm!(
                "pop r11; push r9; push r8; push rcx; push rdx; push rsi; mov rsi, rsp; push r11",
                "call {}",
                "pop r11; add rsp, 40; push r11; ret",
                sym $target
            );
            #[cfg(target_arch = "aarch64")]
            core::arch::naked_asm!(
                "sub sp, sp, 64; stp x30, x1, [sp]; stp x2, x3, [sp, 16]; stp x4, x5, [sp, 32]; stp x6, x7, [sp, 48]",
                "add x1, sp, 8; bl {}",
                "ldr x30, [sp], 64; ret",
                sym $target
            );
        }
    )+};
}

export_variadic!(execl => execv, execlp => execvp, execle => exec_with_trailing_environment);
