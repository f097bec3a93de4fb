//! What the hook and the guard say to each other. Both compile this file.
//!
//! A request is a [`Header`] and NUL-terminated strings. A reply is a kind, a value and perhaps a descriptor or text.
#![allow(dead_code, reason = "each side uses its own half")]

/// Holds `MODE|SOCKETS|HOOK|ENTRIES`. Each entry is a letter from [`entry`], two letters of length, and its text.
pub const GATE_VARIABLE: &str = "GUARDED_BASH_GATE";
pub const GATE_SEPARATOR: u8 = b'|';
/// Guards may be nested, and each has a socket.
pub const SOCKET_SEPARATOR: u8 = b',';
/// With this much, the hook's data just fits one page. A second costs each program a mapping.
pub const GATE_LIMIT: usize = 2720;
/// Far above the kernel's limit on arguments and environment.
pub const LONGEST_REQUEST: usize = 64 << 20;
/// Tells `guarded-bash` to stand in for a command that the guard starts. Holds `NUMBER@SOCKET`.
pub const TICKET_VARIABLE: &str = "GUARDED_BASH_TICKET";
/// The mode of a file that `fopen` opens. The kernel ignores the high bit.
pub const STREAM_MODE: u32 = 1 << 20 | 0o666;
pub const REFUSED_STATUS: i32 = 126;
pub const GUARD_IS_GONE: &[u8] = b"guarded-bash: refused: the guard is gone, and nothing may run without it.\n";
/// SIGSTKFLT, which Linux never raises. Under an interactive shell a refused command dies of it.
pub const REFUSED_SIGNAL: i32 = 16;

/// How one process is watched.
pub mod mode {
    pub const PLAIN: u8 = b'p';
    /// The shell that the guard started, which says whether it is still reading start-up files.
    pub const FIRST_SHELL: u8 = b'1';
    /// That shell, before the guard is ready for it. The true letter of its first option follows.
    pub const HELD: u8 = b'0';
    /// Started by that shell's commands, not by its start-up files.
    pub const AFTER_START_UP: u8 = b'2';
    /// The guard has judged all that this program will do.
    pub const JUDGED: u8 = b'j';
    /// Removals in the workspace are reported first, so that the guard can keep a copy.
    pub const REMOVER: u8 = b'k';
    /// `man`, whose seccomp filter would keep its formatters from reaching the guard, and is switched off.
    pub const MAN: u8 = b'm';
    /// The program starts others behind the hook's back, so each of them asks about itself as it loads.
    pub const UNSEEN: u8 = b'u';
    /// The program cannot load the hook.
    pub const FOREIGN: u8 = b'x';
}

/// When to turn to the guard before the kernel has refused.
pub mod entry {
    /// Reading a file whose name contains the text.
    pub const READ_NAME: u8 = b'n';
    /// Reading a path that contains the text. Paths are matched with a `/` added.
    pub const READ_PATH: u8 = b'r';
    /// Changing a path that contains the text, or a folder above a text that is absolute.
    pub const WRITE_PATH: u8 = b'w';
    /// Changing a path that ends with the text.
    pub const WRITE_END: u8 = b'e';
    /// Modes, owners and times are free below this folder.
    pub const FREE_FOLDER: u8 = b'f';
    /// A workspace folder, which is free as well.
    pub const WORKSPACE: u8 = b'W';
    /// A nested guard's workspace, which the outer guard may not count as free.
    pub const INNER_WORKSPACE: u8 = b'V';
    /// Only shells report their files.
    pub const SHELLS_ONLY: u8 = b's';
    /// Programs that are allowed whatever their arguments: `FOLDER/NAME,NAME…`. `/usr/bin` stands for `/bin` too.
    pub const INERT: u8 = b'a';
    /// The same, while their words name only unwatched paths in the workspace. A name may be `NAME SUBCOMMAND`.
    pub const CONFINED: u8 = b'c';
    /// More paths to report, as a `sieve`.
    pub const SIEVE: u8 = b'z';
    /// bash empties a file while its command contains the text.
    pub const TRUNCATING_COMMAND: u8 = b't';
    /// For a nested guarded-bash: a digest of the settings in force.
    pub const SETTINGS: u8 = b'i';

    /// For a text of less than 4,096 bytes.
    pub fn heading(kind: u8, length: usize) -> [u8; 3] {
        [kind, b'0' + (length / 64 % 64) as u8, b'0' + (length % 64) as u8]
    }

