//! Finds where a path leads and holds on to its folder, so that the file reported is the file acted on.

use crate::client::{self, Answer, Request};
use crate::gate::Gate;
use crate::os::{self, Descriptor, Str};
use crate::text::{Text, bytes};
use crate::wire::{Header, state};
use crate::{direct, sys};
use core::ffi::c_int;

pub struct Place {
    typed: Str,
    start: c_int,
    held: Option<Descriptor>,
    /// The path left to resolve; from `name_at` on, the name in the held folder.
    rest: Text,
    name_at: usize,
    /// Resolved, with a `/` added.
    found: Text,
    /// The name is a link in `/proc`, which only the kernel can follow.
    pub is_magic: bool,
}

pub fn descriptor_path(descriptor: c_int) -> Text<32> {
    let mut path = Text::new();
    path.push(b"/proc/thread-self/fd/").push_number(descriptor as u32);
    path
}

/// Where a descriptor, or the working folder, is. Empty if that cannot be told.
pub fn path_of(descriptor: c_int, path: &mut Text) {
    let link =
        |link: Str, path: &mut Text| path.fill(|buffer, room| sys!(READLINKAT, os::AT_FDCWD, link, buffer, room));
    _ = match descriptor {
        // Only /proc knows where a deleted folder was.
        os::AT_FDCWD => {
            path.fill(|buffer, room| sys!(GETCWD, buffer, room) - 1) || link(c"/proc/thread-self/cwd".as_ptr(), path)
        }
        _ => link(descriptor_path(descriptor).c_str(), path),
    };
}

pub fn own_program(path: &mut Text) {
    path.fill(|buffer, room| sys!(READLINKAT, os::AT_FDCWD, c"/proc/self/exe".as_ptr(), buffer, room));
}

impl Place {
    #[inline(always)]
    pub fn new(start: c_int, typed: Str) -> Self {
        Self { typed, start, held: None, rest: Text::new(), name_at: 0, found: Text::new(), is_magic: false }
    }

    /// Fails with the kernel's error where the call itself would fail.
    pub fn resolve(&mut self, follow: bool) -> Result<(), c_int> {
        const ENAMETOOLONG: c_int = 36;
        if self.typed.is_null() {
            return Err(-os::EFAULT);
        }
        if self.rest.push(bytes(self.typed)).overflowed {
            return Err(-ENAMETOOLONG);
        }
        for _ in 0..=40 {
            let name_length = self.enter_folder()?;
            let folder = self.folder();
            // `found` is free to hold a link's text until the end.
            let mut name = Text::<258>::new();
            name.push(&self.rest.bytes()[self.name_at..][..name_length]);
            let is_link =
                follow && self.found.fill(|buffer, room| sys!(READLINKAT, folder, name.c_str(), buffer, room));
            if is_link && !is_in_proc(folder) {
                let wants_folder = self.name_at + name_length < self.rest.bytes().len();
                self.rest.truncate(0).push(self.found.bytes()).push(if wants_folder { b"/" } else { b"" });
                continue;
            }
            self.is_magic = is_link;
            if !is_link {
                // Without its folder, a name must not pass for one below the root.
                if !direct::start_at(folder, &mut self.found) {
                    self.found.truncate(0).push(b"?/");
                }
                self.found.push(name.bytes());
            }
            self.found.push(b"/");
            return Ok(());
        }
        Err(-os::ELOOP)
    }

    /// Opens the folder part of what is left, and returns the length of the name without closing slashes.
    fn enter_folder(&mut self) -> Result<usize, c_int> {
        let rest = self.rest.bytes();
        let end = rest.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1);
        self.name_at = rest[..end].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        if end == 0 && !rest.is_empty() {
            self.rest.truncate(1).push(b".");
            return self.enter_folder();
        }
        if self.name_at > 0 {
            let folder = self.found.truncate(0).push(&rest[..self.name_at]).c_str();
            let opened = sys!(OPENAT, self.folder(), folder, os::O_PATH | os::O_DIRECTORY | os::O_CLOEXEC);
            self.held = Some(Descriptor::new(opened)?);
        }
        Ok(end - self.name_at)
    }

    pub fn free_lowest_descriptor(&mut self) {
        self.held = self.held.take().map(Descriptor::moved_up);
    }

    pub fn folder(&self) -> c_int {
        self.held.as_ref().map_or(self.start, |held| held.0)
    }

    pub fn name(&mut self) -> Str {
        self.rest.c_str().wrapping_add(self.name_at)
    }

    pub fn found(&self) -> &[u8] {
        self.found.bytes()
    }

    /// The number of the descriptor that a link in `/proc` stands for.
    pub fn descriptor_number(&self) -> Option<u32> {
        let digit = |number: u32, byte: &u8| number.checked_mul(10)?.checked_add((*byte as char).to_digit(10)?);
        self.rest.bytes()[self.name_at..].iter().try_fold(0, digit).filter(|_| self.is_magic)
    }

    fn strings<'a>(&'a self, base: &'a mut Text) -> [&'a [u8]; 3] {
        path_of(self.start, base);
        [bytes(self.typed), base.bytes(), self.found()]
    }
}

fn is_in_proc(folder: c_int) -> bool {
    let mut path = Text::<8>::new();
    match folder {
        os::AT_FDCWD => sys!(FACCESSAT, folder, c"../fdinfo".as_ptr(), 0) == 0,
        _ => {
            path.fill(|buffer, room| sys!(READLINKAT, os::AT_FDCWD, descriptor_path(folder).c_str(), buffer, room));
            // The links directly in /proc, such as `self`, are ordinary ones.
            path.bytes().starts_with(b"/proc/")
        }
    }
}

/// A file call that the guard may want to hear of.
pub struct Call<'a> {
    pub header: Header,
    pub place: &'a Place,
    pub second_place: Option<&'a Place>,
    pub link_text: Option<Str>,
    pub descriptor: Option<c_int>,
}

impl<'a> Call<'a> {
    pub fn new(op: u32, flags: c_int, mode: u32, place: &'a Place) -> Self {
        let header = Header { op, flags: flags as u32, mode, ..Header::default() };
        Self { header, place, second_place: None, link_text: None, descriptor: None }
    }

    /// Asks first if the call is watched, and afterwards if the fence may be what refused it.
    pub fn mediate(&self, gate: &Gate, is_watched: bool, act: &dyn Fn() -> c_int) -> c_int {
        if is_watched && let Some(result) = self.ask(gate, 0) {
            return result;
        }
        match act() {
            error if error == -os::EACCES || error == -os::EXDEV => {
                self.ask(gate, state::DENIED | crate::bash::completion_state()).unwrap_or(error)
            }
            result => result,
        }
    }

    #[inline(never)]
    fn ask(&self, gate: &Gate, state: u32) -> Option<c_int> {
        let (mut base, mut second_base) = (Text::new(), Text::new());
        let [typed, base, found] = self.place.strings(&mut base);
        let [fourth, fifth, sixth] = match self.second_place {
            Some(place) => place.strings(&mut second_base),
            None => [self.link_text.map_or(&[][..], bytes), b"", b""],
        };
        let strings = [typed, base, found, fourth, fifth, sixth];
        let header = Header { state: self.header.state | state, ..self.header };
        let request = Request { descriptor: self.descriptor, ..Request::new(header, &strings) };
        match client::ask(gate, &request, &mut Text::new()) {
            Answer::Done(result) => Some(result),
            _ => None,
        }
    }
}
