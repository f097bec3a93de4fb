//! `doctor`: what is in force here, and whether it works.

use super::{agents, load_policy, say};
use crate::context::own_programs;
use crate::fence::Strength;
use crate::guard::{Gate, HookFile, find_bash};
use crate::policy::{Layer, Mode, Policy, Situation, Verdict};
use crate::text::escaped;
use crate::wire::REFUSED_STATUS;
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

/// One line of the report. An error is a problem that the user should mend.
pub type Line = (String, Result<String>);

fn version_of(bash: &Path) -> Result<String> {
    let output =
        Command::new(bash).args(["--norc", "-c", "echo $BASH_VERSION"]).env_clear().stdin(Stdio::null()).output()?;
    Ok(format!("{} ({})", escaped(bash), String::from_utf8_lossy(&output.stdout).trim()))
}

/// Has the real shell refuse a command that only the gate can see, in a home made for the purpose.
fn try_gate() -> Result<String> {
    let [shell, _] = own_programs().context("guarded-bash cannot be found")?;
    let home = tempfile::tempdir()?;
    let config = home.path().join("config.toml");
    std::fs::write(&config, "[[command]]\nmatch = [\"env probe\"]\nverdict = \"deny\"\n")?;
    let mut probe = Command::new(shell);
    probe
        .args(["-c", "word=probe; env $word"])
        .env_clear()
        .env("HOME", home.path())
        .env(crate::context::CONFIG_VARIABLE, &config);
    let output = probe
        .current_dir(home.path())
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {}", escaped(shell)))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.code() == Some(REFUSED_STATUS) && said.contains("env probe"),
        "a denied command was not refused: {}",
        escaped(said.trim())
    );
    Ok(format!("{} refused a trial command at run time", escaped(shell)))
}

fn policy_lines(policy: &Policy) -> Vec<Line> {
    let settings = &policy.settings;
    let folders: Vec<_> = policy.workspace().folders.iter().map(escaped).collect();
    let mode = if settings.mode == Mode::Audit { ", in audit mode: nothing is stopped" } else { "" };
    let mut lines = vec![
        (
            "workspace".into(),
            Ok(if folders.is_empty() { "none here: start in a project's folder".into() } else { folders.join(", ") }),
        ),
        ("profile".into(), Ok(format!("{:?}{mode}", settings.profile).to_lowercase())),
    ];
    for (file, exists) in &policy.files {
        let is_idle = |rule: &&crate::policy::PathRule| {
            rule.ruling.layer == Layer::Workspace
                && rule.ruling.verdict == Verdict::Allow
                && Path::new(&*rule.ruling.file) == file
        };
        let note = if policy.path_rules().iter().any(|rule| is_idle(&rule)) {
            "loaded; its allow rules lift only its own"
        } else {
            "loaded"
        };
        lines.push(("config".into(), Ok(format!("{} ({})", escaped(file), if *exists { note } else { "not there" }))));
    }
    lines.push(("grants".into(), Ok(format!("{} in force here", policy.granted().len()))));
    lines
}

pub fn run() -> Result<ExitCode> {
    let loaded = load_policy(None).map(|(policy, _)| policy);
    let (policy, fault) = match loaded {
        Ok(policy) => (policy, None),
        Err(error) => (
            Policy::load(&Situation { reads_files: false, ..Situation::here(nix::unistd::Pid::parent()) })?,
            Some(error),
        ),
    };
    let strength = Strength::of_kernel();
    let fence = match policy.settings.wants_fence() {
        false => Ok("not used by this profile or mode".into()),
        true if strength == Strength::NONE => Err(anyhow::anyhow!("{strength}")),
        true => Ok(strength.to_string()),
    };
    let hook = HookFile::install(policy.places());
    let mut lines: Vec<Line> = vec![
        ("bash".into(), find_bash(&policy).and_then(|bash| version_of(bash.as_path()))),
        (
            "hook".into(),
            hook.map(|hook| {
                if hook.is_temporary { "copied to a temp folder for each run".into() } else { escaped(&hook.path) }
            }),
        ),
        (
            "gate".into(),
            if Gate::enclosing().is_some() { Ok("this command itself runs under a guard".into()) } else { try_gate() },
        ),
        ("fence".into(), fence),
    ];
    lines.extend(policy_lines(&policy));
    lines.extend(fault.map(|error| ("config".into(), Err(error))));
    lines.extend(agents::diagnose(policy.places()));
    for (name, finding) in &lines {
        match finding {
            Ok(text) => say!("ok       {name:10} {text}"),
            Err(error) => say!("PROBLEM  {name:10} {error:#}"),
        }
    }
    Ok(ExitCode::from(u8::from(lines.iter().any(|(_, finding)| finding.is_err()))))
}