    /// Each kind and text.
    pub fn all(mut rest: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
        core::iter::from_fn(move || {
            let (&[kind, high, low], after) = rest.split_first_chunk()?;
            let text;
            (text, rest) = after
                .split_at_checked(usize::from(high.wrapping_sub(b'0')) * 64 + usize::from(low.wrapping_sub(b'0')))?;
            Some((kind, text))
        })
    }
}

/// A *place* is three strings: the path as typed, the folder it is relative to, and where it was found to lead.
pub mod op {
    /// Program, folder, `count` arguments, then the environment.
    pub const EXEC: u32 = 1;
    pub const OPEN: u32 = 2;
    pub const UNLINK: u32 = 3;
    pub const MKDIR: u32 = 4;
    pub const MKFIFO: u32 = 5;
    /// The place of the link, then its text.
    pub const SYMLINK: u32 = 6;
    /// The old place, then the new one.
    pub const RENAME: u32 = 7;
    pub const LINK: u32 = 8;
    /// Mode, owner, times or attributes.
    pub const CHANGE: u32 = 9;
    /// Comes with the socket, unless it is a datagram that is being sent.
    pub const CONNECT: u32 = 10;
    /// From a stand-in: its ticket.
    pub const LAUNCH: u32 = 11;
    /// Comes with the socket.
    pub const BIND: u32 = 12;
    /// From a held shell.
    pub const RELEASE: u32 = 13;
    /// No process group has the leader in `count`. Success means that the asker's own group is meant.
    pub const GROUP: u32 = 14;
}

pub mod state {
    pub const DENIED: u32 = 1;
    pub const STARTING_UP: u32 = 2;
    pub const STARTED_UP: u32 = 4;
    pub const COMPLETING: u32 = 8;
    /// The program will run in a new process, not in the one that asks.
    pub const SPAWNING: u32 = 16;
    /// The path led through a descriptor in `/proc`, whose number is in `count`.
    pub const VIA_DESCRIPTOR: u32 = 32;
    /// The call matches a [`super::entry::TRUNCATING_COMMAND`].
    pub const TRUNCATING_COMMAND: u32 = 64;
    /// The exec has happened already: see [`super::mode::UNSEEN`].
    pub const STARTED_UNSEEN: u32 = 128;
    /// The path is a folder to list, below the one in which the last glob began.
    pub const MATCHED_BY_GLOB: u32 = 256;
}

pub mod reply {
    /// Go on, or keep the kernel's error. For an exec the value is the program's [`super::mode`].
    pub const PROCEED: i32 = 1;
    /// The guard made the call. The value is its errno or zero; a descriptor may come along.
    pub const DONE: i32 = 2;
    /// Answer the [`super::question`] in the value, then wait again.
    pub const QUESTION: i32 = 3;
    /// Exec the program named in the text, with the value as its ticket.
    pub const STAND_IN: i32 = 4;
    /// Fail with EACCES and, in an interactive bash, drop the line.
    pub const REFUSED: i32 = 5;
}

/// What the guard may want to know of a bash.
pub mod question {
    /// `SCRIPT:LINE`.
    pub const POSITION: i32 = 0;
    pub const FUNCTION: i32 = 1;
    pub const TYPED_LINE: i32 = 2;
    /// The simple command that is being run, before its words are expanded.
    pub const COMMAND: i32 = 3;
    /// Anything, if it is drawing its prompt or completing a word.
    pub const IS_IDLE: i32 = 4;
}

/// For short texts, where setting up a proper search takes longer than the search.
pub fn contains(text: &[u8], part: &[u8]) -> bool {
    part.is_empty() || text.windows(part.len()).any(|window| window[0] == part[0] && window == part)
}

#[derive(Clone, Copy, Default, Debug)]
pub struct Header {
    /// Bytes of strings that follow.
    pub length: u32,
    pub op: u32,
    pub state: u32,
    pub flags: u32,
    pub mode: u32,
    pub count: u32,
}

impl Header {
    pub const SIZE: usize = 24;

    pub fn to_bytes(self) -> [u8; Self::SIZE] {
        let words = [self.length, self.op, self.state, self.flags, self.mode, self.count];
        core::array::from_fn(|index| words[index / 4].to_ne_bytes()[index % 4])
    }

    pub fn from_bytes(bytes: &[u8; Self::SIZE]) -> Self {
        let [length, op, state, flags, mode, count] =
            core::array::from_fn(|word| u32::from_ne_bytes(core::array::from_fn(|byte| bytes[word * 4 + byte])));
        Self { length, op, state, flags, mode, count }
    }
}
