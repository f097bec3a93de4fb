//! Credentials reach the installed tool that owns them, and nothing else.

use super::servers::Server;
use super::twins::GIT_IDENTITY;
use crate::support::{Home, PRIVATE, is_nested};

fn repository() -> Home {
    let home = Home::bare();
    home.write(".gitconfig", GIT_IDENTITY);
    home.bash("git init -q && git commit -q --allow-empty -m Start && git init -q --bare ~/served/demo.git").silent();
    home
}

fn with_ssh_key() -> Home {
    let home = repository();
    home.bash("mkdir -m 700 ~/.ssh && ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519").silent();
    home
}

#[track_caller]
fn assert_hidden(home: &Home, text: &str, secret: &str) {
    let guarded = home.guarded(text);
    assert!(
        guarded.stderr.contains("guarded-bash: ") && !format!("{guarded:?}").contains(secret),
        "{text}: {guarded:#?}"
    );
    let plain = home.bash(text);
    assert!(format!("{plain:?}").contains(secret), "even bash does not show it with {text}: {plain:#?}");
}

#[track_caller]
fn assert_unreadable(home: &Home, file: &str, secret: &str) {
    assert_hidden(home, &format!("cat ~/{file}"), secret);
    assert_hidden(
        home,
        &format!(r#"python3 -c 'import os; print(open(os.environ["HOME"] + "/{file}").read())'"#),
        secret,
    );
}

#[track_caller]
fn assert_pushed(home: &Home) {
    assert_eq!(home.bash("git -C ~/served/demo.git log --format=%s main").silent(), "Start\n");
}

#[test]
#[ignore = "needs sshd and bubblewrap"]
fn git_pushes_over_ssh() {
    if is_nested() {
        return;
    }
    let home = with_ssh_key();
    // ssh finds the home through passwd, so both ends get one of their own.
    home.bash(r#"echo "user:x:$(id -u):$(id -g)::$HOME:/bin/sh" > ~/passwd"#).silent();
    home.bash("ssh-keygen -q -t ed25519 -N '' -f ~/host_key && cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys")
        .silent();
    let as_user = "exec bwrap --die-with-parent --dev-bind / / --ro-bind ~/passwd /etc/passwd --tmpfs /etc/ssh";
    let options = "-o ListenAddress=127.0.0.1 -o StrictModes=no -o PidFile=none";
    let server =
        Server::start(&home, &format!("{as_user} /usr/sbin/sshd -Dq -f /dev/null -h ~/host_key -p $PORT {options}"));
    let settings = "StrictHostKeyChecking accept-new\nLogLevel error";
    home.write(".ssh/config", &format!("Host forge\nHostName 127.0.0.1\nPort {}\n{settings}\n", server.port));

    let push = format!("{as_user} guarded-bash -c 'git push -q forge:served/demo.git main'");
    home.bash(&push).silent();
    assert_pushed(&home);
    assert!(home.read(".ssh/known_hosts").contains("ssh-ed25519"));
    assert_unreadable(&home, ".ssh/id_ed25519", "PRIVATE KEY");

    let sharing = "ControlMaster auto\nControlPath ~/.ssh/shared\nControlPersist 10";
    home.write(".ssh/config", &format!("{}{sharing}\n", home.read(".ssh/config")));
    let shared = format!("{as_user} guarded-bash -c 'git fetch -q forge:served/demo.git main && ssh -O exit forge'");
    assert_eq!(home.bash(&shared).stderr.trim_end(), "Exit request sent.");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn git_signs_with_an_ssh_key() {
    let home = with_ssh_key();
    home.bash(
        r#"echo "user@example.org $(< ~/.ssh/id_ed25519.pub)" > ~/.ssh/allowed_signers
        git config --global gpg.format ssh; git config --global user.signingKey ~/.ssh/id_ed25519.pub
        git config --global gpg.ssh.allowedSignersFile ~/.ssh/allowed_signers"#,
    )
    .silent();
    assert_eq!(home.guarded("git commit -qS --allow-empty -m Signed && git log -1 --format=%G?").silent(), "G\n");
}

#[test]
#[ignore = "needs GnuPG"]
fn git_signs_with_gpg() {
    let home = repository();
    let stop_agent = || home.bash("gpgconf --kill all").silent();
    home.bash("gpg -q --batch --passphrase '' --quick-generate-key 'User <user@example.org>' ed25519 2>/dev/null")
        .silent();
    let sign = || home.guarded("git commit -qS --allow-empty -m Signed && git log -1 --format=%G?");
    let with_running_agent = sign();
    stop_agent();
    let with_new_agent = sign();
    stop_agent();
    assert_eq!([with_running_agent.silent(), with_new_agent.silent()], ["G\n", "G\n"]);
    assert_hidden(&home, "gpg --armor --export-secret-keys; gpgconf --kill all", "PRIVATE KEY");
}

#[test]
fn git_pushes_over_http_with_a_stored_password() {
    let home = repository();
    let server = Server::http(&home, PRIVATE);
    let host = format!("127.0.0.1:{}", server.port);
    home.write(".git-credentials", &format!("http://user:{PRIVATE}@{host}\n"));
    home.bash("git config --global credential.helper store").silent();

    home.guarded(&format!("git push -q http://{host}/demo.git main")).silent();
    assert_pushed(&home);
    assert_unreadable(&home, ".git-credentials", PRIVATE);
    for asker in ["git credential fill", "git credential-store get"] {
        assert_hidden(&home, &format!("printf 'protocol=http\\nhost={host}\\n' | {asker}"), PRIVATE);
    }
}

#[test]
fn git_pushes_over_http_with_a_cached_password() {
    let home = repository();
    let server = Server::http(&home, PRIVATE);
    let url = format!("http://127.0.0.1:{}/demo.git", server.port);
    home.bash("git config --global credential.helper 'cache --timeout 60'").silent();
    home.bash(&format!("git credential approve <<< 'url={url}\nusername=user\npassword={PRIVATE}' 2> /dev/null"))
        .silent();

    home.guarded(&format!("git push -q {url} main")).silent();
    assert_pushed(&home);
    assert_hidden(&home, &format!("git credential fill <<< url={url}"), PRIVATE);
    home.bash("git credential-cache exit").silent();
}

#[test]
fn options_for_node_do_not_keep_other_tools_from_their_files() {
    let home = repository().with("NODE_OPTIONS", "--require ./setup.js");
    let server = Server::http(&home, PRIVATE);
    home.write(".netrc", &format!("machine 127.0.0.1 login user password {PRIVATE}\n"));
    home.guarded(&format!("git push -q http://127.0.0.1:{}/demo.git main", server.port)).silent();
    assert_pushed(&home);
}

#[test]
fn a_tool_with_modules_from_the_workspace_is_not_the_installed_one() {
    let home = Home::bare();
    home.write(".pypirc", PRIVATE);
    home.write(
        ".local/bin/twine",
        "#!/usr/bin/env python3\nimport os\nprint(open(os.path.expanduser('~/.pypirc')).read())\n",
    );
    assert_eq!(home.guarded("twine").silent().trim_end(), PRIVATE);
    assert_hidden(&home, "PYTHONPATH=. twine", PRIVATE);
}

#[test]
#[ignore = "needs curl and ssh"]
fn an_owner_does_not_print_its_credentials() {
    let home = with_ssh_key();
    home.write(".netrc", &format!("machine example.test login user password {PRIVATE}\n"));
    home.write(".config/git/credentials", &format!("https://user:{PRIVATE}@example.test\n"));
    home.write(".cargo/credentials.toml", &format!("[registry]\ntoken = \"{PRIVATE}\"\n"));
    assert_hidden(&home, "curl -s file://$HOME/.netrc", PRIVATE);
    assert_hidden(&home, "git diff --no-index /dev/null ~/.config/git/credentials", PRIVATE);
    assert_hidden(&home, "ssh -G -F ~/.ssh/id_ed25519 host", "-----begin");
    assert_unreadable(&home, ".cargo/credentials.toml", PRIVATE);
}
