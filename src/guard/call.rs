//! A file call as the hook reports it, and the accesses that it needs.

use super::gate::Request;
use crate::effects::{Access, Manner};
use crate::path::{Canonical, PathValue};
use crate::wire::op;
use nix::unistd::{AccessFlags, access};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub struct FileCall {
    pub op: u32,
    pub flags: i32,
    pub path: PathValue,
    pub second_path: Option<PathValue>,
    pub existed: bool,
}

impl FileCall {
    /// `None` for a request that makes no sense, and `Some(None)` for a pipe or other thing that has no path.
    pub fn read(request: &Request) -> Option<Option<Self>> {
        let place = |[typed, base, found]: &[OsString; 3]| {
            let canonical = found.as_bytes().starts_with(b"/").then(|| Canonical::from_kernel(found))?;
            if canonical.as_bytes().starts_with(b"/memfd:") && canonical.as_bytes().ends_with(b" (deleted)") {
                return None;
            }
            let typed = if typed.is_empty() { canonical.as_path() } else { Path::new(typed) };
            Some(PathValue::leading_to(typed, &Canonical::from_kernel(base), canonical.clone()))
        };
        let (first, rest) = request.strings.split_first_chunk()?;
        let op = request.header.op;
        let second_path = if [op::RENAME, op::LINK].contains(&op) { Some(place(rest.first_chunk()?)?) } else { None };
        Some(place(first).map(|path| Self {
            op,
            flags: request.header.flags as i32,
            existed: path.canonical().exists(),
            path,
            second_path,
        }))
    }

    /// Whether the call needs a new name, and the name is in use.
    pub fn is_name_taken(&self) -> bool {
        let exclusive = libc::O_CREAT | libc::O_EXCL;
        self.existed
            && ([op::MKDIR, op::MKFIFO, op::SYMLINK, op::BIND].contains(&self.op)
                || self.op == op::OPEN && self.flags & exclusive == exclusive)
    }

    pub fn only_reads(&self) -> bool {
        self.op == op::OPEN && self.flags & (libc::O_ACCMODE | libc::O_TRUNC) == 0 && !self.creates()
    }

    pub fn creates(&self) -> bool {
        self.flags & libc::O_CREAT != 0 && !self.existed || self.flags & libc::O_TMPFILE == libc::O_TMPFILE
    }
}

/// One access that a call needs.
pub struct Need {
    pub access: Access,
    pub path: PathValue,
    pub manner: Manner,
}

impl FileCall {
    pub fn needs(&self) -> Vec<Need> {
        let need = |access, path: &PathValue, manner| Need { access, path: path.clone(), manner };
        let moved = |from, to| {
            [
                need(Access::Read, from, Manner::MoveAway),
                need(Access::Delete, from, Manner::MoveAway),
                need(Access::Write, to, Manner::Plant),
            ]
        };
        let (path, has) = (&self.path, |flag| self.flags & flag != 0);
        match (self.op, &self.second_path) {
            (op::OPEN, _) => {
                let writes = has(libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) || self.creates();
                let manner = if has(libc::O_APPEND) && !has(libc::O_TRUNC) { Manner::Append } else { Manner::Plain };
                let read = (!has(libc::O_WRONLY) && !self.creates()).then(|| need(Access::Read, path, Manner::Plain));
                read.into_iter().chain(writes.then(|| need(Access::Write, path, manner))).collect()
            }
            (op::UNLINK, _) => vec![need(Access::Delete, path, Manner::Plain)],
            (op::MKDIR, _) => vec![need(Access::Write, path, Manner::MakeFolder)],
            (op::RENAME, Some(to)) if has(libc::RENAME_EXCHANGE as i32) => {
                moved(path, to).into_iter().chain(moved(to, path)).collect()
            }
            (op::RENAME, Some(to)) => moved(path, to).into(),
            (op::LINK, Some(to)) => {
                vec![need(Access::Read, path, Manner::MoveAway), need(Access::Write, to, Manner::Plant)]
            }
            (op::CHANGE, _) => vec![need(Access::Write, path, Manner::Metadata)],
            (op::CONNECT, _) => vec![need(Access::Connect, path, Manner::Plain)],
            _ => vec![need(Access::Write, path, Manner::Plant)],
        }
    }

    /// Whether the call fails whatever the policy says, so that there is nothing to ask.
    pub(super) fn fails_anyway(&self, needs: &[Need]) -> bool {
        let lacks = |path: &Canonical, flags| access(path.as_path(), flags).is_err();
        let is_parent_closed = |path: &Canonical| path.parent().is_none_or(|parent| lacks(&parent, AccessFlags::W_OK));
        self.is_name_taken()
            || needs.iter().any(|need| {
                let path = need.path.canonical();
                match (need.access, need.manner) {
                    (_, Manner::Metadata) => false,
                    (Access::Read, Manner::MoveAway) => !path.exists(),
                    (Access::Read, _) => lacks(path, AccessFlags::R_OK),
                    (Access::Connect, _) => self.flags == 0 && lacks(path, AccessFlags::W_OK),
                    (Access::Write, Manner::Plain | Manner::Append) if self.existed => lacks(path, AccessFlags::W_OK),
                    (Access::Delete, _) if !path.exists() => true,
                    _ => is_parent_closed(path),
                }
            })
    }
}
