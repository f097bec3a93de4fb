//! One entry of the effects table, as `table.toml` and users' config files write it.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Separated by commas. A subcommand is named after its program: `git add`.
    pub names: String,
    #[serde(default)]
    pub operands: Operands,
    /// The options that take a value, separated by spaces, by the value's role.
    #[serde(default)]
    pub options: BTreeMap<Role, String>,
    /// The first whose option was given replaces `operands`.
    #[serde(default)]
    pub when: Vec<Variant>,
    /// The options that make it descend into folders, or `always`.
    #[serde(default)]
    pub recursive: String,
    #[serde(default)]
    pub traits: Vec<Trait>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub options: String,
    pub operands: Operands,
    #[serde(default)]
    pub traits: Vec<Trait>,
}

/// The roles of the operands in order, written like `read* copy-to`. At most one repeats.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Operands {
    pub roles: Vec<Role>,
    pub repeated: Option<usize>,
}

impl TryFrom<String> for Operands {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut operands = Self::default();
        for (index, word) in text.split_whitespace().enumerate() {
            if word.ends_with('*') && operands.repeated.replace(index).is_some() {
                return Err("only one operand can repeat".into());
            }
            let name = serde::de::value::StrDeserializer::<serde::de::value::Error>::new(word.trim_end_matches('*'));
            operands.roles.push(Role::deserialize(name).map_err(|error| error.to_string())?);
        }
        Ok(operands)
    }
}

impl From<Operands> for String {
    fn from(operands: Operands) -> Self {
        let word = |(index, role)| {
            let name = serde_json::to_value(role).unwrap_or_default();
            format!("{}{} ", name.as_str().unwrap_or_default(), if operands.repeated == Some(index) { "*" } else { "" })
        };
        operands.roles.iter().enumerate().map(word).collect()
    }
}

impl Operands {
    /// The role of one of `count` operands. A lone operand is never taken for the last of several.
    pub fn role(&self, index: usize, count: usize) -> Role {
        let at = match self.repeated {
            Some(repeated) if index > repeated => repeated.max(self.roles.len().saturating_sub(count - index)),
            _ => index,
        };
        self.roles.get(at).copied().unwrap_or(Role::Text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// No path at all.
    Text,
    Read,
    /// Read, and a link is taken as it is.
    ReadLink,
    Write,
    /// Read and written.
    Edit,
    Append,
    Delete,
    /// Its content is read, and it is deleted.
    Move,
    Metadata,
    LinkMetadata,
    MakeFolder,
    /// Written, with all that is below it.
    Fill,
    /// The other operands are copied here, or into it if it is a folder.
    CopyTo,
    /// The same for a move or a link.
    MoveTo,
    /// Copied to, and what is not among the sources is deleted.
    MirrorTo,
    /// Written by a program that packs, else read. It is not relative to a `chdir`.
    Archive,
    /// A path if it looks like one.
    Maybe,
    /// A pattern or program. As an option it stands in for the operand of this role.
    Program,
    ProgramFile,
    /// Later paths are relative to it.
    Chdir,
    /// `@path` or `name=@path` is read.
    AtFile,
    /// A `file://` URL is read.
    Url,
    /// A name, then text.
    Pair,
    /// A name, then a file to read.
    PairRead,
    /// An option whose value, if any, is attached to it.
    Attached,
    /// `NAME=value` before a command.
    Assignment,
    Subcommand,
    /// This word and all after it are a command.
    Command,
    /// The same, up to `;` or `+`, and it may be run with other arguments or not at all.
    Template,
    /// Text for a shell.
    Shell,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trait {
    /// Takes bash's arguments.
    Shell,
    /// Shows or copies what is in files, so it may not load a `.env`.
    Reader,
    /// A reader that carries on without a file.
    Searcher,
    /// Its first operand is a script, which names the tool.
    Interpreter,
    /// Saves by renaming a temporary file from beside the target.
    Replaces,
    /// Removes files that its arguments do not name.
    Removes,
    /// Works on the current folder when it has no path.
    DefaultsHere,
    /// Always reads the folder that it works in.
    WorksHere,
    /// Writes its archive.
    Packs,
    /// Fills the folder that it works in.
    Unpacks,
    /// Options end at the first operand.
    OptionsFirst,
    /// Long options have one dash, and short ones do not cluster.
    SingleDash,
    /// Operands end at the first option after them.
    OperandsFirst,
    /// The first word holds options without a dash, as in `tar czf`.
    Bundled,
    /// `host:path` is not a local path.
    Remote,
    /// Its exit status is an answer, so what follows `&&` may not run.
    Test,
    /// Takes changes out of files by replacing them, so the old ones are kept.
    Reverts,
}
