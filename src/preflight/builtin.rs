//! The builtins that move or change the shell.

use super::Projector;
use super::state::State;
use crate::effects::Word;
use bstr::ByteSlice;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// Of the folders that `pushd` remembers.
const DEEPEST_STACK: usize = 16;

impl Projector<'_> {
    /// Follows the builtins that move or change the shell.
    pub(super) fn builtin(&mut self, name: &[u8], arguments: &[Word], state: &mut State) -> Option<State> {
        let values: Vec<_> = arguments.iter().map(|word| word.value().map(OsStr::as_bytes)).collect();
        let is_flag = |value: &&Option<&[u8]>| matches!(value, Some(b"-P" | b"-L" | b"-e" | b"--"));
        let operands: Vec<_> = values.iter().skip_while(is_flag).copied().collect();
        let has = |wanted: &dyn Fn(&[u8]) -> bool| values.iter().any(|value| value.is_none_or(wanted));
        let destination = |target: &[u8]| state.destination(OsStr::from_bytes(target), values.contains(&Some(b"-P")));
        match (name, &operands[..]) {
            (b"cd", []) => return state.enter(state.home.as_ref().and_then(|home| destination(home.as_bytes()))),
            (b"cd", [Some(b"-")]) => return state.enter(state.previous.clone()),
            (b"cd", [Some(target)]) => return state.enter(destination(target)),
            (b"pushd", [Some(target)]) if target.find_byteset("+-") != Some(0) => {
                let destination = destination(target);
                state.stack.drain(..state.stack.len().saturating_sub(DEEPEST_STACK));
                state.stack.push(state.folder.clone());
                return state.enter(destination);
            }
            (b"popd", []) => {
                let destination = state.stack.pop().flatten();
                return state.enter(destination);
            }
            (b"cd", _) => return state.enter(None),
            (b"pushd" | b"popd" | b"dirs", _) => {
                state.stack.clear();
                return if name == b"dirs" { None } else { state.enter(None) };
            }
            (b"exit" | b"return" | b"logout" | b"break" | b"continue", _) | (b"exec", [_, ..]) => {
                state.may_have_exited = true
            }
            // An agent's snapshot of the user's shell does not move it.
            (b"source" | b".", [Some(file)])
                if file.contains_str("/shell-snapshots/") || file.contains_str("/shell_snapshots/") => {}
            (b"source" | b"." | b"enable", _) => state.forget(),
            (b"alias", _) => {
                state.define(values.iter().flatten().filter_map(|v| v.split_str("=").next()).map(Vec::from))
            }
            (b"read" | b"mapfile" | b"printf", _) => values.iter().flatten().for_each(|name| state.assign(name)),
            (b"shopt", _) => state.expands_plainly &= values.first() == Some(&Some(b"-u")),
            (b"set", _) => {
                let has_letter = |letters| {
                    has(&|value| value.find_byteset("-+") == Some(0) && value.find_byteset(letters).is_some())
                };
                state.exits_on_error |= has_letter("e") || has(&|value| value == b"errexit");
                state.expands_plainly &= !has_letter("fBPk") && !has(&|value| matches!(value, b"noglob" | b"physical"));
                // In a restricted shell `cd` and redirections fail.
                let is_short = |value: &[u8]| value.starts_with(b"-") && value.find_byteset("nr").is_some();
                state.may_have_exited |= has(&|value| is_short(value) || matches!(value, b"noexec" | b"restricted"));
            }
            _ => {}
        }
        None
    }
}
