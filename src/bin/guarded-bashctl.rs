//! Everything that is not the shell.

fn main() -> std::process::ExitCode {
    guarded_bash::control::main()
}
