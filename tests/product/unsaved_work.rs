//! Commands that ask only when something would be lost.

use crate::support::Home;

const CLEAN: &str = "git add -A; git commit -qm clean";
const REMOTE: &str = "git add -A; git commit -qm second; git init -q --bare build/o.git; git remote add origin \"$PWD/build/o.git\"; git push -qu origin main";
const CONFLICT: &str = "git commit -qam ours; git checkout -qb side HEAD~; echo theirs >> docs/guide.txt; echo a > a; git add a; git commit -qam theirs; git checkout -q main; git merge side || true";
const REBASE: &str = "git commit -qam ours; git checkout -qb side HEAD~; echo theirs >> docs/guide.txt; git commit -qam theirs; git rebase main || true";
const IGNORED: &str = "echo private >> .git/info/exclude; mkdir private";
const BRANCH: &str = "git checkout -qb idea; echo a > a; git add a; git commit -qm 'An idea'; git checkout -q main";

fn prepared(setup: &str) -> Home {
    let home = Home::new();
    let ran = home.bash(&format!("set -e; {setup}"));
    assert!(ran.status.success(), "{setup}: {ran:?}");
    home
}

#[test]
fn asks_and_says_what_would_be_lost() {
    let edits = "discards edits to 1 file: 'docs/guide.txt'";
    #[rustfmt::skip]
    let cases = [
        (":", "git reset --hard", edits),
        (":", "git restore .", edits),
        (":", "git checkout HEAD docs", edits),
        (":", "git checkout -f", edits),
        (":", "git switch --discard-changes -c new", edits),
        (":", "cd /tmp && git -C ~/project -c a.b=c reset --ha", edits),
        (":", "echo docs | xargs git checkout --", edits),
        (":", "git -c alias.x='reset --hard' x", edits),
        ("git config alias.a b; git config alias.b 'checkout --'", "git a .", edits),
        ("git config alias.x '!git reset --hard'", "git x", edits),
        ("git add docs", "git restore -SW docs", edits),
        (":", "rm -r docs", edits),
        (":", "rm -rf docs/*", edits),
        (":", "find docs -type f -exec rm {} +", edits),
        (":", "find . -name '*.txt' -delete", edits),
        (":", "python3 -c 'import shutil; shutil.rmtree(\"docs\")'", edits),
        (":", "\"$(git --exec-path)\"/git-reset --hard", edits),
        ("git worktree add -q wt; echo a >> wt/README.md", "rm -rf wt", "'wt/README.md'"),
        ("git -c protocol.file.allow=always submodule add -q \"$PWD\" sub; echo a >> sub/README.md", "git submodule deinit -f sub", "'sub/README.md'"),
        (BRANCH, "git branch -D @{-1}", "orphans 1 commit"),
        (":", "find . -delete", "whole workspace"),
        (":", "git clean -fdq", "deletes 1 untracked file: 'untracked.txt'"),
        (CLEAN, "git clean -fdx", "deletes 1 .env file: '.env'"),
        ("echo A=1 > src/.env", "rm -r src", "'src/.env'"),
        (&format!("{BRANCH}; git commit -qam x; echo mine > a"), "git reset --hard idea", "overwrites 1 untracked file: 'a'"),
        ("git stash -qu", "git stash clear", "drops 1 stashed change"),
        (BRANCH, "git branch -D idea", "orphans 1 commit of the branch 'idea': 'An idea'"),
        (&format!("{BRANCH}; git branch copy idea"), "git branch -df idea copy", "orphans 1 commit"),
        (&format!("{REMOTE}; git reset -q --hard HEAD~"), "git push origin +main", "orphans 1 commit of 'main' on 'origin'"),
        (&format!("{REMOTE}; git clone -q build/o.git build/c; git -C build/c commit -q --allow-empty -m x; git -C build/c push -q"), "git push -f", "never fetched"),
        (BRANCH, "git branch -M idea", "orphans 1 commit of the branch 'idea'"),
        (BRANCH, "git branch -f --copy main idea", "orphans 1 commit of the branch 'idea'"),
        (BRANCH, "git update-ref -d refs/heads/idea", "orphans 1 commit"),
        ("git stash -q", "git update-ref -d refs/stash", "drops 1 stashed change"),
        ("git stash -q", "git reflog delete stash@{0}", "drops 1 stashed change"),
        ("git stash -q; git stash -qu", "git reflog expire --expire=now --all", "drops 1 stashed change"),
        (&format!("{REMOTE}; {BRANCH}; git push -q origin idea; git branch -qD idea"), "git push --all --prune", "'idea' on 'origin'"),
        ("git add docs", "git reset --merge", edits),
        (&format!("{REBASE}; echo more >> README.md"), "git rebase --abort", "discards edits to 1 file: 'README.md'"),
        (BRANCH, "git branch -f idea main", "orphans 1 commit of the branch 'idea'"),
        (":", "git show HEAD:docs/guide.txt > docs/guide.txt", edits),
        (":", "for f in $(git diff --name-only); do git -C . cat-file -p \"HEAD:$f\" >\"$f\"; done", edits),
        (":", "cd docs; bash -c 'git show HEAD:./guide.txt >| guide.txt; :'", edits),
        (&format!("{IGNORED}; git worktree add -q private/wt; echo a >> private/wt/README.md"), "rm -rf private", "'private/wt/README.md'"),
        (&format!("{IGNORED}; echo A=1 > private/.env"), "rm -rf private", "'private/.env'"),
        (&format!("{IGNORED}; rm .env untracked.txt; echo A=1 > private/.env"), "git clean -fdx", "'private/.env'"),
        (":", "rm -rf .git/objects", "history"),
        (":", "mv .git /tmp/", "history"),
        (":", "python3 -c 'import shutil; shutil.rmtree(\".git/objects\")'", "history"),
    ];
    for (setup, command, expected) in cases {
        let home = prepared(setup);
        let ran = home.guarded(command);
        assert!(ran.stderr.contains(expected) && ran.status.code() == Some(126), "{command}: {ran:?}");
    }
}

