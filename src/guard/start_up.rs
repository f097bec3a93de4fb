//! The user's own start-up files run version managers and read dotfiles anywhere. They load without a question.
//!
//! The trust lasts only until the shell turns to its commands, or to anything that a guarded command could have written.

use super::gate::Request;
use super::identity::Executable;
use crate::effects::{Access, Manner};
use crate::judge::{Finding, Subject};
use crate::path::{Canonical, Last, below};
use crate::policy::{CREDENTIALS, Layer, Policy, Verdict};
use crate::text::matches_wildcard;
use crate::wire::state;
use bstr::ByteSlice;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// A start-up file may start a shell or tmux of its own, which must not stay trusted.
const LONGEST_START: Duration = Duration::from_secs(10);
const MOST_SOURCED: usize = 128;
const START_UP_FILES: [&str; 5] = [".bashrc", ".bash_profile", ".bash_login", ".profile", ".bash_aliases"];

#[derive(Default)]
pub struct StartUp {
    began: OnceLock<Instant>,
    is_over: AtomicBool,
    sourced: OnceLock<Vec<Canonical>>,
}

impl StartUp {
    pub fn note(&self, request: &Request) {
        if request.has(state::STARTING_UP) {
            self.began.get_or_init(Instant::now);
        } else if request.has(state::STARTED_UP) || self.began.get().is_none() {
            self.is_over.store(true, SeqCst);
        }
    }

    pub fn note_open(&self, request: &Request, path: &Canonical, policy: &Policy) {
        let is_read = request.header.flags as i32 & libc::O_ACCMODE == 0;
        if request.has(state::STARTING_UP)
            && is_read
            && path.as_path().is_file()
            && !path.as_path().starts_with("/proc")
            && !policy.is_installed(path)
        {
            self.is_over.store(true, SeqCst);
        }
    }

    pub fn note_exec(&self, executable: &Executable, replaces_shell: bool) {
        if replaces_shell || executable.name.is_none() {
            self.is_over.store(true, SeqCst);
        }
    }

    pub fn excuses(&self, finding: &Finding, policy: &Policy) -> bool {
        let &Subject::Path { access, ref path, manner, is_whole_tree, .. } = &finding.subject else { return false };
        let path = path.canonical();
        if finding.verdict() != Verdict::Ask
            || !matches!(finding.ruling.layer, Layer::Fallback | Layer::BuiltIn)
            || policy.workspace().contains(path)
        {
            return false;
        }
        if self.is_over.load(SeqCst) || self.began.get().is_none_or(|began| began.elapsed() > LONGEST_START) {
            return access == Access::Read
                && (finding.actor.is_shell || ["source", "."].contains(&&*finding.actor.name))
                && finding.ruling.layer == Layer::Fallback
                && self.sourced(policy).contains(path);
        }
        let is_own_state = below(path.as_bytes(), policy.places().home.as_bytes())
            .is_some_and(|rest| rest.starts_with(b"."))
            || path.as_path().starts_with("/run/user");
        let is_agent_note = path.name().as_bytes().contains_str("agent") || path.name() == "environment";
        let is_sweeping =
            is_whole_tree && manner != Manner::MoveAway && path.parent().as_ref() == Some(&policy.places().home);
        access == Access::Read
            || access == Access::Connect
            || is_own_state && !is_sweeping && (finding.ruling.name != CREDENTIALS || is_agent_note)
    }

    /// The files that the start-up files name after `source`. Agents load `~/.bashrc` from their own commands.
    fn sourced(&self, policy: &Policy) -> &[Canonical] {
        self.sourced.get_or_init(|| {
            let home = &policy.places().home;
            let mut files: Vec<_> = START_UP_FILES.iter().map(|name| home.resolve(name, Last::Follow)).collect();
            let mut next = 0;
            let mut variables = Variables::from([("HOME".into(), vec![home.as_bytes().into()])]);
            while let Some(file) = files.get(next).filter(|_| next < MOST_SOURCED) {
                let text = (file.as_path().is_file() && policy.is_installed(file))
                    .then(|| std::fs::read(file).ok())
                    .flatten()
                    .unwrap_or_default();
                for found in sourced_by(&text, &mut variables) {
                    files.extend((!files.contains(&found)).then_some(found));
                }
                next += 1;
            }
            files
        })
    }
}

/// The paths that each variable may hold.
type Variables = HashMap<Vec<u8>, Vec<Vec<u8>>>;

/// Follows plain assignments and `for` loops, as dotfiles use them to name their parts. Anything else is left to ask.
fn sourced_by(text: &[u8], variables: &mut Variables) -> Vec<Canonical> {
    let lines = text.lines().filter(|line| !line.trim_ascii_start().starts_with(b"#"));
    let mut sourced = Vec::new();
    for statement in lines.flat_map(|line| line.split_str(";")) {
        let statement = statement.replace("\"", "").replace("'", "");
        let words: Vec<_> = statement.fields_with(char::is_whitespace).collect();
        let paths = |words: &[&[u8]]| words.iter().flat_map(|word| paths_in(word, variables)).collect::<Vec<_>>();
        for pair in words.windows(2).filter(|pair| matches!(pair[0], b"." | b"\\." | b"source")) {
            sourced.extend(paths(&pair[1..]).iter().map(|path| Canonical::new(OsStr::from_bytes(path))));
        }
        let assigned = match &words[..] {
            [b"for", name, b"in", values @ ..] => Some((*name, paths(values))),
            [word] | [b"export", word] => word.split_once_str("=").map(|(name, value)| (name, paths(&[value]))),
            _ => None,
        };
        variables.extend(assigned.map(|(name, paths)| (name.into(), paths)));
    }
    sourced
}

/// Expands a leading `~` or variable, and stars in the last part. Those need their folder read too.
fn paths_in(word: &[u8], variables: &Variables) -> Vec<Vec<u8>> {
    let (first, rest) = word.split_at(word.find_byte(b'/').unwrap_or(word.len()));
    let name = if first == b"~" { b"HOME" } else { first.trim_with(|letter| "${}".contains(letter)) };
    let starts = match first {
        [] => vec![Vec::new()],
        [b'~' | b'$', ..] => variables.get(name).cloned().unwrap_or_default(),
        _ => Vec::new(),
    };
    let matches = |path: Vec<u8>| match path.rsplit_once_str("/").filter(|(_, last)| last.contains(&b'*')) {
        Some((folder, _)) => {
            let entries = std::fs::read_dir(OsStr::from_bytes(folder)).into_iter().flatten().flatten();
            let paths = entries.map(|entry| entry.path().into_os_string().into_vec());
            paths.filter(|entry| matches_wildcard(&path, entry)).take(MOST_SOURCED).chain([folder.into()]).collect()
        }
        None => vec![path],
    };
    starts.into_iter().flat_map(|start| matches([&start, rest].concat())).collect()
}
