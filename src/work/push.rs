//! A push that would leave commits on the remote with no name.

use super::Stake;
use super::commits::lines;
use super::git::Git;
use crate::effects::Effects;
use crate::path::Last;
use crate::text::{counted, quoted, shell_word};

pub fn push(git: &Git, effects: &Effects, operands: &[String], is_forced: bool, stake: &mut Stake) -> Option<()> {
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
    let their_branches = || match &nearby {
        Some(nearby) => branches(nearby, "refs/heads/"),
        None => branches(git, &format!("refs/remotes/{remote}/")).into_iter().filter(|name| name != "HEAD").collect(),
    };
    let mut refspecs = match operands.get(1..).unwrap_or_default() {
        [] if mirrors => their_branches(),
        [] if effects.has_option("--all --branches") => branches(git, "refs/heads/"),
        [] => vec![current.clone()],
        given => given.to_vec(),
    };
    let names_all =
        effects.has_option("--all --branches") || refspecs.iter().any(|refspec| refspec.ends_with("heads/*"));
    if effects.has_option("--prune") && names_all {
        let own = branches(git, "refs/heads/");
        refspecs.extend(their_branches().iter().filter(|name| !own.contains(name)).map(|name| format!(":{name}")));
    }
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
