//! guarded-bash: one judge, asked before the text runs, at each exec, and by the fence. See docs/architecture.md.
//!
//! Each module depends only on those above it. The library serves the two programs and their tests, and is no API.

pub mod text;

#[path = "hook/wire.rs"]
pub mod wire;

#[path = "hook/sieve.rs"]
pub mod sieve;

pub mod sys;

pub mod path;

pub mod invocation;

pub mod context;

pub mod effects;

pub mod preflight;

pub mod policy;

pub mod judge;

pub mod audit;

pub mod approval;

pub mod fence;

pub mod work;

pub mod undo;

pub mod guard;

pub mod control;
