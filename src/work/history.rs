//! git commands that would leave commits with no name: dropping a stash or a branch, and a forced push.

use super::Stake;
use super::git::Git;
use crate::effects::Effects;
use crate::path::Last;
use crate::text::{counted, first_few, quoted, shell_word};
use bstr::ByteSlice;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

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
        "git stash clear" => {
            let git = git()?;
            drop_stashes(&git, &lines(git.line(["rev-list", "-g", "refs/stash"])), stake);
        }
        "git branch"
            if (effects.has_option("-D") || is_forced && effects.has_option("-d --delete"))
                && !effects.has_option("-r --remotes") =>
        {
            delete_branches(&git()?, &operands, stake);
        }
        "git push" if !effects.has_option("-n --dry-run") => {
            let deletes = effects.has_option("-d --delete");
            let is_risky = |refspec: &String| refspec.starts_with(['+', ':']);
            if is_forced || deletes || effects.has_option("--mirror") || operands.iter().any(is_risky) {
                push(&git()?, effects, &operands, is_forced, stake);
            }
        }
        _ => {}
    }
    Some(())
}

fn lines(text: Option<String>) -> Vec<String> {
    text.iter().flat_map(|text| text.lines()).map(String::from).collect()
}

impl Git<'_> {
    /// The commits up to `tip` that no ref reaches once those named are gone, nor any of `others`.
    fn orphans(&self, tip: &str, gone: &[String], others: &[String]) -> Vec<String> {
        let excluded = gone.iter().map(|name| format!("--exclude={name}"));
        let arguments =
            ["rev-list", tip, "--not"].map(String::from).into_iter().chain(others.iter().cloned()).chain(excluded);
        lines(self.line(arguments.chain(["--all".into()])))
    }

    /// Whether the work tree already holds the changes between two commits.
    fn has_applied(&self, range: &[&str]) -> bool {
        let patch = self.run([&["diff-tree", "-r", "-p", "--binary", "--root", "--no-commit-id"], range].concat());
        let check =
            ["-C".as_ref(), self.top.as_path().as_os_str(), "apply".as_ref(), "--reverse".as_ref(), "--check".as_ref()];
        patch.is_some_and(|patch| patch.is_empty() || self.run_with_input(check, &patch).is_some())
    }

    /// The looser test, for a stash that was applied and then edited or merged by hand.
    fn has_added_lines(&self, stash: &str) -> bool {
        let patch =
            self.run(["diff-tree", "-r", "-p", "-U0", "--no-prefix", &format!("{stash}^"), stash]).unwrap_or_default();
        let (mut present, mut added) = (HashSet::new(), 0);
        for line in patch.lines() {
            if let Some(name) = line.strip_prefix(b"+++ ") {
                let file = Some(self.top.entry(OsStr::from_bytes(name.trim_ascii_end())))
                    .filter(|file| file.as_path().is_file());
                present =
                    file.and_then(|file| std::fs::read(file).ok()).unwrap_or_default().lines().map(Vec::from).collect();
            } else if line.starts_with(b"Binary files")
                || line.strip_prefix(b"+").inspect(|_| added += 1).is_some_and(|text| !present.contains(text))
            {
                return false;
            }
        }
        added > 0
    }

    /// Merged by squashing, rebasing or picking.
    fn is_merged_otherwise(&self, tip: &str) -> bool {
        let changes_files = |base: &String| self.run(["diff-tree", "--quiet", "-r", base, tip]).is_none();
        let Some(base) = self.line(["merge-base", "HEAD", tip]).filter(changes_files) else { return false };
        let unpicked =
            self.line(["rev-list", "--cherry-pick", "--right-only", "--no-merges", &format!("HEAD...{tip}")]);
        unpicked.is_some_and(|commits| commits.is_empty()) || self.has_applied(&[&base, tip])
    }

    fn subjects(&self, commits: &[String]) -> String {
        let subject = |commit: &String| {
            self.line(["log", "-1", "--no-show-signature", "--format=%s", commit]).map(quoted).unwrap_or_default()
        };
        first_few(
            commits.iter().enumerate().map(|(index, commit)| if index < 3 { subject(commit) } else { String::new() }),
            3,
        )
    }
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

fn delete_branches(git: &Git, names: &[String], stake: &mut Stake) {
    let full_name = |name: &String| {
        let expanded = name.starts_with("@{").then(|| git.line(["rev-parse", "--symbolic-full-name", name])).flatten();
        expanded.unwrap_or_else(|| format!("refs/heads/{name}"))
    };
    let gone: Vec<_> = names.iter().map(full_name).collect();
    for (name, tip) in names.iter().zip(&gone).filter_map(|(name, full)| Some((name, git.commit(full)?))) {
        let orphans = git.orphans(&tip, &gone, &[]);
        if !orphans.is_empty() && !git.is_merged_otherwise(&tip) {
            stake.losses.push(format!(
                "orphans {} of the branch {}: {}",
                counted(orphans.len(), "commit"),
                quoted(name),
                git.subjects(&orphans)
            ));
            stake.notes.push(format!("git -C {} branch {} {tip}", shell_word(&git.top), shell_word(name)));
        }
    }
}

