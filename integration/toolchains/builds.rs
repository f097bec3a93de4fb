//! Compilers and build tools.

use super::twins::{Twins, add_to_path, install_rust};
use crate::support::Home;

const HELLO_C: &str = "#include <stdio.h>\nint main(void) { puts(\"hello\"); return 0; }\n";

/// A folder for dependencies that stands for a registry, outside the home.
fn with_shelf(home: &mut Home) {
    let shelf = home.root().join("shelf");
    std::fs::create_dir(&shelf).unwrap();
    std::os::unix::fs::chown(&shelf, home.user, home.user).unwrap();
    home.variables.insert("SHELF".into(), shelf.into());
}

#[test]
#[ignore = "slow, and needs rustup"]
fn cargo_builds_and_tests_with_a_dependency() {
    let twins = Twins::new(|home| {
        install_rust(home);
        add_to_path(home, ".cargo/bin");
        with_shelf(home);
        home.bash("cd $SHELF && cargo new -q --lib sums && cd sums && git add -A && git commit -qm Start").silent();
    });
    twins.run("cargo init --name demo && cargo add sums --git file://$SHELF/sums");
    twins.run(r#"echo 'fn main() { println!("{}", sums::add(2, 3)); } #[test] fn runs() { main() }' > src/main.rs"#);
    assert_eq!(twins.run("cargo build && cargo run -q"), "5\n");
    assert!(twins.run("cargo test").contains("1 passed"));
    twins.run("cargo clean");
    twins.assert_same_files();

    let waits = "exec 9< ~/.cargo/.package-cache; flock 9; timeout 3 cargo fetch 2>&1 9<&-; true";
    assert!(twins.run(waits).contains("waiting for file lock"));
}

#[test]
#[ignore = "slow, and needs Go"]
fn go_builds_and_tests_with_a_dependency() {
    let twins = Twins::new(|home| {
        with_shelf(home);
        home.bash(
            r#"set -e; cd $SHELF; module=example.test/sums; mkdir -p $module/@v $module@v1.0.0
            echo "module $module" | tee $module@v1.0.0/go.mod > $module/@v/v1.0.0.mod
            echo 'package sums; func Add(a, b int) int { return a + b }' > $module@v1.0.0/sums.go
            echo '{"Version": "v1.0.0"}' > $module/@v/v1.0.0.info; echo v1.0.0 > $module/@v/list
            python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as archive: list(map(archive.write, sys.argv[2:]))' $module/@v/v1.0.0.zip $module@v1.0.0/*
            go env -w GOPROXY=file://$SHELF GOSUMDB=off"#,
        )
        .silent();
        home.write(
            "project/main.go",
            "package main\nimport \"example.test/sums\"\nfunc main() { println(sums.Add(2, 3)) }\n",
        );
        home.write("project/main_test.go", "package main\nimport \"testing\"\nfunc TestMain(*testing.M) { main() }\n");
    });
    twins.run("git init -q && go mod init demo && go get example.test/sums@v1.0.0");
    assert_eq!(twins.run("go build && ./demo 2>&1"), "5\n");
    assert!(twins.run("go test -vet=off").contains("ok"));
    twins.assert_same_files();
    twins.run("go clean -modcache");
    twins.assert_same_files();
}

#[test]
#[ignore = "slow, and needs Maven with Debian's plugins"]
fn maven_fills_its_repository_through_the_users_mirror() {
    let twins = Twins::new(|home| {
        let mirror = "<id>debian</id><mirrorOf>*</mirrorOf><url>file:///usr/share/maven-repo</url>";
        // Java takes the home from passwd.
        home.write(".mavenrc", "MAVEN_OPTS=-Duser.home=$HOME\n");
        home.write(".m2/settings.xml", &format!("<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>"));
        home.write(
            "project/pom.xml",
            "<project><modelVersion>4.0.0</modelVersion><groupId>demo</groupId><artifactId>demo</artifactId>
            <version>1</version><properties><maven.compiler.source>11</maven.compiler.source>
            <maven.compiler.target>11</maven.compiler.target></properties></project>",
        );
        home.write(
            "project/src/main/java/Demo.java",
            "class Demo { public static void main(String[] words) { System.out.println(\"hello\"); } }",
        );
    });
    twins.run(
        r#"goal() {
            local plugin=maven-$1-plugin
            echo org.apache.maven.plugins:$plugin:$(ls /usr/share/maven-repo/org/apache/maven/plugins/$plugin | head -1):$2
        }
        mvn -B -q $(goal compiler compile) $(goal jar jar) $(goal install install)"#,
    );
    assert_eq!(twins.run("java -cp ~/.m2/repository/demo/demo/1/demo-1.jar Demo"), "hello\n");
    twins.assert_same_files();
}

#[test]
#[ignore = "slow, and needs CMake"]
fn cmake_builds_tests_and_installs() {
    let twins = Twins::new(|home| {
        home.write("project/hello.c", HELLO_C);
        home.write(".cmake/packages/Other/entry", "/nowhere\n");
        home.write(
            "project/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)\nproject(hello C)\nfind_package(Threads)\nfind_package(Other QUIET)
            add_executable(hello hello.c)\nenable_testing()\nadd_test(runs hello)\ninstall(TARGETS hello)\n",
        );
    });
    twins.run("cmake -B build && cmake --build build && ctest --test-dir build");
    assert!(twins.run("cmake --install build --prefix $PWD/stage && stage/bin/hello").ends_with("hello\n"));
    twins.assert_same_files();
}

#[test]
#[ignore = "slow, and needs autoconf and automake"]
fn configure_and_make_build_and_install() {
    let twins = Twins::new(|home| {
        home.write("project/hello.c", HELLO_C);
        home.write("project/Makefile.am", "bin_PROGRAMS = hello\nTESTS = hello\n");
        home.write(
            "project/configure.ac",
            "AC_INIT([hello], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_CANONICAL_HOST\nAC_PROG_CC\nAC_CHECK_FUNCS([fork])
            AC_SYS_LONG_FILE_NAMES\nAC_CONFIG_HEADERS([config.h])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        );
    });
    twins.run("autoreconf -i && ./configure --prefix=/usr && make check");
    assert_eq!(twins.run("make -s install DESTDIR=$PWD/stage >/dev/null && stage/usr/bin/hello"), "hello\n");
    twins.run("make dist distclean");
    twins.assert_same_files();
}
