//! git commands that would leave commits with no name: dropping a stash or a branch, and a forced push.

use super::Stake;
use super::commits::lines;
use super::git::Git;
use super::push::push;
use crate::effects::Effects;
use crate::text::{counted, quoted, shell_word};

pub fn assess<'a>(effects: &Effects, git: &dyn Fn() -> Option<Git<'a>>, stake: &mut Stake) -> Option<()> {
    let operands: Vec<_> = effects.operands.iter().map(|operand| operand.to_string_lossy().into_owned()).collect();
    let git = || git().filter(|git| effects.entry == "git push" || !git.assessor.policy.is_scratch(&git.top));
    let is_forced = effects
        .options
        .iter()
        .any(|(name, _)| name == "-f" || name.starts_with("--forc") && name != "--force-if-includes");
    match &*effects.entry {
        "git stash drop" => {
            let name = operands.first().map_or("0", String::as_str);
            drop_stashes(
                &git()?,
                &[if name.parse::<u32>().is_ok() { format!("stash@{{{name}}}") } else { name.into() }],
                stake,
            );
        }
        "git stash clear" => drop_stashes_from(0, &git()?, stake),
        "git branch"
            if (effects.has_option("-D") || is_forced && effects.has_option("-d --delete"))
                && !effects.has_option("-r --remotes") =>
        {
            delete_branches(&git()?, &operands, &[], stake);
        }
        "git branch" if effects.has_option("-M -C") || is_forced && effects.has_option("-m -c --move --copy") => {
            let (git, (new, old)) = (git()?, operands.split_last()?);
            let old = old.first().cloned().or_else(|| git.line(["symbolic-ref", "-q", "--short", "HEAD"]));
            if old.as_ref() != Some(new) {
                delete_branches(&git, std::slice::from_ref(new), &[], stake);
            }
        }
        "git branch" if is_forced && !effects.has_option("-d -D --delete") => {
            let git = git()?;
            let start = git.commit(operands.get(1).map_or("HEAD", String::as_str))?;
            delete_branches(&git, operands.get(..1)?, &[start], stake);
        }
        "git update-ref" if effects.has_option("-d") => match operands.first()?.strip_prefix("refs/heads/") {
            Some(branch) => delete_branches(&git()?, &[branch.into()], &[], stake),
            None if operands[0] == "refs/stash" => drop_stashes_from(0, &git()?, stake),
            None => {}
        },
        // Stashes live in a reflog, but for the newest.
        "git reflog" if !effects.has_option("-n --dry-run") => {
            let stashes: Vec<_> = operands.iter().filter(|name| name.contains("stash")).cloned().collect();
            let is_at_once = effects.values_of("--expire").flatten().any(|time| time == "now" || time == "all");
            match operands.first()?.as_str() {
                "delete" if !stashes.is_empty() => drop_stashes(&git()?, &stashes, stake),
                "expire" if is_at_once && (effects.has_option("--all") || !stashes.is_empty()) => {
                    drop_stashes_from(1, &git()?, stake)
                }
                _ => {}
            }
        }
        "git push" if !effects.has_option("-n --dry-run") => {
            let deletes = effects.has_option("-d --delete");
            let is_risky = |refspec: &String| refspec.starts_with(['+', ':']);
            if is_forced || deletes || effects.has_option("--mirror --prune") || operands.iter().any(is_risky) {
                push(&git()?, effects, &operands, is_forced, stake);
            }
        }
        _ => {}
    }
    Some(())
}

fn drop_stashes_from(first: usize, git: &Git, stake: &mut Stake) {
    drop_stashes(git, lines(git.line(["rev-list", "-g", "refs/stash"])).get(first..).unwrap_or_default(), stake);
}

fn drop_stashes(git: &Git, names: &[String], stake: &mut Stake) {
    let is_lost = |stash: &String| {
        let untracked = git.commit(format!("{stash}^3"));
        let is_applied = (git.has_applied(&[&format!("{stash}^"), stash]) || git.has_added_lines(stash))
            && untracked.is_none_or(|untracked| git.has_applied(&[&untracked]));
        !is_applied && !git.orphans(stash, &["refs/stash".into()], &[]).is_empty()
    };
    let lost: Vec<_> = names.iter().filter_map(|name| git.commit(name)).filter(is_lost).collect();
    if !lost.is_empty() {
        stake.losses.push(format!(
            "drops {}, kept nowhere else: {}",
            counted(lost.len(), "stashed change"),
            git.subjects(&lost)
        ));
        stake.notes.extend(lost.iter().map(|stash| format!("git -C {} stash store {stash}", shell_word(&git.top))));
    }
}

/// `new_tips` are commits that get a name instead.
fn delete_branches(git: &Git, names: &[String], new_tips: &[String], stake: &mut Stake) {
    let full_name = |name: &String| {
        let expanded = name.starts_with("@{").then(|| git.line(["rev-parse", "--symbolic-full-name", name])).flatten();
        expanded.unwrap_or_else(|| format!("refs/heads/{name}"))
    };
    let gone: Vec<_> = names.iter().map(full_name).collect();
    for (name, tip) in names.iter().zip(&gone).filter_map(|(name, full)| Some((name, git.commit(full)?))) {
        let orphans = git.orphans(&tip, &gone, new_tips);
        if !orphans.is_empty() && !git.is_merged_otherwise(&tip) {
            stake.losses.push(format!(
                "orphans {} of the branch {}: {}",
                counted(orphans.len(), "commit"),
                quoted(name),
                git.subjects(&orphans)
            ));
            let free_name = if new_tips.is_empty() { name.clone() } else { format!("{name}-{}", &tip[..7]) };
            stake.notes.push(format!("git -C {} branch {} {tip}", shell_word(&git.top), shell_word(free_name)));
        }
    }
}
