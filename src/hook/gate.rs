//! The guard's address and its list of what to report, as the process found them at its start.

use crate::locate::own_program;
use crate::text::{Text, bytes, list, value_of};
use crate::wire::{GATE_LIMIT, GATE_SEPARATOR, GATE_VARIABLE, contains, entry, mode};
use crate::{bash, environment, exec, held, os, sieve};
use core::ffi::c_int;

/// A copy, because programs overwrite their environment to set their title.
static mut VALUE: Text<{ GATE_LIMIT + 1 }> = Text::new();
static mut GATE: Option<Gate> = None;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn(c_int, *const *mut u8) = on_load;

extern "C" fn on_load(_: c_int, arguments: *const *mut u8) {
    let Some(gate) = Gate::as_found() else { return };
    environment::hide(gate);
    held::mend_option(gate, arguments);
    bash::note_name(list(arguments.cast()).first().map_or(b"", |&name| bytes(name)));
    if gate.mode == mode::UNSEEN {
        let (mode, gate) = (exec::ask_about_this_program(gate, arguments.cast()), &raw mut GATE);
        // SAFETY: the program has no other thread yet, and the old reference is not used again.
        unsafe { (*gate).iter_mut().for_each(|gate| gate.mode = mode) };
    }
}

pub struct Gate {
    pub value: &'static [u8],
    pub mode: u8,
    pub sockets: &'static [u8],
    pub hook: &'static [u8],
    entries: &'static [u8],
    sieve: Option<&'static [u8; sieve::LETTERS]>,
    read_name: [&'static [u8]; 4],
    /// Whether a read has to be resolved to know if it is watched.
    pub watches_read_paths: bool,
    pub watches_files: bool,
}

impl Gate {
    /// None where the library was loaded without a guard.
    pub fn get() -> Option<&'static Gate> {
        if Self::is_held() {
            held::wait_for_release(Self::as_found()?);
        }
        Self::as_found()
    }

    pub fn is_held() -> bool {
        Self::as_found().is_some_and(|gate| gate.mode == mode::HELD)
    }

