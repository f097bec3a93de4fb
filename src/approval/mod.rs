//! Settles what the judge would ask about: with the desk, the terminal, or a no.

pub mod desk;
mod message;
mod pass;
mod question;
mod rescue;
mod terminal;
mod wrapper;

use crate::audit::{self, Outcome, Record};
use crate::judge::Finding;
use crate::policy::grants::{self, Grant, Stored};
use crate::policy::{Layer, Mode, Policy, Verdict};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::eventfd::{EfdFlags, EventFd};
use std::collections::HashSet;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use terminal::Terminal;

pub use message::{Progress, allow_command};
pub use pass::Pass;
pub use question::{Answer, Item, Question, distinct};
pub use rescue::{remember_terminal, rescue_terminal, rescue_terminal_unless_taken};
pub use wrapper::as_typed;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Rule,
    Nobody,
    TimedOut,
    Person(Option<String>),
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub findings: Vec<Finding>,
    pub cause: Cause,
}

#[derive(Clone, Copy)]
pub enum Unanswered {
    Nobody,
    TimedOut,
}

/// The wait for an answer, which ends at a deadline or when the caller signals the shell.
pub struct Waiting<'a> {
    deadline: Instant,
    interruption: &'a EventFd,
}

impl Waiting<'_> {
    fn until_readable(&self, source: impl AsFd) -> Result<(), Unanswered> {
        self.is_readable_within(source, Duration::MAX).map(drop)
    }

    fn is_readable_within(&self, source: impl AsFd, span: Duration) -> Result<bool, Unanswered> {
        let mut watched =
            [self.interruption.as_fd(), source.as_fd()].map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN));
        let left = self.deadline.saturating_duration_since(Instant::now());
        match poll(&mut watched, PollTimeout::try_from(left.min(span)).unwrap_or(PollTimeout::MAX)) {
            Ok(0) if span < left => Ok(false),
            Ok(1..) if watched[0].any() == Some(false) && !left.is_zero() => Ok(true),
            _ => Err(Unanswered::TimedOut),
        }
    }
}

#[derive(Default)]
pub struct Approver {
    /// The Landlock ABI in force, for the log.
    fence: i32,
    /// What the person said yes to in the agent's own dialog.
    pass: Option<Pass>,
    /// Held while somebody is asked, so that parallel jobs ask one at a time.
    turn: Mutex<()>,
    audited: Mutex<HashSet<String>>,
    interruption: OnceLock<Option<EventFd>>,
    has_terminal: AtomicBool,
}

impl Approver {
    pub fn new(fence: i32, pass: Option<Pass>) -> Self {
        Self { fence, pass, ..Self::default() }
    }

