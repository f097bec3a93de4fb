//! The prompt on the controlling terminal. It never uses stdin or stdout.

use super::question::{Answer, Question};
use super::rescue::pending;
use super::{Unanswered, Waiting};
use crate::context::Process;
use crate::sys;
use nix::sys::termios::{self, InputFlags, LocalFlags, OutputFlags, SetArg, SpecialCharacterIndices as Key, Termios};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};
use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::time::Duration;

const TYPING_PAUSE: Duration = Duration::from_millis(700);
const CTRL_C: u8 = 3;
const ESCAPE: u8 = 27;

/// The terminal, taken from the guarded processes until this is dropped.
pub struct Terminal {
    file: File,
    saved: Termios,
    foreground: Pid,
    /// A program was waiting for keys.
    was_being_read: bool,
}

/// Whether the guard or one of its jobs is in the foreground.
fn is_ours(terminal: &File) -> bool {
    let is_in = |process: &Process, group| process.status().is_some_and(|status| status.group == group);
    tcgetpgrp(terminal)
        .is_ok_and(|group| group == getpgrp() || Process::current().descendants().iter().any(|own| is_in(own, group)))
}

impl Terminal {
    /// `None` if there is no terminal, or if it belongs to another job.
    pub fn take() -> Option<Self> {
        let file = File::options().read(true).write(true).open("/dev/tty").ok()?;
        is_ours(&file).then_some(())?;
        let reads_it = |process: &Process| process.awaited_file().is_some_and(|file| file.is_terminal());
        let has_reader = Process::current().descendants().iter().any(reads_it);
        freeze();
        let taken = termios::tcgetattr(&file).and_then(|saved| Ok((saved, tcgetpgrp(&file)?)));
        let (saved, foreground) = taken.inspect_err(|_| thaw()).ok()?;
        pending().before_prompt = Some(saved.clone());
        let was_being_read = has_reader || !saved.local_flags.contains(LocalFlags::ICANON);
        let this = Self { file, saved, foreground, was_being_read };

        // The kernel edits the line. Ctrl-C and Escape end it, and signal nobody.
        let mut asking = this.saved.clone();
        asking.local_flags.insert(
            LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ECHOE | LocalFlags::ECHOCTL | LocalFlags::IEXTEN,
        );
        asking.local_flags.remove(LocalFlags::ISIG);
        asking.input_flags.insert(InputFlags::ICRNL);
        asking.input_flags.remove(InputFlags::IGNCR | InputFlags::INLCR);
        asking.output_flags.insert(OutputFlags::OPOST | OutputFlags::ONLCR);
        asking.control_chars[Key::VEOL as usize] = CTRL_C;
        asking.control_chars[Key::VEOL2 as usize] = ESCAPE;
        tcsetpgrp(&this.file, getpgrp()).ok()?;
        termios::tcsetattr(&this.file, SetArg::TCSAFLUSH, &asking).ok()?;
        Some(this)
    }

    pub fn ask(&mut self, question: &Question, waiting: &Waiting) -> Result<Answer, Unanswered> {
        if self.was_being_read && !self.wait_for_pause(waiting)? {
            return Ok(Answer::No(None));
        }
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let paint = |style: &str, text: &str| {
            if has_colour { format!("\x1b[0;{style}m{text}\x1b[0m") } else { text.to_owned() }
        };
        let mut text = format!("\n{}\n", paint("1;33", "guarded-bash: this needs your yes"));
        for (line, is_item) in question.lines(sys::terminal_columns(&self.file).unwrap_or(80).clamp(40, 120) - 1) {
            text += &if is_item { paint("1", &line) } else { line };
            text += "\n";
        }
        text += &format!("  {}\n{} ", question.choices(), paint("1;33", "Allow? (Enter means no)"));

        let line = self.line_after(&text, waiting)?;
        let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let reason = match word.to_lowercase().as_str() {
            "r" | "reason" if rest.is_empty() => self.line_after("Reason: ", waiting)?,
            "r" | "reason" | "n" | "no" => rest.trim().to_owned(),
            _ => return Ok(question.yes_for(&line).unwrap_or(Answer::No(None))),
        };
        Ok(Answer::No(Some(reason).filter(|reason| !reason.is_empty())))
    }

    /// Keys that were meant for a program, such as the end of `ls`, must not count as an answer. False for Ctrl-C.
    fn wait_for_pause(&mut self, waiting: &Waiting) -> Result<bool, Unanswered> {
        let set =
            |file: &File, modes| termios::tcsetattr(file, SetArg::TCSAFLUSH, modes).map_err(|_| Unanswered::Nobody);
        let asking = termios::tcgetattr(&self.file).map_err(|_| Unanswered::Nobody)?;
        let mut silent = asking.clone();
        silent.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO);
        silent.control_chars[Key::VMIN as usize] = 1;
        set(&self.file, &silent)?;
        _ = self.file.write_all(b"\x07\n[Paused. A question follows once you stop typing.]");
        let mut keys = [0; 256];
        while waiting.is_readable_within(&self.file, TYPING_PAUSE)? {
            let length = self.file.read(&mut keys).unwrap_or(0);
            if length == 0 || keys[..length].contains(&CTRL_C) {
                _ = self.file.write_all(b"\n");
                return Ok(false);
            }
        }
        set(&self.file, &asking).map(|()| true)
    }

    /// Only a line that ends with Enter counts.
    fn line_after(&mut self, prompt: &str, waiting: &Waiting) -> Result<String, Unanswered> {
        self.file.write_all(prompt.as_bytes()).map_err(|_| Unanswered::Nobody)?;
        let mut line = [0; 4096];
        let read = waiting.until_readable(&self.file).map(|()| self.file.read(&mut line).unwrap_or(0));
        let entered = read.map(|length| line[..length].strip_suffix(b"\n"));
        if !matches!(entered, Ok(Some(_))) {
            _ = self.file.write_all(b"\n");
        }
        Ok(String::from_utf8_lossy(entered?.unwrap_or_default()).trim().to_owned())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // The caller's shell takes the terminal back when the stand-in is killed.
        if tcgetpgrp(&self.file).is_ok_and(|group| [getpgrp(), self.foreground].contains(&group)) {
            _ = termios::tcsetattr(&self.file, SetArg::TCSAFLUSH, &self.saved);
            _ = tcsetpgrp(&self.file, self.foreground);
        }
        pending().before_prompt = None;
        thaw();
    }
}

/// Stops every guarded process, so that none can read the answer or type one.
///
/// Each has stopped before its children are, and resumes after them, so no shell sees a job stop.
fn freeze() {
    let mut frozen = HashSet::new();
    let is_running = |process: &Process| process.status().is_some_and(|status| !status.is_stopped && !status.is_dead);
    for _ in 0..16 {
        let before = frozen.len();
        for process in Process::current().descendants() {
            if is_running(&process) && frozen.insert(process) {
                pending().frozen.push(process);
                sys::send_signal(process.0, libc::SIGSTOP);
                // One that waits in `vfork` cannot stop yet, but cannot do anything else either.
                (0..50)
                    .take_while(|_| is_running(&process))
                    .for_each(|_| std::thread::sleep(Duration::from_micros(200)));
            }
        }
        if frozen.len() == before {
            break;
        }
    }
}

fn thaw() {
    let frozen = pending().frozen.clone();
    frozen.iter().rev().for_each(|process| _ = sys::send_signal(process.0, libc::SIGCONT));
    pending().frozen.clear();
}
