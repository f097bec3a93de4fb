//! Making, moving and removing names in a folder.

use crate::gate::Gate;
use crate::locate::{Call, Place};
use crate::os::{self, AT_FDCWD, Str, finish};
use crate::wire::{mode, op};
use crate::{export, sys};
use core::ffi::c_int;

type Act<'a> = &'a dyn Fn(c_int, Str) -> c_int;

fn on_entry(op: u32, (folder, path): (c_int, Str), flags: c_int, mode: u32, link_text: Option<Str>, act: Act) -> c_int {
    let Some(gate) = Gate::for_files() else { return act(folder, path) };
    if gate.mode == mode::JUDGED {
        let result = act(folder, path);
        if result != -os::EACCES {
            return result;
        }
    }
    let mut place = Place::new(folder, path);
    if let Err(error) = place.resolve(false) {
        return error;
    }
    let (folder, name) = (place.folder(), place.name());
    let is_watched =
        if op == op::UNLINK { gate.watches_removal(place.found()) } else { gate.watches_write(place.found()) };
    Call { link_text, ..Call::new(op, flags, mode, &place) }.mediate(gate, is_watched, &|| act(folder, name))
}

pub fn remove_at(folder: c_int, path: Str, flags: c_int) -> c_int {
    on_entry(op::UNLINK, (folder, path), flags, 0, None, &|folder, name| sys!(UNLINKAT, folder, name, flags))
}

pub fn make_folder(folder: c_int, path: Str, mode: u32) -> c_int {
    on_entry(op::MKDIR, (folder, path), 0, mode, None, &|folder, name| sys!(MKDIRAT, folder, name, mode))
}

fn make_fifo(folder: c_int, path: Str, mode: u32) -> c_int {
    const S_IFIFO: u32 = 0o10000;
    on_entry(op::MKFIFO, (folder, path), 0, mode, None, &|folder, name| sys!(MKNODAT, folder, name, mode | S_IFIFO, 0))
}

fn make_link(text: Str, folder: c_int, path: Str) -> c_int {
    on_entry(op::SYMLINK, (folder, path), 0, 0, Some(text), &|folder, name| sys!(SYMLINKAT, text, folder, name))
}

/// A rename or a hard link.
fn on_pair(op: u32, old: (c_int, Str), new: (c_int, Str), flags: c_int) -> c_int {
    let act = |old: (c_int, Str), new: (c_int, Str), flags: c_int| match op {
        op::RENAME => sys!(RENAMEAT2, old.0, old.1, new.0, new.1, flags),
        _ => sys!(LINKAT, old.0, old.1, new.0, new.1, flags),
    };
    let Some(gate) = Gate::for_files() else { return act(old, new, flags) };
    let (mut from, mut to) = (Place::new(old.0, old.1), Place::new(new.0, new.1));
    let follows = op == op::LINK && flags & os::AT_SYMLINK_FOLLOW != 0;
    if let Err(error) = from.resolve(follows).and_then(|()| to.resolve(false)) {
        return error;
    }
    let flags = if follows && !from.is_magic { flags & !os::AT_SYMLINK_FOLLOW } else { flags };
    let (old, new) = ((from.folder(), from.name()), (to.folder(), to.name()));
    let is_watched =
        gate.watches_read(from.found()) || gate.watches_write(from.found()) || gate.watches_removal(to.found());
    Call { second_place: Some(&to), ..Call::new(op, flags, 0, &from) }
        .mediate(gate, is_watched, &|| act(old, new, flags))
}

export! {
    fn unlink(path: Str) -> c_int {
        finish(remove_at(AT_FDCWD, path, 0))
    }
    fn unlinkat(folder: c_int, path: Str, flags: c_int) -> c_int {
        finish(remove_at(folder, path, flags))
    }
    fn rmdir(path: Str) -> c_int {
        finish(remove_at(AT_FDCWD, path, os::AT_REMOVEDIR))
    }
    fn remove(path: Str) -> c_int {
        let result = remove_at(AT_FDCWD, path, 0);
        finish(if result == -os::EISDIR { remove_at(AT_FDCWD, path, os::AT_REMOVEDIR) } else { result })
    }
    fn mkdir(path: Str, mode: u32) -> c_int {
        finish(make_folder(AT_FDCWD, path, mode))
    }
    fn mkdirat(folder: c_int, path: Str, mode: u32) -> c_int {
        finish(make_folder(folder, path, mode))
    }
    fn mkfifo(path: Str, mode: u32) -> c_int {
        finish(make_fifo(AT_FDCWD, path, mode))
    }
    fn mkfifoat(folder: c_int, path: Str, mode: u32) -> c_int {
        finish(make_fifo(folder, path, mode))
    }
    fn symlink(text: Str, path: Str) -> c_int {
        finish(make_link(text, AT_FDCWD, path))
    }
    fn symlinkat(text: Str, folder: c_int, path: Str) -> c_int {
        finish(make_link(text, folder, path))
    }
    fn rename(old: Str, new: Str) -> c_int {
        finish(on_pair(op::RENAME, (AT_FDCWD, old), (AT_FDCWD, new), 0))
    }
    fn renameat(old_folder: c_int, old: Str, new_folder: c_int, new: Str) -> c_int {
        finish(on_pair(op::RENAME, (old_folder, old), (new_folder, new), 0))
    }
    fn renameat2(old_folder: c_int, old: Str, new_folder: c_int, new: Str, flags: c_int) -> c_int {
        finish(on_pair(op::RENAME, (old_folder, old), (new_folder, new), flags))
    }
    fn link(old: Str, new: Str) -> c_int {
        finish(on_pair(op::LINK, (AT_FDCWD, old), (AT_FDCWD, new), 0))
    }
    fn linkat(old_folder: c_int, old: Str, new_folder: c_int, new: Str, flags: c_int) -> c_int {
        finish(on_pair(op::LINK, (old_folder, old), (new_folder, new), flags))
    }
}
