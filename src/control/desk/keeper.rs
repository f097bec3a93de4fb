//! A second process that gives the terminal back as it was if the desk is killed outright.

use anyhow::Result;
use nix::sys::termios::{SetArg, tcgetattr, tcsetattr};
use ratatui::crossterm::{cursor::Show, execute, terminal::LeaveAlternateScreen};
use std::io::{Read, Write, stderr, stdin, stdout};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};

/// The name under which guarded-bashctl is this process.
pub const NAME: &str = "guarded-bash-desk-keeper";

pub struct Keeper(Child);

impl Keeper {
    /// Returns once it has seen the terminal's modes.
    pub fn start() -> Result<Self> {
        let mut command = Command::new("/proc/self/exe");
        let mut this = Self(command.arg0(NAME).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?);
        this.0.stderr.take().map(|mut ready| ready.read(&mut [0])).transpose()?;
        Ok(this)
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub fn run() -> Result<ExitCode> {
    let modes = tcgetattr(stdout())?;
    stderr().write_all(b"\n")?;
    stdin().read_to_end(&mut Vec::new())?;
    execute!(stdout(), LeaveAlternateScreen, Show)?;
    // This fails where a shell has taken the terminal back, and has then set the modes itself.
    _ = tcsetattr(stdout(), SetArg::TCSANOW, &modes);
    Ok(ExitCode::SUCCESS)
}
