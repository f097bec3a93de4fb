//! Tells the hook which calls to report before it makes them: those that a rule guards and the fence would let through.
//!
//! An entry may match too much, since the guard then judges the call, but never too little.

use super::{Plan, Strength};
use crate::effects::Access;
use crate::policy::{Condition, PathRule, Pattern, Policy, Profile, Verdict};
use crate::wire::{GATE_SEPARATOR, entry};
use bstr::ByteSlice;
use std::os::unix::ffi::OsStrExt;

/// Enough for the usual free folders. The rest cost a question each.
const ROOM_FOR_FOLDERS: usize = 400;

/// They open no file of the user's and start nothing, and scripts run them by the thousand.
const INERT: [&str; 12] =
    ["true", "false", "echo", "printf", "sleep", "seq", "basename", "dirname", "expr", "tr", "uname", "nproc"];

#[derive(Clone, Default)]
pub struct Entries(Vec<Vec<u8>>);

impl Entries {
    pub fn push(&mut self, kind: u8, text: &[u8]) {
        let is_folder = [entry::FREE_FOLDER, entry::WORKSPACE].contains(&kind);
        let usable = text.split(|&byte| byte == GATE_SEPARATOR).next().unwrap_or_default();
        let entry = [&[kind], usable].concat();
        if !(self.0.contains(&entry) || is_folder && usable != text) {
            self.0.push(entry);
        }
    }

    /// Adds what an enclosing guard watches. A folder that is free here need not be free there.
    pub fn add_enclosing(&mut self, fields: &[u8]) {
        self.0.iter_mut().filter(|own| own[0] == entry::WORKSPACE).for_each(|own| own[0] = entry::INNER_WORKSPACE);
        self.0.retain(|own| ![entry::FREE_FOLDER, entry::SHELLS_ONLY, entry::INERT].contains(&own[0]));
        let fields = fields.split(|&byte| byte == GATE_SEPARATOR).filter_map(<[u8]>::split_first);
        fields
            .filter(|(kind, _)| ![entry::FREE_FOLDER, entry::SETTINGS, entry::SHELLS_ONLY, entry::INERT].contains(kind))
            .for_each(|(kind, text)| self.push(*kind, text));
    }

    /// Where they do not fit, everything is reported.
    pub fn encode(&self, room: usize) -> Vec<u8> {
        let whole = self.0.join(&GATE_SEPARATOR);
        let everything = || [entry::READ_PATH, GATE_SEPARATOR, entry::WRITE_PATH].to_vec();
        if whole.len() <= room { whole } else { everything() }
    }
}

pub fn watch_list(policy: &Policy, plan: &Plan, strength: Strength) -> Entries {
    let mut entries = Entries::default();
    let folder_text =
        |folder: &crate::path::Canonical| [folder.as_bytes().trim_end_with(|letter| letter == '/'), b"/"].concat();
    policy.workspace().folders.iter().for_each(|folder| entries.push(entry::WORKSPACE, &folder_text(folder)));
    let inert = policy.unconditional_programs(&INERT);
    entries.push(entry::INERT, format!("/{}/", inert.join("/")).as_bytes());
    if strength == Strength::NONE {
        entries.push(entry::READ_PATH, b"");
        entries.push(entry::WRITE_PATH, b"");
        if policy.settings.profile == Profile::Personal {
            entries.push(entry::SHELLS_ONLY, b"");
        }
        return entries;
    }

    let writable = plan
        .rules()
        .filter(|(path, rights)| rights.contains(super::rights(Access::Delete)) && !policy.workspace().contains(path));
    let mut room = ROOM_FOR_FOLDERS;
    for (folder, _) in writable {
        let Some(left) = room.checked_sub(folder.as_bytes().len()) else { break };
        room = left;
        entries.push(entry::FREE_FOLDER, &folder_text(folder));
    }
    entries.push(entry::WRITE_END, b"/.git/");
    for rule in policy.path_rules().iter().filter(|rule| rule.ruling.verdict != Verdict::Allow) {
        match rule.condition {
            Condition::Dotenv => {
                entries.push(entry::READ_NAME, b".env");
                entries.push(entry::WRITE_PATH, b"/.env");
            }
            Condition::GitHook => {
                entries.push(entry::WRITE_PATH, b"/.git/hooks/");
                entries.push(entry::WRITE_PATH, b"/.git/modules/");
                policy
                    .workspace()
                    .git_folders
                    .iter()
                    .for_each(|folder| entries.push(entry::WRITE_PATH, &folder_text(&folder.entry("hooks"))));
            }
            Condition::Always | Condition::NotByGit => {
                policy.patterns(rule).iter().for_each(|pattern| watch(&mut entries, rule, pattern, plan))
            }
            _ => {}
        }
    }
    entries
}

fn watch(entries: &mut Entries, rule: &PathRule, pattern: &Pattern, plan: &Plan) {
    for &access in rule.accesses.iter().filter(|&&access| access != Access::Connect) {
        let is_open = |path| plan.opening_for(access, path).is_some();
        let is_reachable = is_open(&pattern.root) || pattern.glob.is_some() && plan.opens_below(&pattern.root);
        // Watching a path slows every read, so credentials that are missing or unreadable anyway are left out.
        let is_moot = || {
            access == Access::Read
                && rule.ruling.is_built_in()
                && (!pattern.may_exist
                    || nix::unistd::access(pattern.root.as_path(), nix::unistd::AccessFlags::R_OK).is_err())
        };
        let kind = if access == Access::Read { entry::READ_PATH } else { entry::WRITE_PATH };
        match pattern.glob.as_ref().map(|glob| glob.fragment()).filter(|fragment| !fragment.is_empty()) {
            _ if !is_reachable || is_moot() => {}
            Some(fragment) => entries.push(kind, fragment.as_bytes()),
            None => pattern.prefixes().for_each(|prefix| entries.push(kind, prefix.join("").as_os_str().as_bytes())),
        }
    }
}
