//! Times bash, guarded-bash and bubblewrap on the same work.

use crate::support::{Home, is_root};
use crate::timing::{medians, time_of};
use crate::work::{self, Aim, Work};
use crate::{against, is_wanted, print_heading, print_row};
use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};
use std::path::Path;
use std::time::Duration;

const BASH: &str = "/bin/bash";

/// The least that Landlock can cost: one rule for the project, one for all else, and no hook or guard.
fn in_bare_fence(home: &Home, time: impl FnOnce() -> Duration + Send) -> Duration {
    let fenced = || {
        let rights = AccessFs::from_all(ABI::V1);
        let ruleset = Ruleset::default().handle_access(rights).and_then(Ruleset::create).unwrap();
        ruleset
            .add_rules(path_beneath_rules([Path::new("/"), &home.project], rights))
            .unwrap()
            .restrict_self()
            .unwrap();
        time()
    };
    std::thread::scope(|scope| scope.spawn(fenced).join().unwrap())
}

/// For bash, guarded-bash, bubblewrap and, in a search, a bare fence.
fn measure(home: &Home, work: &Work) -> [f64; 4] {
    let (shell, project) = (home.shell(), home.project.to_str().unwrap());
    let bubblewrap = ["/usr/bin/bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", project, project, BASH];
    let callers: [&[&str]; 3] = [&[BASH], &[shell.to_str().unwrap()], &bubblewrap];
    let texts = callers.map(|caller| (work.text)(home, caller.last().unwrap()));
    medians(work.rounds, |turn| {
        if !work.reset.is_empty() {
            home.bash(work.reset).silent();
        }
        let time = |turn: usize| time_of(home, &[callers[turn], &["-c", &texts[turn]]].concat());
        match turn {
            0..3 => time(turn),
            _ if work.name.starts_with("grep") => in_bare_fence(home, || time(0)),
            _ => Duration::ZERO,
        }
    })
}

pub fn run() {
    print_heading(&["Median, in ms", "bash", "guarded-bash", "bubblewrap", "Figure", "Aim"]);
    for work in work::all().iter().filter(|work| is_wanted(work.name)) {
        // For root the fence has to step around /etc/shadow.
        let as_root = (is_root() && work.name.starts_with("start")).then(Home::of_own_user);
        for home in [Home::new()].into_iter().chain(as_root) {
            // Under bubblewrap nothing else can be written.
            let temp_folder = home.project.join("build");
            let home = home.with("TMPDIR", temp_folder);
            (work.prepare)(&home);
            let [bash, guarded, bubblewrap, fenced] = measure(&home, work);
            let (share, times) = ((guarded - bash) / (bubblewrap - bash), guarded / bash);
            let (figure, aim) = match work.aim {
                Aim::Share(aim) => (format!("{share:.2} of bubblewrap's delay"), against(share, aim)),
                Aim::TimesBash(aim) if fenced > 0.0 => {
                    (format!("{times:.3} times bash; a bare fence {:.3}", fenced / bash), against(times, aim))
                }
                Aim::TimesBash(aim) => (format!("{times:.3} times bash"), against(times, aim)),
                Aim::None => (format!("{times:.2} times bash"), "none".into()),
            };
            let name = format!("{}{}", work.name, if home.user.is_none() && is_root() { ", as root" } else { "" });
            let [bash, guarded, bubblewrap] = [bash, guarded, bubblewrap].map(|time| format!("{time:.2}"));
            print_row(&[name, bash, guarded, bubblewrap, figure, aim]);
        }
    }
}
