//! Times the other interfaces at a usual size and at ten times that. None may grow faster than its input.

use crate::support::Home;
use crate::timing::{medians, time_of};
use crate::{against, is_wanted, print_heading, print_row};
use std::process::Stdio;
use std::time::{Duration, Instant};

const FACTOR: usize = 10;
const ROUNDS: usize = 9;

struct Interface {
    name: &'static str,
    usual_size: usize,
    prepare: fn(&Home, usize),
    time: fn(&Home, usize) -> Duration,
}

const INTERFACES: [Interface; 9] = [
    Interface {
        name: "`check`: a script of 200 lines",
        usual_size: 200,
        prepare: |home, lines| {
            let line = |number| format!("mkdir -p build/{number} && cp README.md build/{number}/ | wc -l\n");
            home.write("project/script", &(0..lines).map(line).collect::<String>());
        },
        time: |home, _| control(home, &["check", "script"]),
    },
    Interface {
        name: "`check`: `cat` of 1,000 files",
        usual_size: 1000,
        prepare: |home, files| home.write("project/script", &format!("cat{}", words(files))),
        time: |home, _| control(home, &["check", "script"]),
    },
    Interface {
        name: "`log`: 1,000 entries",
        usual_size: 1000,
        prepare: fill_log,
        time: |home, _| control(home, &["log", "-n0"]),
    },
    Interface {
        name: "`undo`: listing 100 commands",
        usual_size: 100,
        prepare: |home, count| {
            home.bash(&format!("for n in {{1..{count}}}; do echo a > note; guarded-bash -c 'rm note'; done")).silent();
        },
        time: |home, _| control(home, &["undo", "--all"]),
    },
    Interface { name: "`undo`: keeping 500 files", usual_size: 500, prepare: |_, _| {}, time: remove_notes },
    Interface {
        name: "`undo`: restoring 500 files",
        usual_size: 500,
        prepare: |_, _| {},
        time: |home, files| {
            remove_notes(home, files);
            control(home, &["undo", "--last"])
        },
    },
    Interface {
        name: "desk: opening on 1,000 log entries",
        usual_size: 1000,
        prepare: fill_log,
        time: |home, _| {
            let start = Instant::now();
            home.on_terminal(&["guarded-bashctl", "desk"]).expect("Details");
            start.elapsed()
        },
    },
    Interface { name: "desk: showing 10 requests", usual_size: 10, prepare: |_, _| {}, time: flood_desk },
    Interface {
        name: "interactive: a line of 20 words",
        usual_size: 20,
        prepare: |_, _| {},
        time: |home, count| {
            let mut terminal = home.on_terminal(&["env", "PS1=ready> ", "guarded-bash", "--norc"]);
            terminal.expect("ready> ");
            let start = Instant::now();
            terminal.send(&format!("touch{}\r", words(count)));
            terminal.expect("ready> ");
            start.elapsed()
        },
    },
];

fn words(count: usize) -> String {
    (0..count).map(|number| format!(" build/{number}")).collect()
}

fn control(home: &Home, arguments: &[&str]) -> Duration {
    time_of(home, &[&[home.path.join(".local/bin/guarded-bashctl").to_str().unwrap()], arguments].concat())
}

fn fill_log(home: &Home, entries: usize) {
    let rounds = entries / 100;
    home.bash(&format!("for n in {{1..{rounds}}}; do ! guarded-bash -c \"cat ~/$n-{{1..100}}\" 2> /dev/null; done"))
        .silent();
}

fn remove_notes(home: &Home, files: usize) -> Duration {
    home.bash(&format!("mkdir -p notes; for n in {{1..{files}}}; do echo $n > notes/$n; done")).silent();
    time_of(home, &[home.shell().to_str().unwrap(), "-c", "rm -r notes"])
}

fn flood_desk(home: &Home, requests: usize) -> Duration {
    let mut desk = home.on_terminal(&["guarded-bashctl", "desk"]);
    desk.shows("0 waiting");
    let start = Instant::now();
    let text = format!("for n in {{1..{requests}}}; do guarded-bash -c \"cat ~/$n\" & done; wait");
    let mut askers = home.command("bash").args(["-c", &text]).stderr(Stdio::null()).spawn().unwrap();
    desk.shows(&format!("{requests} waiting"));
    let time = start.elapsed();
    drop(desk);
    askers.wait().unwrap();
    time
}

pub fn run() {
    print_heading(&["Median, in ms", "Usual size", "Ten times that", "Growth", "Aim"]);
    for interface in INTERFACES.iter().filter(|interface| is_wanted(&format!("growth: {}", interface.name))) {
        let sizes = [interface.usual_size, interface.usual_size * FACTOR];
        let homes = sizes.map(|size| {
            let home = Home::new();
            (interface.prepare)(&home, size);
            home
        });
        let [usual, large] = medians(ROUNDS, |turn| (interface.time)(&homes[turn], sizes[turn]));
        let [usual_cell, large_cell, growth] = [usual, large, large / usual].map(|figure| format!("{figure:.1}"));
        print_row(&[interface.name.into(), usual_cell, large_cell, growth, against(large / usual, FACTOR as f64)]);
    }
}
