//! What `/proc` says of a process. It may be gone at any moment, so every answer is optional.

use crate::path::Canonical;
use bstr::ByteSlice;
use nix::unistd::Pid;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Process(pub Pid);

pub struct Status {
    pub is_stopped: bool,
    pub is_dead: bool,
    pub parent: Process,
    pub group: Pid,
    pub session: Pid,
    /// The group that has its terminal.
    pub foreground: Pid,
    /// It is a fork, such as a subshell, that has not exec'd.
    pub is_fork: bool,
    /// With the pid, this tells a process from a later one.
    pub started: u64,
    /// Where its arguments lie in its memory, which each exec changes.
    pub arguments_at: [u64; 2],
}

impl Process {
    pub fn current() -> Self {
        Self(Pid::this())
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let numbered = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw).map(Self);
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(numbered)
    }

    pub fn file(self, name: impl std::fmt::Display) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    pub fn status(self) -> Option<Status> {
        const FORKED_WITHOUT_EXEC: u32 = 0x40;
        let text = fs::read(self.file("stat")).ok()?;
        let fields: Vec<_> = text.rsplit_once_str(") ")?.1.to_str().ok()?.split(' ').collect();
        let pid = |index: usize| fields.get(index)?.parse().ok().map(Pid::from_raw);
        Some(Status {
            is_stopped: ["T", "t"].contains(&fields[0]),
            is_dead: ["Z", "X"].contains(&fields[0]),
            parent: Self(pid(1)?),
            group: pid(2)?,
            session: pid(3)?,
            foreground: pid(5)?,
            is_fork: fields.get(6)?.parse::<u32>().ok()? & FORKED_WITHOUT_EXEC != 0,
            started: fields.get(19)?.parse().ok()?,
            arguments_at: [45, 46].map(|index| fields.get(index).and_then(|field| field.parse().ok()).unwrap_or(0)),
        })
    }

    pub fn is_alive(self) -> bool {
        self.status().is_some_and(|status| !status.is_dead)
    }

    /// The file that it is waiting to read from.
    pub fn awaited_file(self) -> Option<Canonical> {
        let call = fs::read_to_string(self.file("syscall")).ok()?;
        let descriptor = call.strip_prefix(&format!("{} 0x", libc::SYS_read))?.split(' ').next()?;
        self.link(format!("fd/{}", u32::from_str_radix(descriptor, 16).ok()?))
    }

    /// This process, its parent, and so on.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |process| {
            process.status().map(|status| status.parent).filter(|p| p.0.as_raw() > 0)
        })
    }

    /// All processes below this one, each after its parent.
    pub fn descendants(self) -> Vec<Self> {
        let parents: Vec<_> = Self::all()
            .filter_map(|process| Some((process, process.status().filter(|s| !s.is_dead)?.parent)))
            .collect();
        let mut found = vec![self];
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            found.extend(parents.iter().filter(|(_, own)| *own == parent).map(|(child, _)| child));
            next += 1;
        }
        found.split_off(1)
    }

    pub fn link(self, name: impl std::fmt::Display) -> Option<Canonical> {
        fs::read_link(self.file(name)).ok().filter(|target| target.is_absolute()).map(Canonical::from_kernel)
    }

    pub fn arguments(self) -> Vec<OsString> {
        self.strings("cmdline")
    }

    /// As it was when the program started.
    pub fn environment(self) -> Vec<OsString> {
        self.strings("environ")
    }

    pub fn variable(self, name: &str) -> Option<OsString> {
        value_in(&self.environment(), name).map(Into::into)
    }

    fn strings(self, file: &str) -> Vec<OsString> {
        let text = fs::read(self.file(file)).unwrap_or_default();
        let strings =
            text.strip_suffix(b"\0").map(|text| text.split_str("\0").map(|string| OsStr::from_bytes(string).into()));
        strings.into_iter().flatten().collect()
    }

    /// An octal field of a file made of `Name: value` lines, such as `Umask` in `status`.
    pub fn octal_field(self, file: impl std::fmt::Display, name: &str) -> Option<u32> {
        let text = fs::read(self.file(file)).ok()?;
        let value = text.lines().find_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b":"))?;
        u32::from_str_radix(value.trim_ascii().to_str().ok()?, 8).ok()
    }
}

pub fn value_in<'a>(environment: &'a [OsString], name: &str) -> Option<&'a OsStr> {
    let value = |variable: &'a OsString| variable.as_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=");
    environment.iter().find_map(value).map(OsStr::from_bytes)
}
