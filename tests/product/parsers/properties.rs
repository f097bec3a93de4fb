//! What has to hold of each parser, whatever its input. `.fuzz/` searches for input that breaks it.

use guarded_bash::approval::as_typed;
use guarded_bash::context::Places;
use guarded_bash::effects::{Started, Word, program_name};
use guarded_bash::guard::{FileCall, Request};
use guarded_bash::invocation::{Invocation, Source};
use guarded_bash::judge::Judge;
use guarded_bash::path::Canonical;
use guarded_bash::policy::{Policy, Situation};
use guarded_bash::text::shell_line;
use guarded_bash::wire::entry;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let home = Canonical::new("/nonexistent");
    let (config, state) = (home.entry("config"), home.entry("state"));
    let places = Places { home_as_typed: home.as_path().into(), home, config, state };
    Policy::load(&Situation { places, reads_files: false, ..Situation::here(nix::unistd::Pid::parent()) }).unwrap()
});

/// It has files for globs to match, and so has the folder above it.
fn folder() -> Canonical {
    Canonical::new(env!("CARGO_MANIFEST_DIR")).entry("src")
}

fn words_in(input: &[u8]) -> Vec<OsString> {
    input.split(|&byte| byte == 0).map(|word| OsStr::from_bytes(word).into()).collect()
}

/// bash's arguments, separated by NULs.
pub fn arguments(input: &[u8]) {
    let words = words_in(input);
    if let Source::Text(index) | Source::File(index) = Invocation::parse(&words).source {
        assert!(as_typed(&words[index].to_string_lossy()).len() <= 3 * words[index].len());
    }
}

/// Shell text. Also, the same bytes as quoted words read back as they were.
pub fn words(input: &[u8]) {
    let judge = |text: &[u8]| Judge(&POLICY).text(text, Some(&folder()), &Invocation::default());
    judge(input).findings.iter().for_each(|finding| assert!(!finding.sentence().contains(char::is_control)));
    let given = words_in(&[b"program\0", input].concat());
    if let Some(step) = judge(shell_line(&given).as_bytes()).steps.first() {
        let is_right = |(read, given): (&Word, &OsString)| read.value().is_none_or(|read| read == given);
        assert!(step.words.len() == given.len() && step.words.iter().zip(&given).all(is_right), "{:?}", step.words);
    }
}

/// A command's words, separated by NULs. `?` and `??` stand for one unknown word and for any number.
pub fn effects(input: &[u8]) {
    let given = words_in(input);
    let word = |word: &OsString| match word.as_bytes() {
        b"?" => Word::Unknown,
        b"??" => Word::UnknownWords,
        _ => Word::Known(word.clone()),
    };
    let (name, words) = (Some(program_name(&given[0])), given.iter().map(word).collect::<Vec<_>>());
    for started in POLICY.table.effects(name, &words).started {
        if let Started::Command(range) | Started::Template(range) = started {
            assert!(range.start > 0 && !words[range].is_empty());
        }
    }
    let report = Judge(&POLICY).command(name, &given, &folder());
    assert!(report.steps[0].words.len() == given.len());
    report.findings.iter().for_each(|finding| assert!(!finding.sentence().contains(char::is_control)));
}

/// What a client sends to the guard, and what the guard gives to the hook.
pub fn messages(input: &[u8]) {
    let (mut client, connection) = UnixStream::pair().unwrap();
    client.write_all(&input[..input.len().min(8192)]).unwrap();
    drop(client);
    if let Some(request) = Request::read(connection, &mut [0; 64]) {
        let length: usize = request.strings.iter().map(|string| string.len() + 1).sum();
        assert_eq!(length, request.header.length as usize);
        if let Some(call) = FileCall::read(&request).flatten() {
            assert!(call.needs().iter().all(|need| need.path.canonical().as_path().is_absolute()));
        }
    }
    assert!(entry::all(input).map(|(_, text)| text.len() + 3).sum::<usize>() <= input.len());
}
