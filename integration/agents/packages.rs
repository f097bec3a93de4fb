//! Installs the agents from npm, once, into Cargo's folder for tests' files.

use crate::support::run;
use nix::fcntl::{Flock, FlockArg};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

const PLATFORM: &str = if cfg!(target_arch = "aarch64") { "linux-arm64" } else { "linux-x64" };

/// The package, and its program below `node_modules`.
fn package(name: &str) -> (String, String) {
    let (package, program) = match name {
        "node" => ("node-PLATFORM@26.15.1", "node-PLATFORM/bin/node"),
        "claude" => ("@anthropic-ai/claude-code@2.1.358", "@anthropic-ai/claude-code-PLATFORM/claude"),
        "codex" => ("@openai/codex@0.177.4", ".bin/codex"),
        "gemini" => ("@google/gemini-cli@0.72.0", ".bin/gemini"),
        "opencode" => ("opencode-ai@1.19.5", "opencode-PLATFORM/bin/opencode"),
        "pi" => ("@earendil-works/pi-coding-agent@1.11.0", ".bin/pi"),
        _ => panic!("no package is known for {name}"),
    };
    (package.replace("PLATFORM", PLATFORM), program.replace("PLATFORM", PLATFORM))
}

pub fn installed(name: &str) -> PathBuf {
    let (package, program) = package(name);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("agents").join(name);
    fs::create_dir_all(&folder).unwrap();
    let _lock = Flock::lock(File::open(&folder).unwrap(), FlockArg::LockExclusive).unwrap();
    let stamp = folder.join("installed");
    if fs::read_to_string(&stamp).ok().as_ref() != Some(&package) {
        let options = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"];
        let ran = run(Command::new("npm").args(options).arg(&folder).arg(&package));
        assert!(ran.status.success(), "{ran:#?}");
        fs::write(stamp, package).unwrap();
    }
    folder.join("node_modules").join(program)
}
