//! The properties that `.fuzz/` searches, on what it has found and on a little generated input.

mod properties;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[test]
fn what_fuzzing_has_found() {
    // The parser reads on past `$'…\\'`, which made the next word's star a glob.
    properties::words(b"\xff\\\0a *\\\0b c");
}

fn pieces(choices: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop::sample::select(choices), 0..12).prop_map(|pieces| pieces.concat().into_bytes())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn arguments(input in pieces(&["\0", "\0", "-", "+", "c", "o", "s", "--", "rcfile", "a"])) {
        properties::arguments(&input);
    }

    #[test]
    fn words(input in pieces(&["\0", " ", "\n", "cat", "'", "\"", "\\", "$", "{", ",", "}", "*", "(", ")", ">", ".."])) {
        properties::words(&input);
    }

    #[test]
    fn effects(input in pieces(&["git\0", "find\0", "env\0", "sh\0", "-C\0", "-c\0", "-exec\0", "?\0", "??\0", "a", "\0"])) {
        properties::effects(&input);
    }

    #[test]
    fn messages(op in 0..14u32, body in pieces(&["\0", "\0", "/", "a", ".."])) {
        let header = guarded_bash::wire::Header { length: body.len() as u32, op, ..Default::default() };
        properties::messages(&[&header.to_bytes()[..], &body].concat());
    }
}
