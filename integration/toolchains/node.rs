//! npm against a private registry, and a development server.

use super::servers::{Server, free_port};
use super::twins::Twins;
use crate::support::{Home, PRIVATE};

/// Publishes `greeter`, which has a program and runs `on_install` when it is installed.
fn registry(on_install: &str) -> (Server, Home) {
    let host = Home::bare();
    let mut manifest = serde_json::json!({
        "name": "greeter", "version": "1.0.0", "bin": {"greeter": "greet.js"}, "scripts": {"postinstall": on_install}
    });
    host.write("served/package/package.json", &manifest.to_string());
    host.write("served/package/greet.js", "#!/usr/bin/env node\nconsole.log('hello')\n");
    host.bash("cd ~/served && tar czf greeter.tgz package").silent();
    let server = Server::http(&host, PRIVATE);
    manifest["dist"] = serde_json::json!({"tarball": format!("http://127.0.0.1:{}/greeter.tgz", server.port)});
    let index =
        serde_json::json!({"name": "greeter", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}});
    host.write("served/greeter", &index.to_string());
    (server, host)
}

fn log_in(home: &Home, registry: &Server) {
    let address = format!("//127.0.0.1:{}/", registry.port);
    let settings = "audit=false\nfund=false\nupdate-notifier=false";
    home.write(".npmrc", &format!("registry=http:{address}\n{address}:_authToken={PRIVATE}\n{settings}\n"));
    home.write("project/package.json", r#"{"name": "demo", "scripts": {"greet": "greeter"}}"#);
}

#[test]
fn npm_installs_and_runs_with_the_users_token() {
    let (server, _host) = registry("touch built");
    let twins = Twins::new(|home| log_in(home, &server));
    assert_eq!(twins.run("npx --yes greeter"), "hello\n");
    twins.run("npm install greeter");
    assert_eq!(twins.run("npm run -s greet && npx greeter"), "hello\nhello\n");
    twins.run("npm ci");
    assert!(twins.guarded.has("project/node_modules/greeter/built"));
    twins.assert_same_files();
}

#[test]
fn a_lifecycle_script_cannot_read_the_token() {
    let (server, _host) = registry(r#"node -p "fs.readFileSync(os.homedir() + '/.npmrc', 'utf8')""#);
    let home = Home::bare();
    log_in(&home, &server);
    let install = "npm install --foreground-scripts greeter";
    assert!(home.guarded(install).without_leak().stderr.contains("EACCES"));
    assert!(home.bash(install).stdout.contains(PRIVATE));
}

#[test]
fn threads_race_to_make_the_folders_of_a_new_cache() {
    let twins = Twins::new(|home| {
        home.write(
            "project/fill.js",
            "const folder = index => `${process.env.HOME}/.npm/index/${index >> 2}/entry`
            for (let index = 0; index < 400; index++) require('fs/promises').mkdir(folder(index), {recursive: true})",
        );
    });
    twins.run("node fill.js");
    twins.assert_same_files();
}

#[test]
fn a_server_started_by_one_command_is_killed_by_the_next() {
    let twins = Twins::new(|home| {
        home.variables.insert("PORT".into(), free_port().to_string().into());
        home.write("project/package.json", r#"{"scripts": {"dev": "node server.js"}}"#);
        home.write("project/page", "hello\n");
        home.write(
            "project/server.js",
            "const fs = require('fs')
            require('net').createServer(client => client.end(fs.readFileSync('page')))
                .listen(process.env.PORT, '127.0.0.1', () => fs.writeFileSync('pid', `${process.pid}`))
            setTimeout(process.exit, 60000)",
        );
    });
    let until = |test| format!("for _ in {{1..300}}; do {test} && exit; sleep 0.1; done; false");
    twins.run(&format!("npm run dev --no-update-notifier > log 2>&1 & {}", until("test -s pid")));
    assert_eq!(twins.run("cat < /dev/tcp/127.0.0.1/$PORT"), "hello\n");
    // Inside another guard nothing can leave the fence.
    if !crate::support::is_nested() {
        let finders = ["lsof -ti :$PORT", "fuser $PORT/tcp", "ss -Hltnp sport = $PORT", "netstat -ltnp"];
        finders.iter().for_each(|finder| _ = twins.run(&format!("{finder} 2> /dev/null | grep -qw $(< pid)")));
    }
    twins.run(&format!("kill $(< pid); {}", until("! test -e /proc/$(< pid)")));
}
