//! Compiles the hook, indexes the effects table, and links the shell statically where that is possible.

use std::env;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    println!("cargo::rerun-if-changed=src/hook");
    println!("cargo::rerun-if-changed=src/build.rs");
    println!("cargo::rerun-if-changed=src/effects/table.toml");
    compile_hook(&out.join("hook.so"));
    index_effects(&out.join("effects_index.rs"));
    link_shell_statically(&out.join("static"));
}

fn compile_hook(library: &Path) {
    // Under `cargo clippy` the wrapper is clippy's driver, so the hook is linted with everything else.
    let mut programs =
        ["RUSTC_WORKSPACE_WRAPPER", "RUSTC"].into_iter().filter_map(env::var_os).filter(|p| !p.is_empty());
    let mut rustc = Command::new(programs.next().expect("cargo sets RUSTC"));
    rustc.args(programs).args(["src/hook/mod.rs", "--crate-name=hook", "--crate-type=cdylib", "--edition=2024"]);
    rustc.args(["--target", &env::var("TARGET").expect("cargo sets TARGET")]);
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Cstrip=symbols", "-Crelro-level=off"]);
    // Every program loads this library, and each segment costs it a mapping and a page fault.
    rustc.args(["-Clink-arg=-nostartfiles", "-Clink-arg=-Wl,-Bsymbolic,-z,noseparate-code,--spare-dynamic-tags=0"]);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "x86_64") {
        rustc.arg("-Clink-arg=-fuse-ld=bfd");
    }
    assert!(rustc.arg("-o").arg(library).status().expect("rustc starts").success(), "the hook did not compile");

    let mut hasher = DefaultHasher::new();
    fs::read(library).expect("rustc wrote the hook").hash(&mut hasher);
    println!("cargo::rustc-env=HOOK_DIGEST={:016x}", hasher.finish());
}

/// Pairs each program's name with its entry's text, so that a run parses only the entries it needs.
fn index_effects(index: &Path) {
    let table = fs::read_to_string("src/effects/table.toml").expect("the table is readable");
    let entries: Vec<_> = table.split("[[program]]\n").skip(1).collect();
    let names = |entry: &str| {
        entry.split('"').nth(1).expect("`names` comes first").split(", ").map(String::from).collect::<Vec<_>>()
    };
    let mut rows: Vec<_> = entries
        .iter()
        .enumerate()
        .flat_map(|(at, entry)| names(entry).into_iter().map(move |name| (name, at)))
        .collect();
    rows.sort();
    let code = format!("static NAMES: &[(&str, usize)] = &{rows:?};\nstatic ENTRIES: &[&str] = &{entries:?};\n");
    fs::write(index, code).expect("OUT_DIR is writable");
}

/// The dynamic loader would be a third of the start-up delay. `crt-static` needs a `.cargo/config.toml`, which
/// `cargo install --git` ignores, so the shared libraries that std asks for are shadowed by linker scripts instead.
fn link_shell_statically(folder: &Path) {
    let is_installed = |archive: &str| {
        let found = Command::new("cc").arg(format!("-print-file-name={archive}")).output();
        found.is_ok_and(|found| found.stdout.starts_with(b"/"))
    };
    if env::var("HOST") != env::var("TARGET") || !is_installed("libc.a") || !is_installed("libgcc_eh.a") {
        println!("cargo::warning=no static libc was found: guarded-bash will start a little slower");
        return;
    }
    fs::create_dir_all(folder).expect("OUT_DIR is writable");
    for name in ["gcc_s", "util", "rt", "pthread", "m", "dl", "c"] {
        let own = if name == "gcc_s" { String::new() } else { format!("-l:lib{name}.a") };
        let script = format!("GROUP({own} -l:libc.a -l:libgcc.a -l:libgcc_eh.a)\n");
        fs::write(folder.join(format!("lib{name}.so")), script).expect("OUT_DIR is writable");
    }
    for argument in [&format!("-L{}", folder.display()), "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg-bin=guarded-bash={argument}");
    }
}
