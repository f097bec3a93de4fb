//! What a command's arguments mean: which paths it reads, writes or deletes, and what else it starts.

mod arguments;
mod entry;
mod roles;
mod table;

use crate::path::Last;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

pub use entry::{Entry, Trait};
pub use table::{Table, program_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
    Delete,
    /// Connecting to a Unix socket. In a config file `write` covers it.
    #[serde(skip_deserializing)]
    #[value(skip)]
    Connect,
}

impl fmt::Display for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Delete => "delete",
            Self::Connect => "connect to",
        })
    }
}

/// What more is known about how a path is accessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Manner {
    #[default]
    Plain,
    Append,
    /// Mode, owner or times.
    Metadata,
    MakeFolder,
    /// A link is made here, or something is moved here.
    Plant,
    /// Deleted here, and kept under another name.
    MoveAway,
    Execute,
    /// A program that is not in the table was given something shaped like a path.
    Guessed,
}

/// One argument. Before bash has expanded it, its value may be unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    Known(OsString),
    /// A name that a glob matched, and the glob.
    Matched(OsString, OsString),
    /// Exactly one word, such as `"$x"`.
    Unknown,
    /// Any number of words, such as `$x`.
    UnknownWords,
}

impl Word {
    pub fn value(&self) -> Option<&OsStr> {
        match self {
            Self::Known(value) | Self::Matched(value, _) => Some(value),
            Self::Unknown | Self::UnknownWords => None,
        }
    }

    pub fn glob(&self) -> Option<&OsStr> {
        match self {
            Self::Matched(_, glob) => Some(glob),
            _ => None,
        }
    }
}

/// One access that the arguments ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    pub access: Access,
    pub path: OsString,
    /// The folder that an option such as `-C` makes the path relative to.
    pub within: PathBuf,
    pub last: Last,
    /// Everything below the path is included.
    pub recursive: bool,
    pub manner: Manner,
    /// If the path is a folder, these are copied or moved into it under their own names.
    pub receives: Vec<OsString>,
    /// Whether a link to a folder counts as one for that.
    pub receiver: Last,
    /// The glob that matched the path.
    pub glob: Option<OsString>,
}

impl Use {
    pub fn new(access: Access, path: impl Into<OsString>, manner: Manner) -> Self {
        let (path, within, receives) = (path.into(), PathBuf::new(), Vec::new());
        let (last, receiver) = (Last::Follow, Last::Follow);
        Self { access, path, within, last, recursive: false, manner, receives, receiver, glob: None }
    }
}

/// Something that a command starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Started {
    /// These of its arguments are a command.
    Command(Range<usize>),
    /// The same, but it may run never or with other arguments, as under `xargs`.
    Template(Range<usize>),
    /// Shell text. `None` if it is not known yet.
    Script(Option<OsString>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// The table's name for it, such as `git stash drop`. Empty for a program that is not in the table.
    pub entry: String,
    pub uses: Vec<Use>,
    pub started: Vec<Started>,
    pub traits: Vec<Trait>,
    /// Where it works after its own `-C` and the like. `None` if that is not known yet.
    pub within: Option<PathBuf>,
    /// The index of the first word after the subcommand.
    pub own_arguments: usize,
    /// The options given, each with its value if it takes one.
    pub options: Vec<(String, Option<OsString>)>,
    /// The operands that are known, and how many of them came before a `--`.
    pub operands: Vec<OsString>,
    pub operands_before_dashes: Option<usize>,
    /// Some argument was left to run time.
    pub is_incomplete: bool,
}

impl Effects {
    pub fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    /// Whether any of these space-separated options was given. A long one may be cut short, as getopt allows.
    pub fn has_option(&self, names: &str) -> bool {
        self.values_of(names).next().is_some()
    }

    pub fn values_of<'a>(&'a self, names: &'a str) -> impl Iterator<Item = Option<&'a OsStr>> {
        let is_meant = move |(given, value): &&(String, Option<OsString>)| {
            let may_be_short = value.is_none() && given.len() > 3 && given.starts_with("--");
            names.split(' ').any(|name| name == given || may_be_short && name.starts_with(given))
        };
        self.options.iter().filter(is_meant).map(|(_, value)| value.as_deref())
    }
}
