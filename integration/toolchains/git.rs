//! A day's work with git.

use super::twins::Twins;

fn repository() -> Twins {
    Twins::new(|home| _ = home.bash("git init -q && echo one > a && git add a && git commit -qm One").silent())
}

#[test]
fn commits_are_rebased_stashed_and_packed() {
    let twins = repository();
    twins.run("git switch -c topic && echo two > b && git add b && git commit -m Two");
    twins.run("git switch main && echo more >> a && git commit -am More && git switch topic");
    twins.run("echo draft >> b && git rebase --autostash main && git commit -a --fixup HEAD");
    twins.run("GIT_SEQUENCE_EDITOR=true git rebase -i --autosquash main && git gc -q");
    assert_eq!(twins.run("git log --format=%s"), "Two\nMore\nOne\n");
    twins.assert_same_files();
}

#[test]
fn worktrees_and_submodules_are_added_and_removed() {
    let twins = repository();
    twins.run("git worktree add trees/fix && cd trees/fix && echo fix > a && git commit -am Fix");
    twins.run("git worktree remove trees/fix && git merge fix && git branch -d fix");
    twins.run(
        "git clone -q --bare . .git/library && git -c protocol.file.allow=always submodule add $PWD/.git/library lib",
    );
    twins.run("git commit -m Library && git submodule deinit lib && git submodule update --init");
    assert_eq!(twins.run("cat lib/a"), "fix\n");
    twins.assert_same_files();
}
