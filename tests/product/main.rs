//! The library and the two programs, from outside.

#[path = "../support/mod.rs"]
mod support;

mod audit;
mod check;
mod control;
mod parsers;
mod paths;
mod policy;
mod undo;
mod unsaved_work;