    fn interruption(&self) -> Option<&EventFd> {
        self.interruption
            .get_or_init(|| EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK).ok())
            .as_ref()
    }

    /// The one descriptor that it may hold between questions.
    pub fn descriptor(&self) -> Option<std::os::fd::BorrowedFd<'_>> {
        self.interruption.get()?.as_ref().map(AsFd::as_fd)
    }

    /// Ends the open question with a no, and returns once the terminal is as it was.
    pub fn interrupt(&self) {
        let Some(interruption) = self.interruption() else { return };
        _ = interruption.write(1);
        let _turn = self.turn.lock();
        _ = interruption.read();
    }

    pub fn is_asking(&self) -> bool {
        self.turn.try_lock().is_err()
    }

    /// Whether the guarded processes are stopped for a prompt.
    pub fn has_terminal(&self) -> bool {
        self.has_terminal.load(Ordering::SeqCst)
    }

    /// Takes the findings that are not allowed. `still_open` picks those that need an answer when their turn comes.
    pub fn settle(
        &self,
        policy: &Policy,
        mut findings: Vec<Finding>,
        command: &str,
        still_open: &dyn Fn(Vec<Finding>) -> Vec<Finding>,
    ) -> Result<(), Refusal> {
        let log = |findings: &[Finding], outcome, answered_by, answer: Option<&str>| {
            audit::record(policy, findings, &Record { command, outcome, answered_by, answer, fence: self.fence });
        };
        if policy.settings.mode == Mode::Audit {
            findings.retain(|finding| self.audited.lock().is_ok_and(|mut seen| seen.insert(finding.sentence())));
            log(&findings, Outcome::Audited, "audit", None);
            return Ok(());
        }
        if findings.iter().any(|finding| finding.verdict() == Verdict::Deny) {
            findings.retain(|finding| finding.verdict() == Verdict::Deny);
            log(&findings, Outcome::Refused, "rule", None);
            return Err(Refusal { findings, cause: Cause::Rule });
        }

        let _turn = self.turn.lock();
        _ = policy.refresh_grants();
        let granted = policy.granted();
        let is_granted = |finding: &Finding| {
            finding.ruling.layer != Layer::Fixed && granted.iter().any(|scope| finding.is_covered_by(scope, policy))
        };
        let mut findings = still_open(findings);
        findings.retain(|finding| !is_granted(finding));
        let is_passed = |finding: &mut Finding| self.pass.as_ref().is_some_and(|pass| pass.covers(finding, policy));
        let passed: Vec<_> = findings.extract_if(.., is_passed).collect();
        if !passed.is_empty() {
            log(&passed, Outcome::Allowed, "dialog", Some("once"));
        }
        if findings.is_empty() {
            return Ok(());
        }
        let (answer, answered_by) = self.ask(policy, &Question::new(policy, command, &findings));
        let cause = match answer {
            Err(Unanswered::Nobody) => Cause::Nobody,
            Err(Unanswered::TimedOut) => Cause::TimedOut,
            Ok(Answer::No(reason)) => Cause::Person(reason),
            Ok(yes) => {
                let word = serde_json::to_value(&yes).unwrap_or_default();
                log(&findings, Outcome::Allowed, answered_by, word.as_str());
                remember(policy, &findings, &yes);
                return Ok(());
            }
        };
        let answer = if let Cause::Person(reason) = &cause {
            Some(reason.as_ref().map_or("no".into(), |reason| format!("no: {reason}")))
        } else {
            None
        };
        log(&findings, Outcome::Refused, answered_by, answer.as_deref());
        Err(Refusal { findings, cause })
    }

    /// For a file that a search passes over, which is not worth a question.
    pub fn refuse_unasked(&self, policy: &Policy, findings: Vec<Finding>, command: &str) -> Refusal {
        audit::record(
            policy,
            &findings,
            &Record { command, outcome: Outcome::Refused, answered_by: "rule", answer: None, fence: self.fence },
        );
        Refusal {
            cause: if crate::judge::worst(&findings) == Verdict::Deny { Cause::Rule } else { Cause::Nobody },
            findings,
        }
    }

    fn ask(&self, policy: &Policy, question: &Question) -> (Result<Answer, Unanswered>, &'static str) {
        let Some(interruption) = self.interruption().filter(|_| policy.settings.may_prompt()) else {
            return (Err(Unanswered::Nobody), "nobody");
        };
        let waiting = Waiting { deadline: Instant::now() + policy.settings.prompt_timeout, interruption };
        let mut asked = (desk::ask(policy.places(), question, &waiting), "desk");
        if matches!(asked.0, Err(Unanswered::Nobody)) && !policy.caller.can_type_answers() {
            self.has_terminal.store(true, Ordering::SeqCst);
            asked = (
                Terminal::take().map_or(Err(Unanswered::Nobody), |mut terminal| terminal.ask(question, &waiting)),
                "tty",
            );
            self.has_terminal.store(false, Ordering::SeqCst);
        }
        match asked.0 {
            Err(Unanswered::Nobody) => (asked.0, "nobody"),
            Err(Unanswered::TimedOut) => (asked.0, "timeout"),
            Ok(_) => asked,
        }
    }
}

fn remember(policy: &Policy, findings: &[Finding], yes: &Answer) {
    if *yes == Answer::Once {
        return;
    }
    let session = (*yes == Answer::Session).then(|| policy.session().to_owned());
    let workspace = policy.workspace().main_folder().map(Stored::new);
    let scopes = distinct(findings.iter().filter_map(|finding| finding.lasting_scope(policy)));
    let fresh = scopes.into_iter().map(|scope| Grant::new(scope, workspace.clone(), session.clone()));
    if let Err(error) =
        grants::edit_grants(policy.places(), |grants| grants.extend(fresh)).and_then(|()| policy.refresh_grants())
    {
        crate::text::complain(&format!("guarded-bash: the answer counts once, since it cannot be saved: {error:#}\n"));
    }
}