    fn as_found() -> Option<&'static Gate> {
        let (gate, value) = (&raw mut GATE, &raw mut VALUE);
        // SAFETY: both are written once, at the latest by the constructor, before the program can start a thread.
        unsafe {
            if (*gate).is_none() {
                let found = list(os::environ).iter().find_map(|&variable| value_of(variable, GATE_VARIABLE))?;
                *gate = Self::parse((*value).truncate(0).push(found).bytes());
            }
            (*gate).as_ref()
        }
    }

    /// Only for a held shell.
    pub fn replace(with: &[u8]) {
        let (gate, value) = (&raw mut GATE, &raw mut VALUE);
        // SAFETY: bash has no other thread, and the caller does not use the old gate again.
        unsafe { *gate = Self::parse((*value).truncate(0).push(with).bytes()) };
    }

    /// The gate, if this process reports its file calls.
    pub fn for_files() -> Option<&'static Gate> {
        Self::get().filter(|gate| gate.watches_files)
    }

    fn parse(value: &'static [u8]) -> Option<Gate> {
        let mut fields = value.splitn(4, |&byte| byte == GATE_SEPARATOR);
        let mut gate = Gate {
            value,
            mode: *fields.next()?.first()?,
            sockets: fields.next()?,
            hook: fields.next()?,
            entries: fields.next()?,
            sieve: None,
            read_name: [b""; 4],
            watches_read_paths: false,
            watches_files: true,
        };
        let mut names = 0;
        for (kind, text) in entry::all(gate.entries) {
            match kind {
                entry::READ_NAME if names < gate.read_name.len() => {
                    gate.read_name[names] = text;
                    names += 1;
                }
                entry::READ_NAME | entry::READ_PATH => gate.watches_read_paths = true,
                entry::SIEVE => (gate.sieve, gate.watches_read_paths) = (text.first_chunk(), true),
                entry::SHELLS_ONLY => gate.watches_files = is_shell(),
                _ => {}
            }
        }
        Some(gate)
    }

    /// The quick test that every read pays for.
    pub fn watches_name(&self, path: &[u8]) -> bool {
        let (_, name) = split_after_slash(path);
        self.read_name.iter().take_while(|part| !part.is_empty()).any(|part| contains(name, part))
    }

    /// Paths here and below are resolved and end with `/`.
    pub fn watches_read(&self, path: &[u8]) -> bool {
        entry::all(self.entries)
            .any(|(kind, text)| matches!(kind, entry::READ_NAME | entry::READ_PATH) && contains(path, text))
            || self.sieve.is_some_and(|sieve| sieve::catches(sieve, entry::READ_PATH, path))
    }

    pub fn watches_write(&self, path: &[u8]) -> bool {
        entry::all(self.entries).any(|(kind, text)| kind == entry::WRITE_PATH && text.starts_with(path))
            || self.watches_write_of(path)
            || self.sieve.is_some_and(|sieve| sieve::holds(sieve, (entry::WRITE_PATH, path)))
    }

    /// The path itself, and not something below it.
    fn watches_write_of(&self, path: &[u8]) -> bool {
        let is_written = |(kind, text)| {
            kind == entry::WRITE_PATH && contains(path, text) || kind == entry::WRITE_END && path.ends_with(text)
        };
        // To save room, the sieve holds what is watched in both ways only as read.
        let catches =
            |sieve| [entry::READ_PATH, entry::WRITE_PATH].iter().any(|&kind| sieve::catches(sieve, kind, path));
        entry::all(self.entries).any(is_written) || self.sieve.is_some_and(catches)
    }

    /// Whether it lies in the workspace, and is not itself watched.
    pub fn is_plain_workspace(&self, path: &[u8]) -> bool {
        self.is_below(&[entry::WORKSPACE], path) && !self.watches_read(path) && !self.watches_write_of(path)
    }

    pub fn watches_truncation_by(&self, command: &[u8]) -> bool {
        entry::all(self.entries).any(|(kind, text)| kind == entry::TRUNCATING_COMMAND && contains(command, text))
    }

    pub fn watches_removal(&self, path: &[u8]) -> bool {
        self.watches_write(path)
            || self.mode == mode::REMOVER && self.is_below(&[entry::WORKSPACE, entry::INNER_WORKSPACE], path)
    }

    pub fn watches_change(&self, path: &[u8]) -> bool {
        !self.is_below(&[entry::WORKSPACE, entry::FREE_FOLDER], path) || self.watches_write(path)
    }

    pub fn lists_program(&self, kind: u8, program: &[u8], first_argument: &[u8]) -> bool {
        let (folder, name) = split_after_slash(program);
        let is_it = |listed: &[u8]| match listed.strip_prefix(name) {
            Some([b' ', subcommand @ ..]) => subcommand == first_argument,
            rest => rest == Some(b""),
        };
        let mut lists =
            entry::all(self.entries).filter(|(own, _)| *own == kind).map(|(_, text)| split_after_slash(text));
        lists.any(|(own, names)| {
            (own == folder || own.strip_prefix(b"/usr") == Some(folder) && folder == b"/bin/")
                && names.split(|&byte| byte == b',').any(is_it)
        })
    }

    fn is_below(&self, kinds: &[u8], path: &[u8]) -> bool {
        entry::all(self.entries).any(|(kind, folder)| kinds.contains(&kind) && path.starts_with(folder))
    }
}

fn split_after_slash(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1))
}

#[inline(never)]
fn is_shell() -> bool {
    let mut program = Text::new();
    own_program(&mut program);
    [&b"/bash"[..], b"/dash", b"/sh", b"/zsh", b"/ksh"].iter().any(|name| program.bytes().ends_with(name))
}