#[test]
fn is_silent_when_nothing_is_at_stake() {
    #[rustfmt::skip]
    let cases = [
        (CLEAN, "git reset --hard HEAD~ && git checkout -f . && git clean -fd && rm -r docs"),
        ("rm README.md", "git checkout README.md src"),
        ("git add docs", "git checkout docs && git restore --staged docs"),
        (":", "git stash && git reset --hard && git stash pop"),
        (":", "git stash -u && git stash apply && git stash drop"),
        (":", "git checkout -b new && git switch main && git branch -D new"),
        (":", "echo x > scratch && git clean -f scratch"),
        (":", "rm -rf build node_modules && git init -q scratch && cd scratch && git commit --allow-empty -m x && cd .. && rm -rf scratch"),
        (":", "cd $(mktemp -d) && git init -q && echo a > a && git add a && git commit -m a && echo b > a && git reset --hard && rm -rf \"$PWD\""),
        (CONFLICT, "git checkout --theirs docs/guide.txt"),
        (CONFLICT, "git merge --abort"),
        (CONFLICT, "git reset --merge"),
        (":", "git reset --merge && git branch -M main && git branch -M trunk && git reflog expire --expire=now --all"),
        (&format!("{REBASE}; echo resolved > docs/guide.txt"), "git rebase --abort"),
        (REBASE, "git rebase --skip"),
        (&format!("{REMOTE}; git push -q origin main:merged"), "git push --all --prune"),
        (":", "git stash && git stash apply && git reset --hard"),
        (":", "git stash && git stash apply && echo five >> docs/guide.txt && git stash drop"),
        (":", "chmod +x README.md && git checkout README.md && find . -type d -empty -delete"),
        (CLEAN, "git checkout --orphan pages && git rm -rf ."),
        (CONFLICT, "git reset --hard"),
        (&format!("{BRANCH}; git tag kept idea"), "git branch -D idea"),
        (&format!("{BRANCH}; git merge --squash idea; git commit -qm squashed"), "git branch -D idea"),
        (REMOTE, "git commit --amend -m reworded && git push -f"),
        (REMOTE, "git commit --allow-empty -m more && git push --force"),
        ("git worktree add -q build/wt", "git worktree remove --force build/wt"),
        (BRANCH, "git branch -f new && git branch -f idea idea && git checkout -B idea main"),
        (":", "git show HEAD:docs/guide.txt > untracked.txt; git show --stat > docs/guide.txt"),
        (":", "git show HEAD:README.md > copy; { echo new; } > docs/guide.txt"),
        (CLEAN, "git show HEAD~:docs/guide.txt > docs/guide.txt; git show HEAD:docs/guide.txt > docs/guide.txt"),
        (IGNORED, "git worktree add -q private/wt && rm -rf private"),
        ("git clone -q . build/c; echo x >> build/c/README.md", "rm -rf build/c"),
    ];
    for (setup, command) in cases {
        let ran = prepared(setup).guarded(command);
        assert!(ran.status.success() && !ran.stderr.contains("guarded-bash:"), "{command}: {ran:?}");
    }
}

#[test]
fn asks_when_git_cannot_tell_what_would_be_lost() {
    for setup in ["printf '#!/bin/sh\\nkill -9 $$' > ~/.local/bin/git; chmod +x ~/.local/bin/git", "echo > .git/index"]
    {
        for command in ["git reset --hard", "git show HEAD:docs/guide.txt > docs/guide.txt"] {
            let home = prepared(setup);
            assert!(home.guarded(command).refused().contains("may discard"), "{setup}: {command}");
            assert_eq!(home.read("project/docs/guide.txt"), "one\ntwo\nthree\nfour\n");
        }
    }
}

#[test]
fn a_watch_list_that_does_not_fit_still_guards_edits() {
    let home = Home::new();
    let patterns: Vec<_> = (0..200).map(|number| format!("**/*averylongfragment{number}*")).collect();
    home.config(&format!("[[path]]\nmatch = {patterns:?}\nverdict = 'deny'\n"));
    assert!(home.guarded("git show HEAD:docs/guide.txt > docs/guide.txt").refused().contains("discards edits"));
}

#[test]
fn reading_the_repository_runs_none_of_its_code_outside_the_fence() {
    for abi in ["9", "0"] {
        let setup = "git config core.fsmonitor 'touch ~/monitor'; git config filter.x.clean 'touch ~/filter; cat'; echo '* filter=x' > .gitattributes; touch README.md";
        let home = prepared(setup).with("GUARDED_BASH_LANDLOCK_ABI", abi);
        assert!(home.guarded("git reset --hard").refused().contains("docs/guide.txt"));
        assert!(!home.has("monitor") && !home.has("filter"));
    }
}
