//! Tells from a program's first bytes whether the hook will work in it.

use crate::context::programs_on_path;
use crate::path::Canonical;
use crate::policy::Policy;
use anyhow::{Context, Result};
use bstr::ByteSlice;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Hooked,
    /// Static, or written in Go, which makes its own system calls. It still hands the preload on.
    Unhooked,
    /// Its loader would complain of the hook.
    Foreign,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub linkage: Linkage,
    /// From a `#!` line.
    pub interpreter: Option<Canonical>,
}

const OWN_MACHINE: u16 = if cfg!(target_arch = "x86_64") { libc::EM_X86_64 } else { libc::EM_AARCH64 };

fn head(path: &Canonical) -> Option<([u8; 4096], usize)> {
    let mut head = [0; 4096];
    let length = File::open(Some(path).filter(|path| path.as_path().is_file())?).ok()?.read(&mut head).ok()?;
    Some((head, length))
}

fn elf_linkage(head: &[u8]) -> Option<Linkage> {
    let number = |at: usize, size: usize| {
        Some(head.get(at..at + size)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    };
    head.strip_prefix(b"\x7fELF")?;
    if number(4, 1)? != usize::from(libc::ELFCLASS64) || number(18, 2)? != usize::from(OWN_MACHINE) {
        return Some(Linkage::Foreign);
    }
    let (table, entry_size, entries) = (number(32, 8)?.min(head.len()), number(54, 2)?, number(56, 2)?);
    let kinds: Vec<_> = (0..entries).map(|index| number(table + index * entry_size, 4)).collect::<Option<_>>()?;
    let is_go = head.contains_str(b"\x04\0\0\0Go\0\0");
    Some(if kinds.contains(&(libc::PT_INTERP as usize)) && !is_go { Linkage::Hooked } else { Linkage::Unhooked })
}

impl Program {
    pub fn inspect(path: &Canonical) -> Self {
        let linkage = |head: Option<([u8; 4096], usize)>| {
            head.and_then(|(head, length)| elf_linkage(&head[..length])).unwrap_or(Linkage::Hooked)
        };
        let named = |(head, length): ([u8; 4096], usize)| {
            let name = head[..length]
                .strip_prefix(b"#!")?
                .lines()
                .next()?
                .fields_with(|letter| letter == ' ' || letter == '\t')
                .next()?;
            name.starts_with(b"/").then(|| Canonical::new(OsStr::from_bytes(name)))
        };
        let own = head(path);
        let interpreter = own.and_then(named);
        Self { linkage: linkage(interpreter.as_ref().map_or(own, head)), interpreter }
    }
}

/// Whether it is a real bash that loads the hook and, if so, whether its loader is glibc's.
fn usable_bash(path: &Canonical) -> Option<bool> {
    let is_guarded_bash = |size| {
        crate::sys::is_dynamically_linked() && std::fs::metadata("/proc/self/exe").is_ok_and(|own| own.len() == size)
    };
    let file = path.as_path().metadata().ok().filter(|_| path.name() != "guarded-bash")?;
    let is_plain = file.mode() & 0o111 != 0 && file.mode() & 0o6000 == 0 && !is_guarded_bash(file.len());
    let (head, length) = head(path).filter(|_| is_plain)?;
    (elf_linkage(&head[..length])? == Linkage::Hooked).then(|| head.contains_str("/ld-linux"))
}

/// The first usable `bash` on PATH, if that is the system's, which needs no policy to vouch for it.
pub fn system_bash() -> Option<Canonical> {
    let (bash, has_glibc) =
        programs_on_path("bash").find_map(|path| usable_bash(&path).map(|is_glibc| (path, is_glibc)))?;
    (has_glibc && matches!(bash.as_bytes(), b"/usr/bin/bash" | b"/bin/bash")).then_some(bash)
}

/// The first installed `bash` on PATH that loads the hook and is not a guarded-bash.
pub fn find_bash(policy: &Policy) -> Result<Canonical> {
    let found = policy.installed_on_path("bash").find(|path| usable_bash(path).is_some());
    found.context("no bash that can load the hook was found on PATH, in /usr/bin or in /bin")
}
