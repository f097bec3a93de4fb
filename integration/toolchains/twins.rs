//! Two homes that start alike. Each command runs under bash in one and under the guard in the other.

use crate::support::{Home, Ran, run};
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

pub const GIT_IDENTITY: &str = "[user]\nname = User\nemail = user@example.org\n[init]\ndefaultBranch = main\n";

pub struct Twins {
    plain: Home,
    pub guarded: Home,
}

impl Twins {
    pub fn new(prepare: impl Fn(&mut Home)) -> Self {
        let [plain, guarded] = [Home::bare(), Home::bare()].map(|mut home| {
            home.write(".gitconfig", GIT_IDENTITY);
            prepare(&mut home);
            home
        });
        Self { plain, guarded }
    }

    /// Asserts success and the same output in both, and returns the guarded run's stdout.
    #[track_caller]
    pub fn run(&self, text: &str) -> String {
        let (expected, actual) = (self.plain.bash(text), self.guarded.guarded(text));
        assert!(expected.status.success(), "under bash, {text}: {expected:#?}");
        let outcome = |home, ran: &Ran| (ran.status, steady(home, &ran.stdout), steady(home, &ran.stderr));
        let is_same = outcome(&self.plain, &expected) == outcome(&self.guarded, &actual);
        assert!(is_same, "{text}\nunder bash: {expected:#?}\nguarded: {actual:#?}");
        actual.stdout
    }

    /// A tool that cannot write its cache or lock often goes on without a word.
    #[track_caller]
    pub fn assert_same_files(&self) {
        let (expected, actual) = (files_in(&self.plain), files_in(&self.guarded));
        let missing: Vec<_> = expected.difference(&actual).take(20).collect();
        let extra: Vec<_> = actual.difference(&expected).take(20).collect();
        assert!(missing.is_empty() && extra.is_empty(), "missing: {missing:#?}\nextra: {extra:#?}");
    }
}

/// Blanks what differs from run to run: the home's path, times, ports, hashes and uv's random names.
fn steady(home: &Home, text: &str) -> String {
    let varying = regex_lite::Regex::new(r"(?m)(/[\w-]{16,21})+(/|$)|\w*\d[\w.]*|\b[a-f]+\b").unwrap();
    varying.replace_all(&text.replace(home.root().to_str().unwrap(), ""), "#").into_owned()
}

fn files_in(home: &Home) -> BTreeSet<String> {
    let paths = walkdir::WalkDir::new(&home.path).into_iter().flatten().map(|entry| entry.into_path());
    let own = [".local/state/guarded-bash", ".cache/guarded-bash"].map(|folder| home.path.join(folder));
    let is_guards = |path: &Path| own.iter().any(|own| path.starts_with(own) || own.starts_with(path));
    let names: Vec<_> = paths.filter(|path| !is_guards(path)).map(|path| path.display().to_string()).collect();
    steady(home, &names.join("\n")).lines().map(Into::into).collect()
}

/// What a command prints for whoever runs the tests.
pub fn own_output(text: &str) -> String {
    run(Command::new("bash").args(["-c", text])).silent().trim_end().to_owned()
}

/// Brings in an installed tool from where the home's user may not be able to read it.
pub fn install(home: &Home, source: &str, target: &str) {
    let script = r#"mkdir -p "${1%/*}" && { cp -alT "$0" "$1" 2>/dev/null || cp -aT --remove-destination "$0" "$1"; } &&
        find "$2" -type d -exec chown --reference="$2" {} +"#;
    run(Command::new("bash").args(["-c", script, source]).arg(home.path.join(target)).arg(&home.path)).silent();
}

/// Rust as rustup lays it out, with its `env` file.
pub fn install_rust(home: &mut Home) {
    let sysroot = own_output("rustc --print sysroot");
    for part in ["bin", "lib"] {
        install(home, &format!("{sysroot}/{part}"), &format!(".rustup/toolchains/own/{part}"));
    }
    install(home, &own_output("realpath \"$(command -v rustup)\""), ".cargo/bin/rustup");
    home.write(".cargo/env", "export PATH=\"$HOME/.cargo/bin:$PATH\"\n");
    home.write(".rustup/settings.toml", "version = \"12\"\ndefault_toolchain = \"own\"\n");
    home.bash("cd ~/.cargo/bin && for tool in cargo rustc rustdoc; do ln -s rustup $tool; done").silent();
}

pub fn add_to_path(home: &mut Home, folder: &str) {
    let search_path = format!("{}:{}", home.path.join(folder).display(), home.variables["PATH"].display());
    home.variables.insert("PATH".into(), search_path.into());
}

/// Passes on how this machine reaches package registries.
pub fn allow_downloads(home: &mut Home) {
    let is_wanted = |name: &str| {
        ["SSL_CERT_FILE", "PIP_CERT", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "HTTPS_PROXY", "https_proxy"].contains(&name)
    };
    home.variables
        .extend(std::env::vars().filter(|(name, _)| is_wanted(name)).map(|(name, value)| (name, value.into())));
}
