//! Times bash, guarded-bash and the barest bubblewrap on the same work, in turns. Run with `cargo bench [NAME]`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Stdio;
use std::time::Instant;
use support::Home;

struct Work {
    name: &'static str,
    rounds: usize,
    /// Run once by bash, and not timed.
    setup: &'static str,
    /// Run before every round, and not timed.
    reset: &'static str,
    text: String,
}

fn work(name: &'static str, rounds: usize, setup: &'static str, reset: &'static str, text: &str) -> Work {
    Work { name, rounds, setup, reset, text: text.into() }
}

fn all_work() -> Vec<Work> {
    let tree =
        "mkdir tree; cd tree; for d in {1..200}; do mkdir $d; for f in {1..500}; do echo text > $d/$f; done; done";
    let sources = "mkdir c; cd c; for n in {1..24}; do
        { printf '#include <%s.h>\\n' stdio stdlib string math; for f in {1..30}; do
            echo \"double f${n}_$f(double *a, int n) { double s = 0; while (n--) s += sqrt(a[n]) * $f; printf(\\\"%f\\\", s); return s; }\"
        done; } > $n.c; done; printf 'CFLAGS=-O2\\nlib.a: $(patsubst %%.c,%%.o,$(wildcard *.c))\\n\\tar rc $@ $^\\n' > Makefile";
    let ignored = "mkdir -p build/{1..100}; for d in {1..100}; do (cd build/$d; touch {1..500}); done; sync";
    let script: String =
        (0..2000).map(|line| format!("name_{line}=value; echo \"$name_{line}\" > /dev/null\n")).collect();
    vec![
        work("start: true", 1000, ":", "", "true"),
        work("start: cat README.md", 1000, ":", "", "cat README.md"),
        work("start: git status", 300, ":", "", "git status"),
        work("script of 2,000 lines", 30, ":", "", &script),
        work("200,000 builtins", 15, ":", "", "for ((i = 0; i < 200000; i++)); do :; done"),
        work("500 execs of true", 15, ":", "", "for ((i = 0; i < 500; i++)); do /bin/true; done"),
        work("500 execs of cat", 15, ":", "", "for ((i = 0; i < 500; i++)); do cat README.md; done"),
        work("20,000 redirections", 9, ":", "", "for ((i = 0; i < 20000; i++)); do echo >> build/log; done"),
        work("make: 24 C files", 7, sources, "rm -f c/*.[oa]", "make -s -C c"),
        work("grep: 100,000 files", 11, tree, "", "! grep -r missing tree"),
        work("rm: one untracked file", 100, ":", "echo a > note", "rm note"),
        work("rm: 50,000 ignored files", 7, ":", ignored, "rm -rf build"),
    ]
}

fn median_milliseconds(home: &Home, work: &Work) -> [f64; 3] {
    let shell = home.shell();
    let callers: [&[&str]; 3] =
        [&["/bin/bash"], &[shell.to_str().unwrap()], &["/usr/bin/bwrap", "--dev-bind", "/", "/", "/bin/bash"]];
    let mut times = [const { Vec::new() }; 3];
    for round in 0..=work.rounds {
        for turn in (0..3).map(|turn| (turn + round) % 3) {
            if !work.reset.is_empty() {
                home.bash(work.reset).silent();
            }
            let mut command = home.command_in_our_session(callers[turn][0]);
            command.args(&callers[turn][1..]).args(["-c", &work.text]).stdout(Stdio::null());
            let start = Instant::now();
            assert!(command.status().unwrap().success(), "{}", work.name);
            times[turn].extend((round > 0).then(|| start.elapsed()));
        }
    }
    times.map(|mut times| times.select_nth_unstable(work.rounds / 2).1.as_secs_f64() * 1000.0)
}

fn main() {
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!(
        "| median, in ms | bash | guarded-bash | bubblewrap | times bash | share of bubblewrap's delay |\n|{}",
        " --- |".repeat(6)
    );
    for work in all_work().iter().filter(|work| work.name.contains(&wanted)) {
        // For root the fence has to step around /etc/shadow, which takes longer.
        let is_start = work.name.starts_with("start");
        for home in [Home::new()].into_iter().chain((support::is_root() && is_start).then(Home::of_own_user)) {
            home.bash(work.setup).silent();
            let [bash, guarded, bubblewrap] = median_milliseconds(&home, work);
            let user = if home.user.is_none() && support::is_root() { ", as root" } else { "" };
            let share = if is_start { format!("{:.2}", (guarded - bash) / (bubblewrap - bash)) } else { String::new() };
            println!(
                "| {}{user} | {bash:.2} | {guarded:.2} | {bubblewrap:.2} | {:.2} | {share} |",
                work.name,
                guarded / bash
            );
        }
    }
}
