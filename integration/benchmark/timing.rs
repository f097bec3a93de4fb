//! Medians of things that are timed in turns, so that a busy moment slows them all alike.

use crate::support::Home;
use nix::unistd::{Gid, Uid, setresgid, setresuid};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    *times.select_nth_unstable(times.len() * percent / 100).1
}

/// In milliseconds. `time` gets the number of the one whose turn it is. A first round warms up.
pub fn medians<const COUNT: usize>(rounds: usize, mut time: impl FnMut(usize) -> Duration) -> [f64; COUNT] {
    let mut times = [const { Vec::new() }; COUNT];
    for round in 0..=rounds {
        for turn in (0..COUNT).map(|turn| (turn + round) % COUNT) {
            times[turn].extend(Some(time(turn)).filter(|_| round > 0));
        }
    }
    times.map(|mut times| percentile(&mut times, 50).as_secs_f64() * 1000.0)
}

/// From the start of a program that has to succeed to its end.
pub fn time_of(home: &Home, words: &[&str]) -> Duration {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).env_clear().envs(&home.variables).current_dir(&home.project);
    command.stdin(Stdio::null()).stdout(Stdio::null());
    // `Command::uid` would fork this whole process, and that time would be added to each side of a ratio.
    let become_user = |user: u32| {
        let (uid, gid) = (Uid::from_raw(user), Gid::from_raw(user));
        let set_group = || setresgid(gid, gid, Gid::from_raw(0));
        let set_user = || setresuid(uid, uid, Uid::from_raw(0));
        if user == 0 { set_user().and_then(|()| set_group()) } else { set_group().and_then(|()| set_user()) }.unwrap();
    };
    home.user.inspect(|&user| become_user(user));
    let start = Instant::now();
    let status = command.status().unwrap();
    let time = start.elapsed();
    home.user.inspect(|_| become_user(0));
    assert!(status.success(), "{words:.200?}: {status}");
    time
}
