//! Answers that were saved: "always" for a workspace, "this session" for a session.

use super::config::{parse_toml, read_bytes};
use crate::context::{Places, lock_folder, replace_file};
use crate::effects::Access;
use crate::path::Canonical;
use crate::text::{escaped, shell_line};
use anyhow::{Result, ensure};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

const VERSION: u32 = 1;
const FILE_NAME: &str = "grants.toml";
/// Nothing says when an agent's session ends.
const SESSION_SECONDS: i64 = 24 * 3600;
/// So many of a workspace's grants are read at each start and have a place in the fence. Older ones are lent.
const NEWEST: usize = 24;
const HEADING: &str = "\n[[grant]]\n";

/// A path or word in a text format: a string where it is UTF-8, else its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Stored {
    Text(String),
    Bytes(Vec<u8>),
}

impl Stored {
    pub fn new(text: impl AsRef<OsStr>) -> Self {
        text.as_ref().to_owned().into_string().map_or_else(|raw| Self::Bytes(raw.into_vec()), Self::Text)
    }

    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }

    pub fn to_os_string(&self) -> OsString {
        OsString::from_vec(self.as_bytes().into())
    }

    pub fn to_canonical(&self) -> Canonical {
        Canonical::from_kernel(self.to_os_string())
    }
}

/// What a yes covers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Scope {
    Path { access: StoredAccess, path: Stored, below: bool },
    Command { command: Vec<Stored> },
}

/// Unlike a config file, a grant can name `connect`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(transparent)]
pub struct StoredAccess(#[serde(with = "AnyAccess")] pub Access);

#[derive(Deserialize, Serialize)]
#[serde(remote = "Access", rename_all = "lowercase")]
enum AnyAccess {
    Read,
    Write,
    Delete,
    Connect,
}

impl Scope {
    pub fn path(access: Access, path: &Canonical, below: bool) -> Self {
        Self::Path { access: StoredAccess(access), path: Stored::new(path), below }
    }

    pub fn command<Word: AsRef<OsStr>>(words: &[Word]) -> Self {
        Self::Command { command: words.iter().map(Stored::new).collect() }
    }

    pub fn describe(&self, places: &Places) -> String {
        match self {
            Self::Path { access, path, below } => {
                let path = path.to_canonical();
                let tail = if *below && path.is_folder() { " and all below it" } else { "" };
                format!("{} {}{tail}", access.0, places.as_word(&path))
            }
            Self::Command { command } => {
                format!("run {}", shell_line(&command.iter().map(Stored::to_os_string).collect::<Vec<_>>()))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Grant {
    /// Missing for a shell that has no workspace.
    pub workspace: Option<Stored>,
    pub session: Option<String>,
    /// In seconds since 1970.
    pub expires: Option<i64>,
    /// Written last, so that a grant which is cut short is invalid, not wider.
    #[serde(flatten)]
    pub scope: Scope,
}

#[derive(Default, Deserialize, Serialize)]
struct GrantsFile {
    #[serde(default)]
    version: u32,
    #[serde(default)]
    grant: Vec<Grant>,
}

impl Grant {
    pub fn new(scope: Scope, workspace: Option<Stored>, session: Option<String>) -> Self {
        let expires = session.is_some().then(|| jiff::Timestamp::now().as_second() + SESSION_SECONDS);
        Self { scope, workspace, session, expires }
    }
}

pub fn grants_file(places: &Places) -> PathBuf {
    places.state.as_path().join(FILE_NAME)
}

fn read(places: &Places) -> Result<String> {
    let bytes = read_bytes(&grants_file(places))?.unwrap_or_default();
    Ok(String::from_utf8(bytes).unwrap_or_else(|cut| String::from_utf8_lossy(cut.as_bytes()).into()))
}

/// The grants that have not expired. Of a file that was cut short, the whole ones count.
fn parse(places: &Places, text: &str) -> Result<Vec<Grant>> {
    let file = grants_file(places);
    let before_cut = |error| parse_toml(&file, &text[..text.rfind("\n[").unwrap_or(0)]).map_err(|_| error);
    let may_be_cut = |error| {
        if text.starts_with("version = ") || "version = ".starts_with(text) { before_cut(error) } else { Err(error) }
    };
    let stored: GrantsFile = parse_toml(&file, text).or_else(may_be_cut)?;
    ensure!(stored.version <= VERSION, "{}: format {} is from a newer guarded-bash", escaped(&file), stored.version);
    let now = jiff::Timestamp::now().as_second();
    Ok(stored.grant.into_iter().filter(|grant| grant.expires.is_none_or(|end| end > now)).collect())
}

pub fn load_grants(places: &Places) -> Result<Vec<Grant>> {
    parse(places, &read(places)?)
}

/// The last grants that mention a workspace. Parsing a thousand would take longer than all else at a start.
pub fn load_newest_grants(places: &Places, workspace: Option<&Canonical>) -> Result<Vec<Grant>> {
    let text = read(places)?;
    // A heading could also be part of a name that spans lines.
    let is_plain = ["\"\"\"", "'''"].iter().all(|quotes| !text.as_bytes().contains_str(quotes));
    let Some((head, rest)) = text.as_bytes().split_once_str(HEADING).filter(|_| is_plain) else {
        return parse(places, &text);
    };
    let mention = workspace.and_then(|folder| folder.as_path().to_str()).filter(|name| !name.contains(['"', '\\']));
    let mention = bstr::Finder::new(mention.unwrap_or_default());
    let mut newest: Vec<_> =
        rest.rsplit_str(HEADING).filter(|grant| mention.find(grant).is_some()).take(NEWEST).collect();
    newest.push(head);
    newest.reverse();
    parse(places, &newest.join(HEADING.as_bytes()).to_str_lossy()).or_else(|_| parse(places, &text))
}

/// Changes the saved grants under a lock, and replaces the file in one step.
pub fn edit_grants<T>(places: &Places, edit: impl FnOnce(&mut Vec<Grant>) -> T) -> Result<T> {
    let file = places.in_state(FILE_NAME)?;
    let _lock = lock_folder(&places.state)?;
    let mut grants = load_grants(places)?;
    let result = edit(&mut grants);
    replace_file(file, toml::to_string(&GrantsFile { version: VERSION, grant: grants })?)?;
    Ok(result)
}
