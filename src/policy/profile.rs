//! The built-in path rules. Later rules win.
//!
//! They are data in Rust, not TOML, because every start would pay to parse them.

use super::condition::Condition::{self, *};
use super::owners::owners;
use super::rule::{Layer, PathRule, Ruling, Verdict};
use crate::effects::Access::{self, *};
use serde::{Deserialize, Serialize};
use std::sync::{Arc, OnceLock};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    #[default]
    Default,
    Ci,
    Container,
    Personal,
}

pub const READ: &[Access] = &[Read];
pub const CHANGE: &[Access] = &[Write, Delete];
pub const ALL: &[Access] = &[Read, Write, Delete, Connect];
pub(super) const FILES: &[Access] = &[Read, Write, Delete];

pub const CREDENTIALS: &str = "credentials";
pub const DEVICES: &str = "harmless devices";
pub const DOTENV: &str = "a .env file";
pub const CACHES: &str = "tool caches";
pub const TEMP_FOLDERS: &str = "temp folders";
pub const WRITABLE_SYSTEM: &str = "a throwaway machine's system folders";

#[track_caller]
pub fn rule(
    verdict: Verdict,
    name: &'static str,
    accesses: &'static [Access],
    condition: Condition,
    text: &'static str,
) -> PathRule {
    let ruling = Ruling {
        is_quiet: matches!(condition, Probing(_) | Named(_) | Bytecode),
        ..Ruling::built_in(verdict, Layer::BuiltIn, name)
    };
    PathRule {
        ruling: Arc::new(ruling),
        accesses: accesses.into(),
        condition,
        text: text.into(),
        patterns: OnceLock::new(),
    }
}

#[track_caller]
pub(super) fn allow(
    name: &'static str,
    accesses: &'static [Access],
    condition: Condition,
    text: &'static str,
) -> PathRule {
    rule(Verdict::Allow, name, accesses, condition, text)
}

#[track_caller]
fn ask(name: &'static str, accesses: &'static [Access], condition: Condition, text: &'static str) -> PathRule {
    rule(Verdict::Ask, name, accesses, condition, text)
}

#[track_caller]
pub(super) fn owned(
    names: &'static str,
    unless: &'static str,
    accesses: &'static [Access],
    text: &'static str,
) -> PathRule {
    allow("the tool's own files", accesses, Tools { names, unless }, text)
}

/// Each of these is made for a tool that cannot be lent it, and removed again if it stays empty.
pub const FOLDERS_MADE_FOR: [(&str, &str); 2] = [
    ("go", "~/.cache ~/go/pkg $GOPATH/pkg $GOMODCACHE $GOCACHE ~/.config/go/telemetry"),
    ("uv uvx", "~/.cache ~/.local/share/uv $UV_CACHE_DIR"),
];

