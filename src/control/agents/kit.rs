//! What agents are pointed at: the two programs, and a few small files that guarded commands can read but not change.

use super::Agent;
use crate::context::{Places, own_programs, replace_file};
use crate::text::{escaped, quoted, shell_word};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Kit {
    pub places: Places,
    pub shell: String,
    pub control: String,
    /// Named for the layout of its files, so that a later one can lie beside it.
    folder: PathBuf,
}

/// Settings files hold text, and paths need not be.
pub fn as_text(path: &Path) -> Result<String> {
    Ok(path.to_str().with_context(|| format!("{} is not UTF-8, so no setting can name it", quoted(path)))?.into())
}

/// A file that an agent is told to load.
pub struct Helper {
    pub file: PathBuf,
    text: String,
}

impl Helper {
    pub fn is_in_place(&self) -> bool {
        fs::read_to_string(&self.file).is_ok_and(|text| text == self.text)
    }

    pub fn install(&self) -> Result<()> {
        if self.is_in_place() { Ok(()) } else { replace_file(&self.file, &self.text) }
    }
}

impl Kit {
    pub fn find(places: Places) -> Result<Self> {
        let [shell, control] = own_programs().context("cannot tell where guarded-bash is")?;
        ensure!(shell.as_path().is_file(), "{} is missing: it must lie beside guarded-bashctl", quoted(shell));
        let folder = places.config.as_path().join("agents/v1");
        Ok(Self { shell: as_text(shell.as_path())?, control: as_text(control.as_path())?, folder, places })
    }

    /// Agents go on after any failure of a hook but status 2, even if the program is gone.
    pub fn hook_command(&self, agent: Agent) -> String {
        format!("{} hook {agent} || exit 2", shell_word(&self.control))
    }

    /// An entry for an agent's list of hooks.
    pub fn hook_entry(&self, agent: Agent, matcher: &str) -> Value {
        json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": self.hook_command(agent) }] })
    }

    /// A command that any shell hands over to the guard whole.
    pub fn wrapped(&self, command: &str) -> String {
        format!("exec {} -c '{}'", shell_word(&self.shell), command.replace('\'', r"'\''"))
    }

    /// For `BASH_ENV`: makes a real `bash -c` hand its text to the guard before it runs any of it.
    pub fn handover(&self) -> Helper {
        let text = include_str!("handover.bash").replace("@SHELL@", &shell_word(&self.shell));
        Helper { file: self.folder.join("handover.bash"), text }
    }

    pub fn pi_extension(&self) -> Helper {
        let text = include_str!("pi.js").replace("SHELL_WORD", &json!(shell_word(&self.shell)).to_string());
        Helper { file: self.folder.join("pi.js"), text }
    }

    /// Makes a folder for `PATH` whose `bash` is the guard.
    pub fn link_folder(&self) -> Result<PathBuf> {
        let folder = self.folder.join("bin");
        let link = || -> Result<()> {
            fs::create_dir_all(&folder)?;
            let fresh = tempfile::Builder::new().make_in(&folder, |path| std::os::unix::fs::symlink(&self.shell, path));
            Ok(fresh?.persist(folder.join("bash"))?)
        };
        if !fs::read_link(folder.join("bash")).is_ok_and(|target| target == Path::new(&self.shell)) {
            link().with_context(|| format!("cannot make a link in {}", escaped(&folder)))?;
        }
        Ok(folder)
    }
}
