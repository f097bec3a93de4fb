//! What is said when something is refused. Most agents have no terminal, so this is the main interface.

use super::question::distinct;
use super::{Cause, Refusal};
use crate::effects::Access;
use crate::judge::{Finding, Subject};
use crate::policy::grants::Scope;
use crate::policy::{Layer, Policy, Verdict};
use crate::text::{counted, escaped, shell_word};

const MOST_SHOWN: usize = 5;

pub enum Progress {
    NothingRan,
    /// With `at SCRIPT:LINE` or `in SCRIPT`, where that is known.
    Midway(Option<String>),
    /// An interactive shell only drops the line.
    Line(Option<String>),
}

/// The command that allows a finding from now on, unless that would open the whole home.
pub fn allow_command(finding: &Finding, policy: &Policy) -> Option<String> {
    let lasting = finding.lasting_scope(policy).filter(|_| finding.verdict() == Verdict::Ask)?;
    let scope =
        if matches!(finding.subject, Subject::Path { veil: Some(_), .. }) { lasting } else { finding.own_scope()? };
    Some(match scope {
        Scope::Path { path, below: true, .. } if policy.places().holds_home(&path.to_canonical()) => return None,
        Scope::Path { access, path, below } => {
            let access = if access.0 == Access::Connect { Access::Write } else { access.0 };
            let path = path.to_canonical();
            let only = if !below && path.is_folder() && finding.lasting_scope(policy) == finding.own_scope() {
                " --only"
            } else {
                ""
            };
            format!("guarded-bashctl allow {access}{only} {}", policy.places().as_word(&path))
        }
        Scope::Command { command } => {
            let words: Vec<_> = command.iter().map(|word| shell_word(word.to_os_string())).collect();
            format!("guarded-bashctl allow run -- {}", words.join(" "))
        }
    })
}

impl Refusal {
    fn advice(&self, policy: &Policy) -> String {
        let commands =
            distinct(self.findings.iter().take(MOST_SHOWN).filter_map(|finding| allow_command(finding, policy)));
        match (&self.cause, &commands[..]) {
            (Cause::Rule, _) => "Do not work around this. Tell the user what you needed.".into(),
            (Cause::Person(None), _) => "The user said no. Do not work around this.".into(),
            (Cause::Person(Some(reason)), _) => format!("The user said no: {}", escaped(reason)),
            (_, []) => "Do not work around this. The user can run it, or say yes at: guarded-bashctl desk".into(),
            (_, [only]) => format!("Do not work around this. The user can allow it: {only}"),
            (_, several) => format!("Do not work around this. The user can allow it:\n    {}", several.join("\n    ")),
        }
    }

    pub fn message(&self, policy: &Policy, progress: &Progress) -> String {
        let describe = |finding: &Finding| {
            let reason =
                finding.ruling.reason.as_deref().map(|reason| format!(": {}", escaped(reason).trim_end_matches('.')));
            format!("{},\n  {}{}.", finding.sentence(), finding.because(policy), reason.unwrap_or_default())
        };
        let described = distinct(self.findings.iter().map(describe));
        let mut text =
            format!("guarded-bash: refused: {}", described[..described.len().min(MOST_SHOWN)].join("\n  Also, "));
        if described.len() > MOST_SHOWN {
            text += &format!(" There are {}.", counted(described.len() - MOST_SHOWN, "more such thing"));
        }
        text += &match progress {
            Progress::NothingRan => " Nothing was run.".into(),
            Progress::Midway(None) => "\n  The run was stopped there. Earlier commands did run.".into(),
            Progress::Midway(Some(place)) => {
                format!("\n  The run was stopped {}. Earlier commands did run.", escaped(place))
            }
            Progress::Line(None) => String::new(),
            Progress::Line(Some(place)) => format!("\n  It was {}. Earlier commands did run.", escaped(place)),
        };
        let late = if self.cause == Cause::TimedOut { "Nobody answered in time. " } else { "" };
        format!("{text}\n  {late}{}\n{}", self.advice(policy), annotation("error", &text))
    }

    /// The one line that a program gets with its EACCES.
    pub fn explanation(&self, policy: &Policy, was_skipped: bool) -> String {
        let finding = &self.findings[0];
        let rule = if finding.ruling.layer == Layer::Fallback {
            finding.because(policy)
        } else {
            format!("by the rule {}", finding.ruling)
        };
        let reason = finding.ruling.reason.as_deref().map(|reason| format!(" {}", escaped(reason))).unwrap_or_default();
        let verb = if was_skipped { "skipped a file" } else { "denied" };
        let advice = self.advice(policy).replace("\n    ", " ");
        let text = format!(
            "guarded-bash: {verb}: {} may not {}, {rule}.{reason}",
            escaped(&finding.actor.name),
            finding.action()
        );
        format!("{text} {advice}\n{}", annotation("warning", &text))
    }
}

/// GitHub shows a line of this form on the run's page.
fn annotation(level: &str, text: &str) -> String {
    if std::env::var_os("GITHUB_ACTIONS").is_none_or(|value| value != "true") {
        return String::new();
    }
    format!(
        "::{level} title=guarded-bash::{}\n",
        text.trim_start_matches("guarded-bash: ").replace('%', "%25").replace("\n ", "")
    )
}
