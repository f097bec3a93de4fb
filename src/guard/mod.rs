//! Runs bash under the policy.
//!
//! The process that the caller started only stands in for bash. Its child is the guard, which starts bash, adopts
//! every job that bash leaves behind, and ends with the last of them.

mod advance;
mod approvals;
mod call;
mod call_rulings;
mod exec;
mod executable;
mod files;
mod gate;
mod held;
mod hook_file;
mod identity;
mod idle;
mod job;
mod keep;
mod launch;
mod lend;
mod lifetime;
mod nesting;
mod preview;
mod program;
mod refuse;
mod script;
mod serve;
mod sourced;
mod stand_in;
mod start;
mod start_up;
mod supervise;
mod unasked;
mod widen;

use crate::approval::Approver;
use crate::fence::{Entries, Plan, Strength};
use crate::path::Canonical;
use crate::policy::Policy;
use std::sync::{Mutex, MutexGuard, OnceLock};

pub use call::FileCall;
pub use gate::Request;
pub use hook_file::HookFile;
pub use nesting::Gate;
pub use program::find_bash;
pub use start::main;

struct Guard {
    policy: Policy,
    approver: Approver,
    strength: Strength,
    /// What the shell's fence lets through.
    plan: Plan,
    hook: HookFile,
    gate: Gate,
    watched: Entries,
    /// This program, which also stands in for the commands that the guard starts.
    own_program: Canonical,
    bash: Canonical,
    is_interactive: bool,
    /// The text is one simple command, so nothing comes before its refusal.
    is_one_command: bool,
    /// Inside another guard, which has the last word.
    is_nested: bool,
    /// What the caller asked for, as prompts and the log show it.
    command: String,
    started: crate::work::RunStart,
    stand_in: crate::context::Process,
    shell: OnceLock<crate::context::Process>,
    approvals: Mutex<approvals::Approvals>,
    programs: Mutex<executable::Programs>,
    idle_commands: Mutex<Vec<approvals::Holder>>,
    launches: Mutex<launch::Launches>,
    kept: Mutex<keep::Kept>,
    run: Mutex<refuse::Run>,
    start_up: start_up::StartUp,
}

/// A panic aborts the guard, so no lock is ever poisoned.
fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}
