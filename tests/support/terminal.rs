//! A program on a real pseudo-terminal of 80 by 24, driven as a person would.

use super::{Home, wait_until};
use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Command, ExitStatus};

pub const PROMPT: &str = "Allow? (Enter means no)";

pub struct Terminal {
    master: PtyMaster,
    pub device: File,
    pub child: Child,
    output: Vec<u8>,
    consumed: usize,
}

impl Home {
    pub fn on_terminal<Word: AsRef<OsStr>>(&self, arguments: &[Word]) -> Terminal {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname_r(&master).unwrap();
        std::os::unix::fs::chown(&name, self.user, None).unwrap();
        let device = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(name).unwrap();
        resize(&device, 80, 24);
        let side = || device.try_clone().unwrap();
        let mut command = self.command("--ctty");
        command.args(arguments).env("TERM", "xterm").stdin(side()).stdout(side()).stderr(side());
        Terminal { child: command.spawn().unwrap(), master, device, output: Vec::new(), consumed: 0 }
    }
}

fn resize(device: &File, columns: u16, rows: u16) {
    let size = ["columns".into(), columns.to_string(), "rows".into(), rows.to_string()];
    assert!(Command::new("stty").args(size).stdin(device.try_clone().unwrap()).status().unwrap().success());
}

impl Terminal {
    pub fn send(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    /// Closes the terminal under the program, as closing its window does.
    pub fn hang_up(&mut self) {
        self.master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK).unwrap();
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        resize(&self.device, columns, rows);
    }

    /// All that has been shown so far.
    pub fn raw_output(&mut self) -> &[u8] {
        _ = self.master.read_to_end(&mut self.output);
        &self.output
    }

    pub fn shown(&mut self) -> String {
        String::from_utf8_lossy(self.raw_output()).replace("\r\n", "\n")
    }

    /// Waits for a text, and returns what was shown since the last one, up to and with it.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(30);
        loop {
            let start = self.consumed;
            if let Some(at) =
                self.raw_output()[start..].windows(text.len()).position(|window| window == text.as_bytes())
            {
                self.consumed += at + text.len();
                return String::from_utf8_lossy(&self.output[start..self.consumed]).replace("\r\n", "\n");
            }
            assert!(
                std::time::Instant::now() < deadline,
                "{text:?} never came after byte {start} of:\n{}",
                self.shown()
            );
            _ = poll(&mut [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)], 100u8);
        }
    }

    /// Waits until a program that draws on the whole screen shows a text.
    #[track_caller]
    pub fn shows(&mut self, text: &str) {
        let mut screen = vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0);
        let mut drawn = 0;
        wait_until(&format!("the screen shows {text:?}"), || {
            screen.process(&self.raw_output()[drawn..]);
            drawn = self.output.len();
            screen.screen().contents().contains(text)
        });
    }

    /// Waits for the guard's prompt and answers it. Returns the prompt.
    #[track_caller]
    pub fn answer(&mut self, line: &str) -> String {
        let prompt = self.expect(PROMPT);
        self.send(&format!("{line}\r"));
        prompt
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the program ends", || {
            self.raw_output();
            self.child.try_wait().unwrap().is_some()
        });
        self.child.wait().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