fn push(git: &Git, effects: &Effects, operands: &[String], is_forced: bool, stake: &mut Stake) -> Option<()> {
    let current = git.line(["symbolic-ref", "-q", "--short", "HEAD"]).unwrap_or_else(|| "HEAD".into());
    let setting = |key: String| git.line(["config", "--get", &key]);
    let by_config = || {
        [format!("branch.{current}.pushRemote"), "remote.pushDefault".into(), format!("branch.{current}.remote")]
            .into_iter()
            .find_map(setting)
    };
    let remote = operands.first().cloned().or_else(by_config).unwrap_or_else(|| "origin".into());
    // The guard holds no credentials and opens no connection, so of a distant remote only the last fetch is known.
    let address = git.line(["remote", "get-url", "--push", "--", &remote]).unwrap_or_else(|| remote.clone());
    let nearby =
        Some(git.top.resolve(address.trim_start_matches("file://"), Last::Follow)).filter(|folder| folder.is_folder());
    let nearby = nearby.and_then(|folder| Git::at(git.assessor, &folder));

    let mirrors = effects.has_option("--mirror");
    let branches = |git: &Git, prefix: &str| {
        lines(git.line(["for-each-ref", "--format=%(refname)", prefix]))
            .iter()
            .map(|name| name[prefix.len()..].to_owned())
            .collect::<Vec<_>>()
    };
    let refspecs = match operands.get(1..).unwrap_or_default() {
        [] if mirrors && nearby.is_some() => branches(nearby.as_ref()?, "refs/heads/"),
        [] if mirrors => {
            branches(git, &format!("refs/remotes/{remote}/")).into_iter().filter(|name| name != "HEAD").collect()
        }
        [] if effects.has_option("--all --branches") => branches(git, "refs/heads/"),
        [] => vec![current.clone()],
        given => given.to_vec(),
    };
    for refspec in refspecs
        .iter()
        .filter(|refspec| is_forced || mirrors || refspec.starts_with(['+', ':']) || effects.has_option("-d --delete"))
    {
        let refspec = refspec.trim_start_matches('+');
        let (source, target) =
            refspec.split_once(':').unwrap_or((if effects.has_option("-d --delete") { "" } else { refspec }, refspec));
        let target = if target == "HEAD" { &current } else { target.trim_start_matches("refs/heads/") };
        let tracking = format!("refs/remotes/{remote}/{target}");
        let Some(theirs) = nearby
            .as_ref()
            .map_or_else(|| git.commit(&tracking), |remote| remote.commit(format!("refs/heads/{target}")))
        else {
            continue;
        };
        let place = format!("{} on {}", quoted(target), quoted(crate::audit::mask_secrets(&remote)));
        if git.commit(&theirs).is_none() {
            // With a lease, git itself refuses to overwrite what it has not seen.
            let has_lease = effects.options.iter().any(|(name, _)| name == "--force-with-lease");
            stake.losses.extend((!has_lease).then(|| format!("overwrites commits of {place} that were never fetched")));
            continue;
        }
        let ours: Vec<_> = Some(source)
            .filter(|source| !source.is_empty())
            .and_then(|source| git.commit(source))
            .into_iter()
            .collect();
        let orphans = git.orphans(&theirs, &[tracking, format!("refs/remotes/{remote}/HEAD")], &ours);
        // Amending or rebasing one's own branch replaces commits that it once held.
        let is_rewrite = || {
            let earlier_tips = lines(git.line([
                "rev-list",
                "-g",
                "-n",
                "200",
                if source == "HEAD" { &current } else { source },
                "--",
            ]));
            let has_new = |ours: &String| {
                git.line(["rev-list", "-1", ours, "--not", &theirs]).is_some_and(|commit| !commit.is_empty())
            };
            ours.iter().any(has_new) && git.orphans(&theirs, &["*".into()], &earlier_tips).is_empty()
        };
        if !orphans.is_empty() && !is_rewrite() && !git.is_merged_otherwise(&theirs) {
            stake.losses.push(format!(
                "orphans {} of {place}: {}",
                counted(orphans.len(), "commit"),
                git.subjects(&orphans)
            ));
            stake.notes.push(format!("git -C {} branch rescued {theirs}", shell_word(&git.top)));
        }
    }
    Some(())
}
