//! The built-in rules that lend credentials and state to the installed tool that owns them.

use super::condition::Condition::*;
use super::profile::*;
use super::rule::PathRule;
use crate::effects::Access::*;

/// Credentials and state that are lent to the installed tool that owns them.
#[rustfmt::skip]
pub(super) fn owners() -> impl Iterator<Item = PathRule> {
    const HTTP_HELPERS: &str = "git-remote-http git-remote-https";
    [
        owned("ssh ssh-add ssh-keygen", "ssh-keygen* -p*", READ, "~/.ssh"),
        owned("ssh", "", CHANGE, "~/.ssh/known_hosts*"),
        owned("ssh ssh-add ssh-keygen", "", &[Connect], "$SSH_AUTH_SOCK ~/.ssh /run/user/*/gnupg /run/user/*/keyring"),
        owned("gpg gpg2 gpg-agent gpgconf gpgsm keyboxd dirmngr gpg-connect-agent", "*--export-secret*|*--delete-secret*", ALL,
            "~/.gnupg $GNUPGHOME /run/user/*/gnupg"),
        owned("git-remote-http git-remote-https pip uv go", "", READ, "~/.netrc"),
        owned("wget", "* -d*|*--debug*", READ, "~/.netrc"),
        owned("curl", "+*--netrc*|+* -n*|+* -*n *|* -v*|*--verbose*|*--trace*|* -*K*|*--config*|*--libcurl*|*:/*netrc*",
            READ, "~/.netrc"),
        allow("the tool's own files", ALL, ToolUnder("git git-credential-store git-credential-cache gh glab", HTTP_HELPERS),
            "~/.git-credentials ~/.config/git/credentials ~/.cache/git/credential ~/.git-credential-cache ~/.config/gh
            ~/.config/glab-cli /run/user/*/bus"),
        owned("gh glab", "* auth token*|* auth git-credential*|* auth status*-t*|* config get*", READ, "~/.config/gh ~/.config/glab-cli"),
        owned("gh", "", FILES, "~/.local/state/gh"),
        owned("npm npx pnpm yarn bun corepack", "* config *_*|* get *_*|* token*|* config edit*", READ, "~/.npmrc {parents}/.npmrc ~/.yarnrc.yml"),
        owned("cargo", "", READ, "~/.cargo/credentials ~/.cargo/credentials.toml $CARGO_HOME/credentials.toml"),
        owned("twine poetry uv", "* auth token*", READ, "~/.pypirc ~/.config/pypoetry ~/.local/share/uv/credentials"),
        owned("gradle", "* properties*", READ, "~/.gradle/gradle.properties"),
        owned("mvn", "*effective-settings*", READ, "~/.m2/settings.xml ~/.m2/settings-security.xml"),
        owned("aws", "* configure *|* sts get-session-token*", READ, "~/.aws"),
        owned("aws", "", FILES, "~/.aws/cli/cache ~/.aws/sso/cache"),
        owned("kubectl helm", "* config view*", READ, "~/.kube"),
        owned("kubectl helm", "", FILES, "~/.kube/cache"),
        owned("docker docker-compose", "", FILES, "~/.docker"),
        owned("psql pg_dump mysql", "*--print-defaults*", READ, "~/.pgpass ~/.my.cnf"),
        owned("hf huggingface-cli", "* token*", READ, "~/.cache/huggingface/token"),
        owned("git", "", READ, "~/**/.gitconfig* ~/**/*gitconfig ~/.gitignore?*"),
        owned("less", "", READ, "~/.less ~/.lesskey ~/.config/lesskey"),
        owned("cmake", "", &[Delete], "~/.cmake/packages"),
        owned("uv uvx", "", FILES, "~/.local/share/uv"),
        owned("vim vi view vim.basic vim.tiny nvim less", "", FILES, "~/.viminf* ~/.lesshs* ~/.local/state/lesshs* ~/.local/state/nvim"),
        owned("node", "", FILES, "~/.node_repl_history"),
        owned("wget", "", FILES, "~/.wget-hsts"),
        owned("sqlite3", "", FILES, "~/.sqlite_history"),
        owned("rustup cargo rustc", "", FILES, "~/.rustup/tmp ~/.rustup/downloads ~/.rustup/update-hashes"),
        allow("the tool's own files", FILES, Under("pyenv-init pyenv-rehash rbenv-init rbenv-rehash"),
            "~/.pyenv/shims $PYENV_ROOT/shims ~/.rbenv/shims"),
    ]
    .into_iter()
}

/// An interactive shell keeps its history.
pub fn history() -> PathRule {
    owned("bash", "", FILES, "~/.bash_history* $HISTFILE ~/.local/state/bash ~/.*_history*")
}
