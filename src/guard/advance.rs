//! The execs that are judged in advance, as a class, because a question would cost more than the program's work.

use super::program::{Linkage, Program};
use crate::context::paths_on_path;
use crate::effects::Access;
use crate::fence::{Entries, Plan};
use crate::path::Canonical;
use crate::policy::Policy;
use crate::wire::entry;
use std::os::unix::ffi::OsStrExt;

/// They open no file of the user's and start nothing.
const INERT: [&str; 12] =
    ["true", "false", "echo", "printf", "sleep", "seq", "basename", "dirname", "expr", "tr", "uname", "nproc"];
/// The judge looks only at the paths that their words name, and they remove none. They keep the hook and the fence.
const CONFINED: [&str; 24] = [
    "cat",
    "ls",
    "wc",
    "head",
    "tail",
    "grep",
    "sed",
    "awk",
    "sort",
    "uniq",
    "cut",
    "nl",
    "cmp",
    "diff",
    "date",
    "stat",
    "id",
    "readlink",
    "realpath",
    "md5sum",
    "sha256sum",
    "tee",
    "mkdir",
    "touch",
];
const CONFINED_GIT: &str = "git status,git diff,git log,git show,git rev-parse,git ls-files";

/// `name` is the table's.
pub fn is_listed(name: &str) -> bool {
    INERT.into_iter().chain(CONFINED).chain(CONFINED_GIT.split(',')).any(|listed| listed == name)
}

pub fn list(entries: &mut Entries, policy: &Policy, plan: &Plan) {
    let system = Canonical::from_kernel("/usr/bin");
    let free = policy.unconditional_programs(&system, &[&INERT[..], &CONFINED].concat());
    for (kind, names) in [(entry::INERT, &INERT[..]), (entry::CONFINED, &CONFINED)] {
        let names: Vec<_> = names.iter().copied().filter(|name| free.contains(name)).collect();
        entries.push(kind, system.entry(names.join(",")).as_bytes());
    }

    // Unlike those, git may lie anywhere and be built in any way.
    let Some(typed) = paths_on_path("git").find(|path| path.is_absolute() && path.is_file()) else { return };
    let git = Canonical::new(&typed);
    let is_free = |folder| !policy.unconditional_programs(&folder, &["git"]).is_empty();
    if plan.opening_for(Access::Read, &git).is_some()
        && plan.opening_for(Access::Write, &Canonical::from_kernel(&typed)).is_none()
        && git.parent().is_some_and(is_free)
        && policy.is_installed(&git)
        && Program::inspect(&git).linkage == Linkage::Hooked
    {
        entries.push(entry::CONFINED, typed.with_file_name(CONFINED_GIT).as_os_str().as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::effects::{Table, Trait, Word};

    #[test]
    fn the_table_finds_nothing_in_them_that_the_hook_does_not_check() {
        let lines = INERT.into_iter().chain(CONFINED).chain(CONFINED_GIT.split(','));
        for line in lines {
            let words: Vec<_> = line.split(' ').chain(["a", "b", "c"]).map(|word| Word::Known(word.into())).collect();
            let effects = Table::default().effects(line.split(' ').next(), &words);
            let is_named = |path: &std::ffi::OsStr| [".", "a", "b", "c"].iter().any(|word| path == *word);
            assert_eq!(effects.entry, line);
            assert!(
                effects.started.is_empty() && !effects.has(Trait::Removes) && !effects.has(Trait::Interpreter),
                "{line}"
            );
            assert!(effects.uses.iter().all(|used| used.access != Access::Delete && is_named(&used.path)), "{line}");
            assert!(effects.uses.is_empty() || !INERT.contains(&line), "{line}");
        }
    }
}