#[rustfmt::skip]
pub fn credentials() -> PathRule {
    ask(CREDENTIALS, ALL, Always, "
        ~/.ssh ~/.gnupg $GNUPGHOME ~/.aws ~/.azure ~/.kube ~/.docker ~/.netrc ~/.npmrc ~/.pypirc ~/.pgpass ~/.my.cnf
        ~/.git-credentials ~/.config/git/credentials ~/.config/gh ~/.config/glab-cli ~/.config/gcloud ~/.config/rclone
        ~/.password-store ~/.local/share/keyrings ~/.vault-token ~/.terraform.d/credentials.tfrc.json ~/.gem/credentials
        ~/.cargo/credentials ~/.cargo/credentials.toml $CARGO_HOME/credentials.toml ~/.m2/settings.xml
        ~/.m2/settings-security.xml ~/.gradle/gradle.properties ~/.yarnrc.yml ~/.config/pypoetry/auth.toml
        ~/.cache/huggingface/token ~/.cache/huggingface/stored_tokens ~/.local/share/uv/credentials/credentials.toml
        ~/.claude/.credentials.json ~/.claude.json ~/.codex/auth.json ~/.gemini/oauth_creds.json ~/.pi/agent/auth.json
        ~/.local/share/opencode/auth.json
        /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private
        /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key")
}

/// `home_is_in_temp` is true where the home lies below a temp folder, which must not open it up.
#[rustfmt::skip]
pub fn path_rules(profile: Profile, home_is_in_temp: bool, credentials: PathRule) -> Vec<PathRule> {
    let is_ci = matches!(profile, Profile::Ci | Profile::Container);
    let is_root = nix::unistd::geteuid().is_root();
    let mut rules = Vec::with_capacity(64);
    rules.push(allow(TEMP_FOLDERS, ALL, Always, "/tmp /var/tmp /dev/shm $TMPDIR"));
    if profile == Profile::Container {
        rules.push(allow(WRITABLE_SYSTEM, FILES, Always, "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /var /run /srv"));
    }
    if home_is_in_temp || profile == Profile::Container {
        let mut home = ask("outside the workspace", ALL, ByCanonicalForm, "~");
        home.ruling = Arc::new(Ruling::built_in(Verdict::Ask, Layer::Fallback, "outside the workspace"));
        rules.push(home);
    }
    rules.extend([
        ask("bytecode of installed modules", &[Write], Bytecode, "~ /usr /opt $PYENV_ROOT $VIRTUAL_ENV $CONDA_PREFIX"),
        ask("pages that man has formatted", &[Write], Named("man"), "/var/cache/man"),
        ask("folders that df only measures", READ, Named("df"), "/"),
        ask("folders above the workspace", READ,
            Probing("cmake esbuild bun deno npm npx pnpm yarn tsc vite jest eslint prettier pytest java mvn gradle cargo go git"), "/"),
        allow("top-level listings", READ, Exactly, "/ /dev /run /var ~/.local $PATH.."),
        allow("the way down from pytest's root folder", READ, BelowPytestRoot, "/"),
        allow("pytest's cache", FILES, OnDemand, "{parents}/.pytest_cache {parents}/pytest-cache-files-*"),
        allow("build manifests in the workspace's parents", READ, OnDemand, "
            {parents}/Cargo.toml {parents}/.cargo/config.toml {parents}/.cargo/config {parents}/rust-toolchain
            {parents}/rust-toolchain.toml {parents}/rustfmt.toml {parents}/.rustfmt.toml {parents}/clippy.toml
            {parents}/package.json {parents}/node_modules {parents}/pnpm-workspace.yaml {parents}/tsconfig.json
            {parents}/.prettierrc {parents}/.eslintrc.json {parents}/.browserslistrc {parents}/.nvmrc
            {parents}/.node-version {parents}/pyproject.toml {parents}/pytest.ini {parents}/setup.cfg {parents}/tox.ini
            {parents}/conftest.py {parents}/uv.toml {parents}/ruff.toml {parents}/.python-version {parents}/go.work
            {parents}/go.mod {parents}/pom.xml {parents}/.mvn {parents}/Gemfile {parents}/.ruby-version
            {parents}/.tool-versions {parents}/.editorconfig {parents}/.clang-format {parents}/.clang-tidy
            {parents}/.shellcheckrc {parents}/.gitignore {parents}/.ignore {parents}/.rgignore
            {parents}/.fdignore {parents}/.pytest.ini {parents}/pytest.toml {parents}/.ruff.toml {parents}/.flake8"),
        allow("harmless tool config", READ, OnDemand, "
            ~/.editorconfig ~/.node_modules ~/.node_libraries ~/.pydistutils.cfg ~/.pdbrc $PYTHONSTARTUP ~/.pylintrc
            ~/.isort.cfg ~/.mypy.ini ~/.config/mypy ~/.config/ruff ~/.config/black ~/.config/pycodestyle ~/.config/rustfmt
            ~/.rustfmt.toml ~/.gdbinit ~/.githooks ~/.git-hooks ~/.git-template ~/.git-templates ~/.mambarc"),
        allow("the tool's own files", FILES, OwnFiles, "~"),
        allow("programs on PATH", READ, StartedFromPath, "$PATH /usr/local/bin /usr/bin"),
        allow("shell start-up files", READ, Always, "
            ~/.bashrc ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.bash_aliases ~/.bash_completion ~/.bashrc.d
            ~/.profile ~/.zshrc ~/.zshenv ~/.zprofile ~/.inputrc ~/.config/bash ~/.local/share/bash-completion"),
        allow("harmless tool config", READ, Always, "
            ~/.gitconfig ~/.config/git ~/.gitignore_global ~/.gitattributes ~/.gitmessage ~/.config/pip ~/.pip
            ~/.config/uv ~/.config/go ~/.config/fontconfig ~/.fonts ~/.local/share/fonts ~/.terminfo ~/.dircolors
            ~/.vimrc ~/.vim ~/.config/nvim ~/.ripgreprc ~/.condarc ~/.m2/toolchains.xml ~/.mavenrc ~/.config/guarded-bash
            $XDG_CONFIG_HOME/guarded-bash $XDG_CONFIG_HOME/git $GUARDED_BASH_CONFIG ~/.config/mimeapps.list
            $GIT_CONFIG_GLOBAL $RIPGREP_CONFIG_PATH $SSL_CERT_FILE $SSL_CERT_DIR $NODE_EXTRA_CA_CERTS $CURL_CA_BUNDLE
            $REQUESTS_CA_BUNDLE $GIT_SSL_CAINFO $PIP_CERT $PIP_CONFIG_FILE"),
        allow("installed toolchains", READ, Always, "
            ~/.cargo ~/.rustup ~/.nvm ~/.volta ~/.bun ~/.deno ~/.npm-global ~/.pyenv ~/.rbenv ~/.rvm ~/.gem ~/.asdf
            ~/.sdkman ~/.ghcup ~/.opam ~/.dotnet ~/.nix-profile ~/go/bin ~/sdk ~/miniconda3 ~/anaconda3 ~/miniforge3
            ~/micromamba ~/.conda ~/.virtualenvs ~/.local/bin ~/.local/lib ~/.local/include ~/.local/share/pipx
            ~/.local/pipx ~/.local/share/mise ~/.local/share/fnm ~/.local/share/pnpm ~/.local/share/virtualenvs
            ~/.local/share/claude ~/.local/share/uv ~/.gradle/init.d /home/linuxbrew
            $CARGO_HOME $RUSTUP_HOME $NVM_DIR $PYENV_ROOT $GOROOT $JAVA_HOME $VIRTUAL_ENV $CONDA_PREFIX $CLAUDE_CODE_EXECPATH
            $PATH $PATH../lib $PATH../libexec $PATH../share $PATH../include $PATH../pyvenv.cfg"),
        allow("agents' wrapper files", READ, Always, "
            ~/.claude/session-env ~/.claude/skills ~/.claude/plugins ~/.codex/shell_snapshots $CODEX_HOME/shell_snapshots"),
        allow("agents' wrapper files", FILES, Always, "~/.claude/shell-snapshots $CLAUDE_CONFIG_DIR/shell-snapshots"),
        allow(CACHES, ALL, Always, "
            ~/.cache $XDG_CACHE_HOME ~/.npm $npm_config_cache ~/.node-gyp ~/.yarn/berry ~/.pnpm-store ~/.local/share/pnpm/store
            ~/.local/state/pnpm ~/.bun/install/cache ~/.config/configstore/update-notifier-npm.json
            ~/.cargo/registry ~/.cargo/git ~/.cargo/.package-cache ~/.cargo/.package-cache-mutate ~/.cargo/.global-cache
            ~/.cargo/.global-cache-journal $CARGO_HOME/registry $CARGO_HOME/git $CARGO_HOME/.package-cache
            $CARGO_HOME/.package-cache-mutate $CARGO_HOME/.global-cache $CARGO_HOME/.global-cache-journal $CARGO_TARGET_DIR
            ~/go/pkg $GOPATH/pkg $GOMODCACHE $GOCACHE ~/.config/go/telemetry $UV_CACHE_DIR $PIP_CACHE_DIR
            ~/.m2/repository ~/.m2/wrapper ~/.gradle/caches ~/.gradle/wrapper ~/.gradle/daemon ~/.gradle/native
            ~/.gradle/.tmp ~/.gradle/workers ~/.gradle/notifications ~/.ivy2 ~/.nuget/packages ~/.ccache ~/.local/share/virtualenv"),
        allow("system folders", READ, Always, "
            /usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /proc /sys /nix /snap /var/cache /var/lib/dpkg /var/lib/apt
            /var/lib/rpm /var/lib/pacman /run/systemd /run/resolvconf /run/NetworkManager /run/current-system /run/utmp"),
        allow(DEVICES, &[Read, Write], Always, "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/pts"),
        allow(DEVICES, &[Read, Write], OnDemand, "/dev/tcp /dev/udp /dev/dri /dev/kfd /dev/nvidia*"),
        allow("the process's own files", &[Write], OnDemand, "
            /proc/self/fd /proc/self/coredump_filter /proc/self/oom_score_adj /proc/self/comm /proc/self/task
            /proc/self/uid_map /proc/self/gid_map /proc/self/setgroups"),
        allow("name and log services", &[Connect], Always, "
            /run/nscd /run/systemd/resolve /run/systemd/userdb /run/systemd/journal /var/lib/sss/pipes /run/postgresql /run/mysqld"),
    ]);
    if !is_root {
        // Threads name one another there. File modes keep an ordinary user out of /proc/sys.
        rules.push(allow("the process's own files", &[Write], Always, "/proc"));
    }
    if is_ci {
        rules.push(allow("the runner's own files", ALL, Always, "
            $RUNNER_TEMP $RUNNER_TOOL_CACHE $GITHUB_WORKSPACE $GITHUB_ENV $GITHUB_OUTPUT $GITHUB_PATH $GITHUB_STEP_SUMMARY
            $GITHUB_STATE $CI_PROJECT_DIR $CI_PROJECT_DIR+.tmp $GITLAB_ENV"));
        rules.push(allow("the runner's own files", READ, Always, "$GITHUB_ACTION_PATH $GITHUB_EVENT_PATH"));
        rules.push(owned("git", "", FILES, "~/.gitconfig ~/.gitconfig.lock"));
    }
    if profile == Profile::Personal {
        rules.extend([
            allow("reading and adding", &[Read, Connect], Always, "/"),
            allow("reading and adding", CHANGE, NotDestroying, "/"),
            allow("applications' own state", CHANGE, Always, "~/.*/* /run/user"),
            allow("the present project", ALL, PresentProject, "/"),
        ]);
    } else {
        rules.push(allow("the workspace", ALL, Always, "{workspace} {git}"));
        rules.push(ask(DOTENV, FILES, Dotenv, "{workspace}"));
        rules.push(ask("live git hooks", CHANGE, GitHook, "{workspace} {git}"));
        rules.push(ask("git's config, which can name hooks", CHANGE, NotByGit, "{git}/config {git}/config.worktree"));
        rules.push(ask("an agent's settings, which choose its shell", CHANGE, NotByGit, "
            {workspace}/.claude/settings.json {workspace}/.claude/settings.local.json {workspace}/.codex/config.toml
            {workspace}/.gemini/settings.json {workspace}/.pi/settings.json {workspace}/opencode.json {workspace}/opencode.jsonc"));
    }
    rules.extend([
        ask("the workspace's policy", CHANGE, Always, "{workspace}/.guarded-bash.toml"),
        credentials,
        ask("credentials", READ, Named("pip poetry pdm hatch pipenv conda"), "~/.netrc"),
        ask(CREDENTIALS, &[Connect], Always, "~/.cache/git/credential"),
        // It hides from /proc and so cannot be recognised. Its own fence lets it do all but repeat a chmod.
        ask(CREDENTIALS, &[Write, Connect], Named("gpg-agent"), "~/.gnupg $GNUPGHOME"),
        rule(Verdict::Deny, "writing a block device", &[Write], BlockDevice, "/dev"),
    ]);
    rules.extend(owners());
    rules
}
