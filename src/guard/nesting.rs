//! The variable that ties processes to their guard, and what a guarded-bash does when it finds one.

use super::program::{find_bash, system_bash};
use crate::context::{CONFIG_VARIABLE, PROFILE_VARIABLE, Process, WORKSPACE_VARIABLE};
use crate::fence::{ABI_VARIABLE, Entries};
use crate::path::Canonical;
use crate::policy::{MODE_VARIABLE, Policy, Situation};
use crate::sys::Signals;
use crate::wire::{GATE_LIMIT, GATE_SEPARATOR, GATE_VARIABLE, SOCKET_SEPARATOR, TICKET_VARIABLE, entry, mode};
use anyhow::Result;
use bstr::ByteSlice;
use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

const SETTINGS: [&str; 5] = [CONFIG_VARIABLE, WORKSPACE_VARIABLE, PROFILE_VARIABLE, MODE_VARIABLE, ABI_VARIABLE];
const FOLDERS: [&str; 3] = ["HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];

#[derive(Clone)]
pub struct Gate {
    sockets: Vec<u8>,
    hook: Vec<u8>,
    entries: Vec<u8>,
}

fn digest(variables: &[&str]) -> String {
    let mut hasher = DefaultHasher::new();
    variables.iter().for_each(|name| std::env::var_os(name).hash(&mut hasher));
    format!("{:08x}", hasher.finish() as u32)
}

impl Gate {
    pub(super) fn new(socket: Vec<u8>, hook: &Canonical, watched: &mut Entries, enclosing: Option<&Self>) -> Self {
        let sockets = [&socket].into_iter().chain(enclosing.map(|gate| &gate.sockets)).cloned().collect::<Vec<_>>();
        enclosing.inspect(|gate| watched.add_enclosing(&gate.entries));
        watched.push(entry::SETTINGS, (digest(&SETTINGS) + &digest(&FOLDERS)).as_bytes());
        Self { sockets: sockets.join(&SOCKET_SEPARATOR), hook: hook.as_bytes().into(), entries: Vec::new() }
            .watching(watched)
    }

    /// All that a held shell needs to know.
    pub(super) fn bare(socket: &[u8], hook: &Canonical) -> Self {
        Self { sockets: socket.into(), hook: hook.as_bytes().into(), entries: Vec::new() }
    }

    pub(super) fn value(&self, mode: &[u8]) -> Vec<u8> {
        [mode, &self.sockets, &self.hook, &self.entries].join(&GATE_SEPARATOR)
    }

    pub(super) fn watching(&self, watched: &Entries) -> Self {
        Self {
            entries: watched.encode(GATE_LIMIT.saturating_sub(self.sockets.len() + self.hook.len() + 4)),
            ..self.clone()
        }
    }

    /// The guard that this process runs under. The hook hides the variable from a program that loads it.
    pub fn enclosing() -> Option<Self> {
        let hidden = || crate::sys::is_dynamically_linked().then(|| Process::current().variable(GATE_VARIABLE))?;
        let value = std::env::var_os(GATE_VARIABLE).or_else(hidden)?;
        let mut fields = value.as_bytes().splitn(4, |&byte| byte == GATE_SEPARATOR).skip(1).map(Vec::from);
        Some(Self { sockets: fields.next()?, hook: fields.next()?, entries: fields.next()? })
    }

    /// Whether a new guard would add nothing. Under the name `bash` it is only a shell, whatever the home.
    pub(super) fn has_same_settings(&self, arguments: &[OsString]) -> bool {
        let is_named = arguments.first().is_some_and(|name| name.as_bytes().ends_with(b"guarded-bash"));
        let own = digest(&SETTINGS) + &if is_named { digest(&FOLDERS) } else { String::new() };
        entry::all(&self.entries).any(|(kind, text)| kind == entry::SETTINGS && text.starts_with(own.as_bytes()))
    }

    /// The given variables, with this gate in place of any other.
    pub(super) fn environment(&self, given: impl Iterator<Item = (OsString, OsString)>, mode: &[u8]) -> Vec<OsString> {
        let assignment = |name: &[u8], value: &[u8]| OsString::from_vec([name, b"=", value].concat());
        let mut preloads = Vec::new();
        let mut variables = Vec::new();
        for (name, value) in given.filter(|(name, _)| name != GATE_VARIABLE && name != TICKET_VARIABLE) {
            match name == "LD_PRELOAD" {
                true => {
                    preloads = value
                        .as_bytes()
                        .split_str(":")
                        .filter(|path| !path.is_empty() && !super::HookFile::is_one(path))
                        .map(Vec::from)
                        .collect()
                }
                false => variables.push(assignment(name.as_bytes(), value.as_bytes())),
            }
        }
        preloads.extend((mode != [mode::FOREIGN]).then(|| self.hook.clone()));
        let preload = (!preloads.is_empty()).then(|| assignment(b"LD_PRELOAD", &preloads.join(&b':')));
        [assignment(GATE_VARIABLE.as_bytes(), &self.value(mode))].into_iter().chain(preload).chain(variables).collect()
    }
}

pub fn split_variable(variable: &OsString) -> Option<(OsString, OsString)> {
    let (name, value) = variable.as_bytes().split_once_str("=")?;
    Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(value).into()))
}

/// Becomes bash under the guard that is already there. Fences nest only 16 deep, and scripts nest deeper.
pub fn join(gate: &Gate, arguments: &[OsString], mask: Signals) -> Result<Infallible> {
    let built_in = || Policy::load(&Situation { reads_files: false, ..Situation::here(nix::unistd::Pid::parent()) });
    let bash = CString::new(system_bash().map_or_else(|| find_bash(&built_in()?), Ok)?.as_bytes())?;
    let c_strings =
        |list: &[OsString]| list.iter().map(|text| CString::new(text.as_bytes())).collect::<Result<Vec<_>, _>>();
    let environment = c_strings(&gate.environment(std::env::vars_os(), &[mode::PLAIN]))?;
    mask.set_as_mask();
    Ok(nix::unistd::execve(&bash, &c_strings(arguments)?, &environment)?)
}
