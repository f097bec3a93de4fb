//! The guard's resident memory, as the shell that it guards reads it.

use crate::support::Home;
use crate::{against, is_wanted, print_heading, print_row};

const AIM_IN_MEGABYTES: f64 = 8.0;
const REPORT: &str = "grep VmRSS /proc/$PPID/status";

pub fn run() {
    // Each round runs four programs with new arguments, and makes and removes a file.
    let many = "for ((i = 0; i < 12500; i++)); do
        touch build/$i; cat build/$i; mv build/$i /tmp/$$-$i; rm /tmp/$$-$i; done";
    let long_script = (0..20_000).map(|line| format!("name_{line}=value\n")).collect::<String>();
    let cases = [
        ("memory: at the start", String::new()),
        ("memory: in a script of 20,000 lines", long_script),
        ("memory: after 100,000 commands", format!("{{ {many}; }} & {{ {}; }}; wait", many.replace("$i", "b$i"))),
    ];
    print_heading(&["The guard's resident memory", "MB", "Aim"]);
    for (name, text) in cases.iter().filter(|(name, _)| is_wanted(name)) {
        let home = Home::new();
        home.write("project/script", &format!("{text}\n{REPORT}\n"));
        let report = home.bash("guarded-bash script").silent();
        let megabytes = report.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6;
        print_row(&[name["memory: ".len()..].into(), format!("{megabytes:.1}"), against(megabytes, AIM_IN_MEGABYTES)]);
    }
}
