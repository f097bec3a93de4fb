//! What the desk holds, and what each key does to it.

use crate::approval::desk::send_line;
use crate::approval::{Answer, Question};
use crate::audit::{self, Entry, Outcome};
use crate::context::Places;
use crate::policy::grants::{self, Grant, Stored};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

/// A key that comes sooner than this after a request appears was meant for something else.
const READING_TIME: Duration = Duration::from_millis(400);
const MOST_REFUSALS: usize = 20;
const OLDEST_REFUSAL: jiff::SignedDuration = jiff::SignedDuration::from_hours(1);

pub struct Waiting {
    pub question: Question,
    /// Each guard that asks this very question.
    pub askers: Vec<UnixStream>,
    pub expires: Instant,
    number: u64,
}

/// What the cursor is on. It follows the row, not the position.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cursor {
    Request(u64),
    Refusal(jiff::Timestamp),
}

pub enum Row<'a> {
    Request(&'a Waiting),
    Refusal(&'a Entry),
}

pub struct Desk {
    pub places: Places,
    pub waiting: Vec<Waiting>,
    /// Newest first.
    pub refusals: Vec<Entry>,
    /// The reason that is being typed.
    pub reason: Option<String>,
    pub notice: String,
    pub scroll: u16,
    pub is_closed: bool,
    cursor: Option<Cursor>,
    shown_since: Instant,
    received: u64,
    log: audit::Reader,
}

fn has_left(asker: &UnixStream) -> bool {
    poll(&mut [PollFd::new(asker.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
}

impl Desk {
    pub fn new(places: Places) -> Self {
        let (log, shown_since) = (audit::Reader::new(&places), Instant::now());
        let (waiting, refusals, notice) = Default::default();
        Self {
            places,
            waiting,
            refusals,
            reason: None,
            notice,
            scroll: 0,
            is_closed: false,
            cursor: None,
            shown_since,
            received: 0,
            log,
        }
    }

    /// Returns whether the question is a new one.
    pub fn add(&mut self, question: Question, asker: UnixStream) -> bool {
        let expires = Instant::now() + Duration::from_secs(question.seconds);
        if let Some(same) = self.waiting.iter_mut().find(|waiting| waiting.question == question) {
            same.askers.push(asker);
            same.expires = expires;
            return false;
        }
        self.received += 1;
        self.waiting.push(Waiting { question, askers: vec![asker], expires, number: self.received });
        if self.waiting.len() == 1 {
            self.move_to(Some(Cursor::Request(self.received)));
        }
        true
    }

    pub fn refresh(&mut self) {
        self.waiting.iter_mut().for_each(|waiting| waiting.askers.retain(|asker| !has_left(asker)));
        self.waiting.retain(|waiting| !waiting.askers.is_empty() && waiting.expires > Instant::now());
        let is_worth_showing = |entry: &Entry| {
            entry.outcome == Outcome::Refused
                && entry.answer.is_none()
                && jiff::Timestamp::now().duration_since(entry.time) < OLDEST_REFUSAL
        };
        for entry in self.log.read_new().into_iter().filter(is_worth_showing) {
            self.refusals.retain(|old| (&old.what, &old.workspace) != (&entry.what, &entry.workspace));
            self.refusals.insert(0, entry);
            self.refusals.truncate(MOST_REFUSALS);
        }
        if self.position().is_none() {
            self.move_to(self.cursors().first().copied());
        }
    }

    fn cursors(&self) -> Vec<Cursor> {
        let requests = self.waiting.iter().map(|waiting| Cursor::Request(waiting.number));
        requests.chain(self.refusals.iter().map(|entry| Cursor::Refusal(entry.time))).collect()
    }

    /// The selected row's place among the requests and then the refusals.
    pub fn position(&self) -> Option<usize> {
        self.cursors().iter().position(|&cursor| Some(cursor) == self.cursor)
    }

    pub fn selected(&self) -> Option<Row<'_>> {
        let position = self.position()?;
        Some(
            self.waiting
                .get(position)
                .map_or_else(|| Row::Refusal(&self.refusals[position - self.waiting.len()]), Row::Request),
        )
    }

    fn move_to(&mut self, cursor: Option<Cursor>) {
        (self.cursor, self.scroll, self.reason, self.shown_since) = (cursor, 0, None, Instant::now());
    }

    pub fn press(&mut self, key: KeyEvent) {
        let is_interrupt =
            key.modifiers.contains(KeyModifiers::CONTROL) && matches!(key.code, KeyCode::Char('c' | 'd'));
        self.notice.clear();
        match (key.code, &mut self.reason) {
            _ if is_interrupt => self.is_closed = true,
            (KeyCode::Char(letter), Some(reason)) => reason.push(letter),
            (KeyCode::Backspace, Some(reason)) => _ = reason.pop(),
            (KeyCode::Enter, Some(_)) => {
                let reason = self.reason.take().filter(|reason| !reason.trim().is_empty());
                self.answer(&Answer::No(reason));
            }
            (KeyCode::Esc, _) => self.reason = None,
            (KeyCode::Char('q'), _) => self.is_closed = true,
            (KeyCode::Down | KeyCode::Tab | KeyCode::Char('j'), _) => self.step(1),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.step(-1),
            (KeyCode::PageDown | KeyCode::Char(' '), _) => self.scroll = self.scroll.saturating_add(5),
            (KeyCode::PageUp | KeyCode::Char('b'), _) => self.scroll = self.scroll.saturating_sub(5),
            (KeyCode::Char('n') | KeyCode::Enter, _) => self.answer(&Answer::No(None)),
            (KeyCode::Char('r'), _) if matches!(self.cursor, Some(Cursor::Request(_))) => {
                self.reason = Some(String::new())
            }
            (KeyCode::Char(_), _) if self.shown_since.elapsed() < READING_TIME => {
                self.notice = "That key came too soon to count.".into()
            }
            (KeyCode::Char(letter), _) => {
                let yes = match (self.selected(), letter) {
                    (Some(Row::Request(waiting)), _) => waiting.question.yes_for(&letter.to_string()),
                    (Some(Row::Refusal(_)), 'y' | 's') => Some(Answer::Session),
                    (Some(Row::Refusal(_)), 'a') => Some(Answer::Always),
                    _ => None,
                };
                yes.inspect(|yes| self.answer(yes));
            }
            _ => {}
        }
    }

    fn step(&mut self, by: isize) {
        let target = self
            .position()
            .and_then(|position| position.checked_add_signed(by))
            .and_then(|position| self.cursors().get(position).copied());
        if target.is_some() {
            // A row that the person has moved to is no surprise.
            (self.cursor, self.scroll, self.reason) = (target, 0, None);
        }
    }

    fn answer(&mut self, answer: &Answer) {
        let Some(position) = self.position() else { return };
        if position < self.waiting.len() {
            self.waiting.remove(position).askers.iter().for_each(|asker| _ = send_line(asker, answer));
            return;
        }
        let entry = self.refusals.remove(position - self.waiting.len());
        let Some(scope) = entry.scope.filter(|_| !matches!(answer, Answer::No(_))) else { return };
        let allowed = format!("Allowed for the retry: {}", scope.describe(&self.places));
        let grant =
            Grant::new(scope, entry.workspace.map(Stored::Text), (*answer == Answer::Session).then_some(entry.session));
        self.notice = grants::edit_grants(&self.places, |grants| grants.push(grant))
            .map_or_else(|error| format!("{error:#}"), |()| allowed);
    }
}
