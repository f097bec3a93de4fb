//! What a shell's prompt and completion run. After `cd` out of the workspace, they would ask at every line.

use super::approvals::holder;
use super::gate::Request;
use super::{Guard, lock};
use crate::effects::Access;
use crate::judge::{Finding, Subject};
use crate::policy::{Layer, Mode};
use crate::wire::question;

const MOST_REMEMBERED: usize = 32;

impl Guard {
    /// Only a fork of the shell can tell, so it is asked before it becomes another program.
    pub(super) fn note_if_idle(&self, request: &Request) {
        if self.is_interactive && request.ask(question::IS_IDLE).is_some() {
            let mut idle = lock(&self.idle_commands);
            idle.truncate(MOST_REMEMBERED);
            idle.insert(0, holder(request.process));
        }
    }

    /// Whether such a command only looks around outside, so that it is to fail without a question.
    pub(super) fn is_idle_look(&self, request: &Request, open: &[Finding]) -> bool {
        let is_away = || request.process.link("cwd").is_some_and(|folder| !self.policy.workspace().contains(&folder));
        let is_look = |finding: &Finding| {
            finding.ruling.layer == Layer::Fallback
                && matches!(&finding.subject, Subject::Path { access: Access::Read, path, .. } if path.canonical().is_folder() || is_away())
        };
        let is_below_idle = || {
            let noted = lock(&self.idle_commands).clone();
            !noted.is_empty() && self.lineage(request.process).into_iter().any(|above| noted.contains(&holder(above)))
        };
        self.policy.settings.mode == Mode::Enforce
            && !open.is_empty()
            && open.iter().all(is_look)
            && (is_below_idle() || request.ask(question::IS_IDLE).is_some())
    }
}
