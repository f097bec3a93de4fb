//! Starting a program in a new process: `posix_spawn`, `system` and `popen`.

use crate::exec::Start;
use crate::open::Stream;
use crate::os::{self, AT_FDCWD, Descriptor, Str, StrList};
use crate::wire::state;
use crate::{environment, export, libc, sys};
use core::ffi::{c_int, c_void};

/// `posix_spawn_file_actions_t`. The hook notes a change of folder in the padding, since libc's own list is private.
#[repr(C)]
pub struct Actions {
    libc: [usize; 2],
    /// Tells a note from whatever the padding held before.
    seal: usize,
    folder: c_int,
    path: Str,
}

impl Actions {
    fn own_seal(&self) -> usize {
        !(self.path as usize) ^ 0x6775_6172_6465_6421
    }

    fn note(&mut self, folder: c_int, path: Str) {
        self.forget();
        (self.folder, self.path) = (folder, libc!(strdup(path => Str) -> Str));
        self.seal = self.own_seal();
    }

    fn forget(&mut self) {
        if core::mem::take(&mut self.seal) == self.own_seal() {
            libc!(free(self.path => Str) -> ());
        }
    }

    fn open_folder(&self) -> Option<Result<Descriptor, c_int>> {
        let open = || Descriptor::new(sys!(OPENAT, self.folder, self.path, os::O_PATH | os::O_CLOEXEC));
        (self.seal == self.own_seal()).then(open)
    }
}

type Attributes = *const c_void;

fn spawn(
    pid: *mut c_int,
    actions: Option<&Actions>,
    attributes: Attributes,
    [arguments, environment]: [StrList; 2],
    with: impl FnOnce(&Start) -> c_int,
) -> c_int {
    let held = match actions.and_then(Actions::open_folder).transpose() {
        Ok(held) => held,
        Err(error) => return -error,
    };
    let act = |path: Str, variables: StrList| {
        -libc!(posix_spawn(
            pid => *mut c_int, path => Str, actions => Option<&Actions>, attributes => Attributes,
            arguments => StrList, variables => StrList
        ) -> c_int)
    };
    let folder = held.as_ref().map_or(AT_FDCWD, |held| held.0);
    -with(&Start { arguments, environment, folder, state: state::SPAWNING, act: &act })
}

export! {
    fn posix_spawn(
        pid: *mut c_int, path: Str, actions: Option<&Actions>, attributes: Attributes, argv: StrList, envp: StrList
    ) -> c_int {
        spawn(pid, actions, attributes, [argv, envp], |start| start.program(path))
    }
    fn posix_spawnp(
        pid: *mut c_int, name: Str, actions: Option<&Actions>, attributes: Attributes, argv: StrList, envp: StrList
    ) -> c_int {
        spawn(pid, actions, attributes, [argv, envp], |start| start.search(name, &|path| start.program(path)))
    }
    fn posix_spawn_file_actions_addchdir_np(actions: &mut Actions, path: Str) -> c_int {
        actions.note(AT_FDCWD, path);
        libc!(posix_spawn_file_actions_addchdir_np(actions => &mut Actions, path => Str) -> c_int)
    }
    fn posix_spawn_file_actions_addfchdir_np(actions: &mut Actions, folder: c_int) -> c_int {
        actions.note(folder, c".".as_ptr());
        libc!(posix_spawn_file_actions_addfchdir_np(actions => &mut Actions, folder => c_int) -> c_int)
    }
    fn posix_spawn_file_actions_destroy(actions: &mut Actions) -> c_int {
        actions.forget();
        libc!(posix_spawn_file_actions_destroy(actions => &mut Actions) -> c_int)
    }
    fn system(command: Str) -> c_int {
        if environment::reveal() { libc!(system(command => Str) -> c_int) } else { -1 }
    }
    fn popen(command: Str, mode: Str) -> Stream {
        if environment::reveal() { libc!(popen(command => Str, mode => Str) -> Stream) } else { core::ptr::null_mut() }
    }
}
