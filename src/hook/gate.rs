//! The guard's address and its list of what to report, as the process found them at its start.

use crate::text::{Text, contains, list, value_of};
use crate::wire::{GATE_LIMIT, GATE_SEPARATOR, GATE_VARIABLE, entry, mode};
use crate::{environment, held, os, sys};
use core::ffi::c_int;

/// A copy, because programs overwrite their environment to set their title.
static mut VALUE: Text<{ GATE_LIMIT + 1 }> = Text::new();
static mut GATE: Option<Gate> = None;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn(c_int, *const *mut u8) = on_load;

extern "C" fn on_load(_: c_int, arguments: *const *mut u8) {
    let Some(gate) = Gate::get() else { return };
    environment::hide(gate);
    if gate.mode == mode::HELD {
        held::wait_for_release(gate, arguments);
    }
}

pub struct Gate {
    pub value: &'static [u8],
    pub mode: u8,
    pub sockets: &'static [u8],
    pub hook: &'static [u8],
    entries: &'static [u8],
    read_name: [&'static [u8]; 4],
    /// Whether a read has to be resolved to know if it is watched.
    pub watches_read_paths: bool,
    pub watches_files: bool,
}

impl Gate {
    /// None where the library was loaded without a guard.
    pub fn get() -> Option<&'static Gate> {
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

    /// Only the constructor may call this.
    pub fn replace(with: &[u8]) {
        let (gate, value) = (&raw mut GATE, &raw mut VALUE);
        // SAFETY: the program has no other thread yet, and its caller does not use the old gate again.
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
            read_name: [b""; 4],
            watches_read_paths: false,
            watches_files: true,
        };
        let mut names = 0;
        for (kind, text) in gate.all_entries() {
            match kind {
                entry::READ_NAME if names < gate.read_name.len() => {
                    gate.read_name[names] = text;
                    names += 1;
                }
                entry::READ_NAME | entry::READ_PATH => gate.watches_read_paths = true,
                entry::SHELLS_ONLY => gate.watches_files = is_shell(),
                _ => {}
            }
        }
        Some(gate)
    }

    fn all_entries(&self) -> impl Iterator<Item = (u8, &'static [u8])> + use<> {
        let fields = self.entries.split(|&byte| byte == GATE_SEPARATOR);
        fields.filter_map(|field| field.split_first().map(|(kind, text)| (*kind, text)))
    }

    /// The quick test that every read pays for.
    pub fn watches_name(&self, path: &[u8]) -> bool {
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
        self.read_name.iter().take_while(|part| !part.is_empty()).any(|part| contains(name, part))
    }

    /// Paths here and below are resolved and end with `/`.
    pub fn watches_read(&self, path: &[u8]) -> bool {
        self.all_entries()
            .any(|(kind, text)| matches!(kind, entry::READ_NAME | entry::READ_PATH) && contains(path, text))
    }

    pub fn watches_write(&self, path: &[u8]) -> bool {
        self.all_entries().any(|(kind, text)| match kind {
            entry::WRITE_PATH => contains(path, text) || text.starts_with(path),
            entry::WRITE_END => path.ends_with(text),
            _ => false,
        })
    }

    pub fn watches_removal(&self, path: &[u8]) -> bool {
        self.watches_write(path)
            || self.mode == mode::REMOVER && self.is_below(&[entry::WORKSPACE, entry::INNER_WORKSPACE], path)
    }

    pub fn watches_change(&self, path: &[u8]) -> bool {
        !self.is_below(&[entry::WORKSPACE, entry::FREE_FOLDER], path) || self.watches_write(path)
    }

    pub fn is_inert(&self, program: &[u8]) -> bool {
        let name =
            program.strip_prefix(b"/usr").unwrap_or(program).strip_prefix(b"/bin/").filter(|name| !name.is_empty());
        let lists = |names: &[u8]| names.split(|&byte| byte == b'/').any(|listed| Some(listed) == name);
        name.is_some() && self.all_entries().any(|(kind, names)| kind == entry::INERT && lists(names))
    }

    fn is_below(&self, kinds: &[u8], path: &[u8]) -> bool {
        self.all_entries().any(|(kind, folder)| kinds.contains(&kind) && path.starts_with(folder))
    }
}

#[inline(never)]
fn is_shell() -> bool {
    let mut program: Text = Text::new();
    program.fill(|buffer, room| sys!(READLINKAT, os::AT_FDCWD, c"/proc/self/exe".as_ptr(), buffer, room));
    [&b"/bash"[..], b"/dash", b"/sh", b"/zsh", b"/ksh"].iter().any(|name| program.bytes().ends_with(name))
}
