//! Rules on whole commands, and the commands that hand work to something outside the fence.

use super::pattern::check_glob;
use super::profile::Profile;
use super::rule::{Layer, Ruling, Verdict};
use crate::text::matches_wildcard;
use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

pub struct CommandRule {
    pub ruling: Arc<Ruling>,
    /// A built-in rule separates its patterns with `|`.
    pub text: Cow<'static, str>,
}

/// What a command needs, once it is allowed, to do its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It raises its privileges or looks into other processes, which no process inside the fence can.
    Unfenced,
    Sockets,
}

const ASKS_FOR_HELP: [&str; 5] = ["--help", "--version", "-V", "help", "-v"];

/// Whether an option could make one of the programs that list sockets read or write a file.
fn may_name_a_file(program: &str, word: &OsStr) -> bool {
    match (program, word.as_bytes()) {
        ("lsof", [b'+', ..]) | ("ss", [b'-', b'-', b'd' | b'f', ..]) => true,
        ("ss", [b'-', letters @ ..]) => letters.iter().any(|letter| b"DF".contains(letter)),
        _ => false,
    }
}

pub fn reach(words: &[&OsStr]) -> Option<Reach> {
    let name = words.first()?.to_str()?;
    if matches!(words, [_, only] if ASKS_FOR_HELP.iter().any(|flag| flag == only) && (name, only.to_str()) != ("sudo", Some("-v")))
    {
        return None;
    }
    match name {
        "sudo" | "doas" | "su" | "pkexec" | "run0" | "at" | "batch" | "crontab" | "podman" | "flatpak" | "ping" => {
            Some(Reach::Unfenced)
        }
        // The fence hides the descriptors of other shells' processes, and with them who listens on a port.
        "lsof" | "fuser" | "ss" | "netstat" if !words[1..].iter().any(|word| may_name_a_file(name, word)) => {
            Some(Reach::Unfenced)
        }
        "guarded-bashctl"
            if words
                .get(1)
                .is_some_and(|verb| !["check", "why", "hook", "completions", "man"].iter().any(|own| own == verb)) =>
        {
            Some(Reach::Unfenced)
        }
        "docker" | "docker-compose" | "systemd-run" | "systemctl" | "busctl" | "dbus-send" | "gdbus" | "machinectl" => {
            Some(Reach::Sockets)
        }
        _ => None,
    }
}

#[track_caller]
fn rule(verdict: Verdict, name: &'static str, text: &'static str) -> CommandRule {
    CommandRule { ruling: Arc::new(Ruling::built_in(verdict, Layer::BuiltIn, name)), text: text.into() }
}

pub fn outside_the_fence() -> Ruling {
    Ruling::built_in(Verdict::Ask, Layer::BuiltIn, "commands that work outside the fence")
}

#[rustfmt::skip]
pub fn built_in_rules(profile: Profile) -> Vec<CommandRule> {
    use Verdict::*;
    let mut rules = vec![
        rule(Allow, "commands that only look", "ping *|lsof *|fuser *|ss *|netstat *|systemctl status *|systemctl is-* *|systemctl list-* *"),
        rule(Ask, "live git hooks", "git config * core.hookspath ?* *|git config --unset* core.hookspath|git config unset core.hookspath"),
        rule(Ask, "git's config, which can name hooks", "git config * include*.path ?* *|git config * core.fsmonitor */* *|git config *rename-section * core"),
    ];
    match profile {
        Profile::Default => {}
        Profile::Personal => rules = vec![rule(Allow, "a person's own commands", "*")],
        Profile::Container => rules.push(rule(Allow, "sudo on a throwaway machine", "sudo *")),
        Profile::Ci => rules.extend([
            rule(Allow, "the system's package manager", "sudo apt-get *|sudo apt *|sudo dnf *|sudo yum *|sudo apk *|sudo zypper *|sudo pacman *"),
            rule(Ask, "a package manager told to run other code",
                "sudo * *Invoke* *|sudo * *Pre-Install* *|sudo * *Dir::* *|sudo * *.deb *|sudo * *.rpm *|sudo apt* -c* *|sudo apt* --config-file* *"),
        ]),
    }
    if profile != Profile::Personal {
        let ruling = Arc::new(Ruling::built_in(Ask, Layer::Fixed, "the guard's own config and state"));
        rules.push(CommandRule { ruling, text: "guarded-bashctl {allow,deny,revoke,init,setup,undo,desk,run} *".into() });
    }
    rules
}

/// What is wrong with a pattern in a config file.
pub fn check(text: &str) -> Result<(), String> {
    let mut words = text.split_whitespace().peekable();
    words.peek().ok_or("the pattern is empty")?;
    words.try_for_each(check_glob)
}

fn word_matches(pattern: &str, word: &OsStr) -> bool {
    match pattern {
        "?*" => !word.is_empty(),
        _ if !pattern.contains(['?', '[', '{', '\\']) => matches_wildcard(pattern.as_bytes(), word.as_bytes()),
        _ => globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(word)),
    }
}

/// A lone `*` stands for any number of words.
fn words_match(pattern: &[&str], words: &[&OsStr]) -> bool {
    let mut reachable = vec![false; words.len() + 1];
    reachable[0] = true;
    for part in pattern {
        let Some(first) = reachable.iter().position(|&reached| reached) else { return false };
        for at in (0..reachable.len()).rev() {
            reachable[at] = if *part == "*" {
                at >= first
            } else {
                at > 0 && reachable[at - 1] && word_matches(part, words[at - 1])
            };
        }
    }
    reachable[words.len()]
}

impl CommandRule {
    /// Strikes out the programs that it could match.
    pub fn strike_from(&self, programs: &mut Vec<&str>) {
        let first = self.text.split_whitespace().next().unwrap_or_default();
        let is_glob = first.contains(['*', '?', '[', '{', '\\']);
        programs.retain(|program| if is_glob { !word_matches(first, program.as_ref()) } else { *program != first });
    }

    /// An `allow` matches word for word. An `ask` or `deny` also matches with the options in other places.
    pub fn matches(&self, words: &[&OsStr]) -> bool {
        let Some(name) = words.first() else { return false };
        let matches = |text: &str| {
            // Most patterns are for another program, as their first letter shows.
            let initial = text.as_bytes().first().filter(|initial| initial.is_ascii_alphabetic());
            if initial.is_some_and(|initial| name.as_bytes().first() != Some(initial))
                || !text.split_whitespace().next().is_some_and(|first| word_matches(first, name))
            {
                return false;
            }
            let pattern: Vec<_> = text.split_whitespace().collect();
            let (options, rest): (Vec<&str>, Vec<&str>) = pattern.iter().partition(|part| part.starts_with('-'));
            let operands: Vec<_> = words.iter().copied().filter(|word| !word.as_bytes().starts_with(b"-")).collect();
            let has_options = || options.iter().all(|option| words.iter().any(|word| word_matches(option, word)));
            words_match(&pattern, words)
                || self.ruling.verdict != Verdict::Allow && has_options() && words_match(&rest, &operands)
        };
        if self.ruling.is_built_in() { self.text.split('|').any(matches) } else { matches(&self.text) }
    }
}
