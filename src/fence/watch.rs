//! Tells the hook which calls to report before it makes them: those that a rule guards and the fence would let through.
//!
//! An entry may match too much, since the guard then judges the call, but never too little.

use super::{Entries, Plan, Rights, Strength, rights};
use crate::effects::Access;
use crate::path::Canonical;
use crate::policy::{Condition, PathRule, Pattern, Policy, Profile, Verdict};
use crate::wire::entry;
use bstr::ByteSlice;
use landlock::AccessFs;
use nix::unistd::{AccessFlags, access};
use std::os::unix::ffi::OsStrExt;

/// Enough for the usual free folders. The rest cost a question each.
const ROOM_FOR_FOLDERS: usize = 400;

pub fn watch_list(policy: &Policy, plan: &Plan, strength: Strength) -> Entries {
    let mut entries = Entries::default();
    let folder_text = |folder: &Canonical| [folder.as_bytes().trim_end_with(|letter| letter == '/'), b"/"].concat();
    policy.workspace().folders.iter().for_each(|folder| entries.push(entry::WORKSPACE, &folder_text(folder)));
    if strength == Strength::NONE {
        entries.push(entry::READ_PATH, b"");
        entries.push(entry::WRITE_PATH, b"");
        if policy.settings.profile == Profile::Personal {
            entries.push(entry::SHELLS_ONLY, b"");
        }
        return entries;
    }

    let is_free =
        |(path, own): &(&Canonical, Rights)| own.contains(rights(Access::Delete)) && !policy.workspace().contains(path);
    let mut writable: Vec<_> = plan.rules().filter(is_free).map(|(folder, _)| folder).collect();
    writable.sort_by_key(|folder| (folder.as_bytes().len(), folder.as_bytes()));
    let mut room = ROOM_FOR_FOLDERS;
    for folder in writable {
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
    let (open, opens_below) =
        (plan.rights_at(&pattern.root), pattern.glob.is_some() && plan.opens_below(&pattern.root));
    let is_open =
        |access: &Access| opens_below || open.intersects(rights(*access) & !(AccessFs::Refer | AccessFs::ReadDir));
    // Watching a path slows every read, so credentials that are missing or unreadable anyway are left out.
    let is_moot = || {
        rule.ruling.is_built_in() && (!pattern.may_exist || access(pattern.root.as_path(), AccessFlags::R_OK).is_err())
    };
    let reads =
        (rule.accesses.contains(&Access::Read) && is_open(&Access::Read) && !is_moot()).then_some(entry::READ_PATH);
    // Under a new name, what may not be read could be.
    let writes = (rule.accesses.iter().any(|&own| own != Access::Connect)
        && [Access::Write, Access::Delete].iter().any(is_open))
    .then_some(entry::WRITE_PATH);
    for kind in reads.into_iter().chain(writes) {
        match pattern.glob.as_ref().map(|glob| glob.landmark()).filter(|landmark| !landmark.is_empty()) {
            Some(landmark) => entries.push(kind, landmark.as_bytes()),
            None => pattern.prefixes().for_each(|prefix| entries.push(kind, prefix.join("").as_os_str().as_bytes())),
        }
    }
}
