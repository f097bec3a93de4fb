//! The shell. It takes bash's arguments and no others.
#![no_main]

guarded_bash::c_main!(guarded_bash::guard::main);
