//! What preflight may spend on a text. Past that it gives up, and the gate judges each command as it runs.

use nix::sys::resource::{Resource, getrlimit};
use nix::time::ClockId;
use std::ops::ControlFlow;
use std::time::Duration;
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

pub const LONGEST_TEXT: usize = 1 << 20;
pub const DEEPEST_NESTING: usize = 200;
pub const TOO_LARGE: &str = "it is too large to read in advance";
/// Processor time, so that a busy machine does not change what is judged in advance.
const MOST_TIME: Duration = Duration::from_millis(200);
/// A pipeline that ends in `|` takes quadratic memory, in one step that cannot be interrupted.
const MOST_PIPES: usize = 1500;
/// The most that a tree was seen to take for each byte of text, doubled.
const MEMORY_PER_BYTE: u64 = 1000;
const ALWAYS_READ: usize = 4096;

#[derive(Default)]
pub struct Budget {
    looks: u32,
    started: Option<Duration>,
    is_spent: bool,
}

impl Budget {
    pub fn is_spent(&mut self) -> bool {
        self.looks += 1;
        // The clock is a system call, and most texts are done before the first look at it.
        if self.looks.is_multiple_of(16) {
            let now = ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from).unwrap_or_default();
            self.is_spent = now - *self.started.get_or_insert(now) > MOST_TIME;
        }
        self.is_spent
    }

    /// `None` if the text is too large.
    pub fn parse(&mut self, text: &[u8]) -> Option<Tree> {
        if text.len() > ALWAYS_READ && !fits_in_memory(text) {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let mut goes_on =
            |_: &ParseState| if self.is_spent() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let options = ParseOptions::new().progress_callback(&mut goes_on);
        parser.parse_with_options(&mut |at, _| text.get(at..).unwrap_or_default(), None, Some(options))
    }
}

/// tree-sitter ends the process when it is out of memory.
fn fits_in_memory(text: &[u8]) -> bool {
    let pipes = pipes_at_most(text);
    let needed = (text.len() as u64 * MEMORY_PER_BYTE).max((pipes * pipes * 24) as u64);
    let is_allowed = |resource| getrlimit(resource).is_ok_and(|(limit, _)| needed < limit);
    text.len() <= LONGEST_TEXT
        && pipes <= MOST_PIPES
        && [Resource::RLIMIT_AS, Resource::RLIMIT_DATA].into_iter().all(is_allowed)
}

/// In one pipeline, going by the lines alone.
fn pipes_at_most(text: &[u8]) -> usize {
    let count = |text: &[u8]| text.chunk_by(|one, other| one == other).filter(|run| *run == b"|").count();
    let goes_on = |line: &[u8]| matches!(line.trim_ascii(), [] | [b'#', ..] | [.., b'|' | b'&' | b'\\']);
    if text.trim_ascii_end().ends_with(b"|") {
        return count(text);
    }
    let lines = text.split(|&byte| byte == b'\n').scan(0, |so_far, line| {
        let pipes = *so_far + count(line);
        *so_far = if goes_on(line) { pipes } else { 0 };
        Some(pipes)
    });
    lines.max().unwrap_or(0)
}
