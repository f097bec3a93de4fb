//! Temporary files. libc makes them by an inner route, where the guard could not lend them.

use crate::open::{Stream, open_at, wrap};
use crate::os::{self, AT_FDCWD, Str, finish};
use crate::text::bytes;
use crate::{entries, export, libc, sys};
use core::ffi::{c_char, c_int};

/// Replaces the six `X` before the suffix until `create` finds the name free.
fn with_fresh_name(template: *mut c_char, suffix: c_int, create: &dyn Fn() -> c_int) -> c_int {
    const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let name = bytes(template);
    let start = usize::try_from(suffix).ok().and_then(|suffix| name.len().checked_sub(suffix + 6));
    let Some(start) = start.filter(|&start| name[start..].starts_with(b"XXXXXX")) else { return -os::EINVAL };
    for _ in 0..1000 {
        let mut random = [0u8; 6];
        sys!(GETRANDOM, random.as_mut_ptr(), random.len(), 0);
        for (index, byte) in random.iter().enumerate() {
            // SAFETY: these are the six letters found above, in a template that the caller lets libc write.
            unsafe { template.add(start + index).write(LETTERS[*byte as usize % LETTERS.len()] as c_char) };
        }
        let result = create();
        if result != -os::EEXIST {
            return result;
        }
    }
    -os::EEXIST
}

fn make_file(template: *mut c_char, suffix: c_int, flags: c_int) -> c_int {
    let flags = flags & !os::O_WRONLY | os::O_RDWR | os::O_CREAT | os::O_EXCL;
    with_fresh_name(template, suffix, &|| open_at(AT_FDCWD, template, flags, 0o600))
}

export! {
    fn mkstemp as mkstemp64(template: *mut c_char) -> c_int {
        finish(make_file(template, 0, 0))
    }
    fn mkostemp as mkostemp64(template: *mut c_char, flags: c_int) -> c_int {
        finish(make_file(template, 0, flags))
    }
    fn mkstemps as mkstemps64(template: *mut c_char, suffix: c_int) -> c_int {
        finish(make_file(template, suffix, 0))
    }
    fn mkostemps as mkostemps64(template: *mut c_char, suffix: c_int, flags: c_int) -> c_int {
        finish(make_file(template, suffix, flags))
    }
    fn mkdtemp(template: *mut c_char) -> *mut c_char {
        let made = with_fresh_name(template, 0, &|| entries::make_folder(AT_FDCWD, template, 0o700));
        if finish(made) < 0 { core::ptr::null_mut() } else { template }
    }
    fn tmpfile as tmpfile64() -> Stream {
        let mut template = *b"/tmp/tmpfXXXXXX\0";
        let descriptor = make_file(template.as_mut_ptr().cast(), 0, 0);
        wrap(descriptor, || {
            entries::remove_at(AT_FDCWD, template.as_ptr().cast(), 0);
            libc!(fdopen(descriptor => c_int, c"w+".as_ptr() => Str) -> Stream)
        })
    }
}
