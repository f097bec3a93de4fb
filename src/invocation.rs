//! Reads a shell's arguments as bash does, to learn what it will run. They are passed on unchanged.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Invocation {
    pub source: Source,
    pub forces_interactive: bool,
    /// `-n`, `-D`, `--version` and the like: no command will run.
    pub runs_nothing: bool,
    pub asks_version: bool,
    pub exits_on_error: bool,
    /// Some option changes how words expand or how `cd` moves.
    pub changes_expansion: bool,
    pub is_login: bool,
    pub is_restricted: bool,
    /// An option such as `-o` takes a value, which bash may reject.
    pub has_option_value: bool,
}

/// The index is that of the argument, not counting the shell's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    Text(usize),
    File(usize),
    #[default]
    Stdin,
}

const PLAIN_LONG_OPTIONS: [&str; 7] = ["debug", "debugger", "noediting", "noprofile", "norc", "posix", "verbose"];

impl Invocation {
    pub fn parse<Word: AsRef<OsStr>>(arguments: &[Word]) -> Self {
        let word = |index: usize| arguments.get(index).map(|word| word.as_ref().as_bytes());
        let mut this = Self::default();
        let mut next = 0;
        // Long options come first, and take one dash as well as two.
        while let Some(name) = word(next).and_then(|word| word.strip_prefix(b"--").or_else(|| word.strip_prefix(b"-")))
        {
            match name {
                b"init-file" | b"rcfile" => (next, this.has_option_value) = (next + 1, true),
                b"restricted" => this.is_restricted = true,
                b"login" => this.is_login = true,
                b"version" => (this.asks_version, this.runs_nothing) = (true, true),
                b"help" | b"dump-strings" | b"dump-po-strings" | b"pretty-print" => this.runs_nothing = true,
                _ if PLAIN_LONG_OPTIONS.iter().any(|known| known.as_bytes() == name) => {}
                _ => break,
            }
            next += 1;
        }

        let (mut wants_text, mut wants_stdin, mut only_checks) = (false, false, false);
        while let Some([sign @ (b'-' | b'+'), letters @ ..]) = word(next) {
            next += 1;
            if *sign == b'-' && (letters.is_empty() || letters == b"-") {
                break;
            }
            let on = *sign == b'-';
            for letter in letters {
                this.has_option_value |= b"oO".contains(letter);
                let value = if b"oO".contains(letter) { word(next).inspect(|_| next += 1) } else { None };
                match (letter, value.unwrap_or_default()) {
                    (b'c', _) => wants_text = true,
                    (b's', _) => wants_stdin = true,
                    (b'i', _) => this.forces_interactive = on,
                    (b'r', _) => this.is_restricted = on,
                    (b'l', _) => this.is_login = true,
                    (b'n', _) | (b'o', b"noexec") => only_checks = on,
                    (b'e', _) | (b'o', b"errexit") => this.exits_on_error = on,
                    (b'f' | b'B' | b'P' | b'k' | b'O', _) | (b'o', b"noglob" | b"braceexpand" | b"physical") => {
                        this.changes_expansion = true;
                    }
                    (b'o' | b'a' | b'b' | b'h' | b'm' | b'p' | b't' | b'u' | b'v' | b'x', _) => {}
                    (b'C' | b'E' | b'H' | b'T' | b'I' | b'V', _) => {}
                    _ => this.runs_nothing = true,
                }
            }
        }

        this.runs_nothing |= only_checks && !this.forces_interactive;
        match (word(next).is_some(), wants_text) {
            (true, true) => this.source = Source::Text(next),
            (true, false) if !wants_stdin => this.source = Source::File(next),
            (false, true) => this.runs_nothing = true,
            _ => {}
        }
        this
    }

    /// Whether the shell takes line after line from someone. `bash -i -c` runs one text and does not.
    pub fn is_interactive(&self, stdin_is_terminal: impl FnOnce() -> bool) -> bool {
        self.source == Source::Stdin && (self.forces_interactive || stdin_is_terminal())
    }
}
