//! C strings and lists of them, without allocation.

use crate::os::{Str, StrList};
use core::ffi::CStr;
use core::mem::MaybeUninit;

/// The bytes of a string that libc's caller passed. Null reads as empty.
pub fn bytes<'a>(string: Str) -> &'a [u8] {
    // SAFETY: the callers of the exported functions promise C strings that outlive the call.
    if string.is_null() { b"" } else { unsafe { CStr::from_ptr(string) }.to_bytes() }
}

/// The strings before the list's null. A null list is empty.
pub fn list<'a>(strings: StrList) -> &'a [Str] {
    if strings.is_null() {
        return &[];
    }
    // SAFETY: argv and envp end with a null pointer, and nothing past it is read.
    unsafe { core::slice::from_raw_parts(strings, (0..).take_while(|&at| !(*strings.add(at)).is_null()).count()) }
}

/// The value of a `NAME=value` string, if it has this name.
pub fn value_of<'a>(variable: Str, name: &str) -> Option<&'a [u8]> {
    // SAFETY: a C string has at least its NUL. Looking at one byte spares measuring every variable.
    if unsafe { *variable } as u8 != name.as_bytes()[0] {
        return None;
    }
    bytes(variable).strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

/// A C string on the stack. What does not fit is dropped and remembered.
pub struct Text<const SIZE: usize = 4096> {
    storage: [MaybeUninit<u8>; SIZE],
    length: usize,
    pub overflowed: bool,
}

impl<const SIZE: usize> Text<SIZE> {
    #[inline(always)]
    pub const fn new() -> Self {
        Self { storage: [MaybeUninit::uninit(); SIZE], length: 0, overflowed: false }
    }

    pub fn room(&self) -> usize {
        SIZE - 1 - self.length
    }

    pub fn push(&mut self, more: &[u8]) -> &mut Self {
        let fitting = more.len().min(self.room());
        self.overflowed |= fitting < more.len();
        // SAFETY: `fitting` bytes are left in the storage, and `more` cannot borrow from it.
        unsafe { more.as_ptr().copy_to_nonoverlapping(self.storage.as_mut_ptr().add(self.length).cast(), fitting) };
        self.length += fitting;
        self
    }

    pub fn push_number(&mut self, number: u32) -> &mut Self {
        if number >= 10 {
            self.push_number(number / 10);
        }
        self.push(&[b'0' + (number % 10) as u8])
    }

    pub fn truncate(&mut self, length: usize) -> &mut Self {
        self.length = self.length.min(length);
        self
    }

    /// Replaces the text with what a system call writes. It gets the address and the room, and returns the length.
    pub fn fill(&mut self, call: impl FnOnce(*mut u8, usize) -> i32) -> bool {
        let length = call(self.storage.as_mut_ptr().cast(), SIZE - 1);
        self.length = (length.max(0) as usize).min(SIZE - 1);
        length >= 0
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the first `length` bytes have been written.
        unsafe { core::slice::from_raw_parts(self.storage.as_ptr().cast(), self.length) }
    }

    pub fn c_str(&mut self) -> Str {
        self.storage[self.length].write(0);
        self.storage.as_ptr().cast()
    }
}
