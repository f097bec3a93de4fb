//! The normaliser against the kernel, on random trees of links.

use guarded_bash::path::{Canonical, Last, PathValue};
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
enum Node {
    Folder,
    File,
    Link { target: String, is_absolute: bool },
}

fn path(parts: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(parts), 1..4)
        .prop_map(|parts| parts.join("/").trim_start_matches('/').to_owned())
}

fn winding_path() -> impl Strategy<Value = String> {
    path(&["a", "b", "c", "a", "b", "c", "..", ".", ""]).prop_filter("not empty", |path| !path.is_empty())
}

fn node() -> impl Strategy<Value = Node> {
    let link = (winding_path(), any::<bool>()).prop_map(|(target, is_absolute)| Node::Link { target, is_absolute });
    prop_oneof![3 => Just(Node::Folder), 1 => Just(Node::File), 4 => link]
}

fn opened_at(path: &Path, flags: OFlag) -> Option<PathBuf> {
    let file = open(path, flags, Mode::S_IRWXU).ok()?;
    fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn resolves_as_the_kernel_does(nodes in prop::collection::vec((path(&["a", "b", "c"]), node()), 4..30), queries in prop::collection::vec(winding_path(), 30)) {
        let scratch = tempfile::tempdir().unwrap();
        let top = Canonical::new(scratch.path());
        let root = top.entry("1/2/3/4/5/6/7/8");
        fs::create_dir_all(&root).unwrap();
        let stays_inside = |path: &str| root.resolve(path, Last::Follow).is_within(&top);
        for (place, node) in nodes.iter().filter(|(place, _)| stays_inside(place)) {
            let place = root.as_path().join(place);
            _ = match node {
                Node::Folder => fs::create_dir(place),
                Node::File => fs::File::create_new(place).map(drop),
                Node::Link { target, is_absolute: true } => symlink(root.as_path().join(target), place),
                Node::Link { target, .. } => symlink(target, place),
            };
        }
        for query in queries.iter().filter(|query| stays_inside(query)) {
            // Creating also covers dangling links and a tail that does not exist yet.
            let ways = [(Last::Keep, OFlag::O_PATH | OFlag::O_NOFOLLOW), (Last::Follow, OFlag::O_PATH), (Last::Follow, OFlag::O_CREAT | OFlag::O_WRONLY)];
            for (last, flags) in ways {
                let ours = root.resolve(query, last);
                if let Some(kernels) = opened_at(&root.as_path().join(query), flags) {
                    prop_assert_eq!(ours.as_path(), kernels, "{} {:?}", query, flags);
                }
            }
        }
    }
}

#[test]
fn says_where_it_resolves_exactly_when_that_differs() {
    let scratch = tempfile::tempdir().unwrap();
    let root = Canonical::new(scratch.path());
    symlink("/etc", root.entry("link")).unwrap();
    symlink("loop", root.entry("loop")).unwrap();
    let shown = |typed: &[u8], last| PathValue::new(std::ffi::OsStr::from_bytes(typed), &root, last).to_string();
    assert_eq!(shown(b"a/../b", Last::Follow), "'a/../b'");
    assert_eq!(shown(b"link/hosts", Last::Keep), "'link/hosts' (resolves to '/etc/hosts')");
    assert_eq!(shown(b"link", Last::Keep), "'link'");
    assert_eq!(shown(b"link/", Last::Keep), "'link/' (resolves to '/etc')");
    assert_eq!(shown(b"loop", Last::Follow), "'loop'");
    assert_eq!(shown(b"\xff\x1b[2J\n", Last::Follow), r"'\xff\x1b[2J\n'");
}
