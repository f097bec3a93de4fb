//! What built-in rules can say beyond a path and an access.

use super::pattern::Anchors;
use super::rule::{Actor, Query};
use crate::context::Workspace;
use crate::effects::{Access, Manner};
use crate::path::{Canonical, below};
use crate::text::matches_wildcard;
use bstr::ByteSlice;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Always,
    /// Always, but too rarely needed to be worth a place in every fence.
    OnDemand,
    /// Always, and a link from there to elsewhere does not count.
    ByCanonicalForm,
    /// The path itself and nothing below it.
    Exactly,
    /// The actor is one of these installed tools, and its arguments match none of the `|`-separated patterns.
    /// Of those that start with `+`, they have to match one.
    Tools {
        names: &'static str,
        unless: &'static str,
    },
    /// The actor is one of these installed tools or runs under one.
    Under(&'static str),
    /// The actor is the first, and runs under one of the second.
    ToolUnder(&'static str, &'static str),
    /// An installed tool's own settings and history, going by its name.
    OwnFiles,
    /// A program on PATH is a link to somewhere else.
    StartedFromPath,
    /// A program of one of these names lists a folder above the workspace.
    Probing(&'static str),
    /// The program goes by one of these names, wherever it lies. It only looks whether the file is there.
    Named(&'static str),
    /// Python saves what it has compiled, and does as well without.
    Bytecode,
    /// pytest lists each folder from the one that holds its settings down to the workspace.
    BelowPytestRoot,
    Dotenv,
    GitHook,
    NotByGit,
    BlockDevice,
    PresentProject,
    NotDestroying,
}

const TEMPLATE_WORDS: [&str; 9] =
    ["example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "default", "schema"];
const PYTEST_SETTINGS: [&str; 6] =
    ["pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"];
const DISK_NAMES: [&str; 10] = ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "md", "dm-", "mapper/", "disk/"];

pub fn is_dotenv(name: &OsStr) -> bool {
    let is_template =
        |suffix: &[u8]| suffix.split_str(".").any(|word| TEMPLATE_WORDS.iter().any(|known| known.as_bytes() == word));
    let is_source =
        |suffix: &[u8]| [".ts", ".js", ".md", ".swp", ".swx"].iter().any(|ending| suffix.ends_with_str(ending));
    name.as_bytes()
        .strip_prefix(b".env")
        .is_some_and(|rest| rest.is_empty() || rest[0] == b'.' && !is_template(rest) && !is_source(rest))
}

fn is_among(name: Option<&str>, names: &str) -> bool {
    name.is_some_and(|name| names.split(' ').any(|known| known == name))
}

impl Condition {
    /// Whether the rule holds for every access by this actor, so that a fence can express it.
    pub fn holds_throughout(&self, actor: &Actor) -> bool {
        let is_under = |names| actor.under.iter().any(|name| is_among(Some(name), names));
        match *self {
            Self::Always | Self::OnDemand | Self::ByCanonicalForm => true,
            Self::Tools { names, unless } => {
                let line = actor.tool.as_deref().unwrap_or_default();
                let matches =
                    |pattern: &str| matches_wildcard(pattern.trim_start_matches('+').as_bytes(), line.as_bytes());
                let mut needed = unless.split('|').filter(|pattern| pattern.starts_with('+')).peekable();
                is_among(actor.tool_name(), names)
                    && (needed.peek().is_none() || needed.any(matches))
                    && !unless.split('|').filter(|pattern| !pattern.starts_with('+')).any(matches)
            }
            Self::Under(names) => is_among(actor.tool_name(), names) || is_under(names),
            Self::ToolUnder(names, parents) => is_among(actor.tool_name(), names) && is_under(parents),
            _ => false,
        }
    }

    pub fn holds(&self, query: &Query, anchors: &Anchors) -> bool {
        let (path, actor) = (query.path.canonical(), query.actor);
        // git may check out what is committed, but not place content of the caller's choosing.
        let places_content = |tool: &str| tool.split(' ').any(|word| ["apply", "am", "mv"].contains(&word));
        let is_git = || actor.name == "git" && !actor.tool.as_deref().is_some_and(places_content);
        let is_above_workspace =
            || anchors.workspace.folders.iter().any(|folder| folder != path && folder.is_within(path));
        match self {
            Self::Exactly => !query.is_whole_tree,
            Self::OwnFiles => actor.tool_name().is_some_and(|tool| is_own_file(tool, query, anchors)),
            Self::StartedFromPath => query.manner == Manner::Execute,
            Self::Probing(names) => is_among(Some(&actor.name), names) && is_above_workspace(),
            Self::Bytecode => !actor.is_shell && path.as_path().iter().rev().take(2).any(|name| name == "__pycache__"),
            Self::BelowPytestRoot => {
                let is_root = |folder: Canonical| PYTEST_SETTINGS.iter().any(|name| folder.entry(name).exists());
                actor.name == "pytest" && !query.is_whole_tree && is_above_workspace() && path.ancestors().any(is_root)
            }
            Self::Named(names) => is_among(Some(&actor.name), names),
            Self::Dotenv => {
                let is_named =
                    is_dotenv(path.name()) || query.path.lexical().as_path().file_name().is_some_and(is_dotenv);
                let is_guarded = match query.access {
                    Access::Read => actor.is_shell || actor.is_reader || query.manner == Manner::MoveAway,
                    _ => {
                        !is_git()
                            && actor.tool_name() != Some("touch")
                            && ![Manner::Append, Manner::Metadata].contains(&query.manner)
                    }
                };
                is_named
                    && is_guarded
                    && path.as_path().symlink_metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
            }
            Self::GitHook => is_live_hook(query, &anchors.workspace),
            Self::NotByGit => !is_git() && !is_harmless(query) && (path.name() != "config" || path.exists()),
            Self::BlockDevice => below(path.as_bytes(), b"/dev").is_some_and(|name| match path.as_path().metadata() {
                Ok(file) => file.file_type().is_block_device(),
                Err(_) => DISK_NAMES.iter().any(|disk| name.starts_with_str(disk)),
            }),
            Self::PresentProject => {
                query.folder.is_some_and(|folder| Workspace::around(folder, &anchors.places, &|_| false).contains(path))
            }
            Self::NotDestroying => match query.manner {
                Manner::Append | Manner::MakeFolder | Manner::MoveAway => true,
                Manner::Metadata => !query.is_whole_tree,
                _ => query.access != Access::Delete && (actor.replaces || !path.as_path().is_file()) || !path.exists(),
            },
            _ => self.holds_throughout(actor),
        }
    }
}

fn is_own_file(tool: &str, query: &Query, anchors: &Anchors) -> bool {
    let Some(in_home) = below(query.path.canonical().as_bytes(), anchors.places.home.as_bytes()) else { return false };
    let is_at = |before: &str, after: &str| below(in_home, format!("{before}{tool}{after}").as_bytes()).is_some();
    let is_state = is_at(".", "_history") || is_at(".local/state/", "");
    let settings = [(".config/", ""), (".local/share/", ""), (".", "rc"), (".", ".conf"), (".", ".d"), (".", "")];
    is_state || query.access == Access::Read && settings.iter().any(|(before, after)| is_at(before, after))
}

/// Making a folder, or a mode that cannot turn a hook on, as under `chmod -R`.
fn is_harmless(query: &Query) -> bool {
    let path = query.path.canonical();
    let is_settings = || path.name() == "config" || path.as_path().extension().is_some_and(|ending| ending == "json");
    query.manner == Manner::MakeFolder || query.manner == Manner::Metadata && (path.is_folder() || is_settings())
}

fn is_live_hook(query: &Query, workspace: &Workspace) -> bool {
    let path = query.path.canonical();
    let in_own = workspace.git_folders.iter().find_map(|folder| below(path.as_bytes(), folder.as_bytes()));
    // A nested repository may be thrown away whole.
    let in_nested =
        || path.as_bytes().rsplit_once_str("/.git/").map(|(_, rest)| rest).filter(|_| query.access != Access::Delete);
    let is_hooks = |rest: &[u8]| {
        below(rest, b"hooks").is_some()
            || rest.starts_with(b"modules/") && rest.split_str("/").skip(2).any(|part| part == b"hooks")
    };
    in_own.or_else(in_nested).is_some_and(is_hooks) && !is_harmless(query) && !path.as_bytes().ends_with(b".sample")
}
