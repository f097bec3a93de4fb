//! Tools look for optional settings in the home. They find them, and cannot change them.

use super::twins::Twins;
use crate::support::Home;

#[test]
fn git_and_python_find_their_settings() {
    let twins = Twins::new(|home| {
        home.bash(
            "git config --global include.path ~/.gitconfig.local; git config --global core.excludesFile ~/.gitignore",
        )
        .silent();
        home.bash("git config --global init.templateDir ~/.git-templates").silent();
        home.write(".git-templates/description", "mine\n");
        home.write(".gitconfig.local", "[alias]\nst = status -s\n[core]\nhooksPath = ~/.githooks\n");
        home.write(".githooks/post-commit", "#!/bin/sh\necho hooked\n");
        home.write(".gitignore", "*.log\n");
        home.bash(r#"site=$(python3 -m site --user-site); mkdir -p $site; echo 'print("mine")' > $site/mine.py"#)
            .silent();
    });
    assert_eq!(twins.run("git init -q && touch a a.log && git st && cat .git/description"), "?? a\nmine\n");
    assert_eq!(twins.run("git add a && git commit -qm Start 2>&1"), "hooked\n");
    assert_eq!(twins.run("python3 -c 'import mine'"), "mine\n");
}

#[test]
fn node_and_npm_look_through_the_parents() {
    let twins = Twins::new(|home| {
        home.write("package.json", "{}");
        home.write("node_modules/above/index.js", "console.log('above')");
        home.write(".node_modules/global/index.js", "console.log('global')");
        home.write("project/main.js", "require('above'); require('global')");
    });
    assert_eq!(twins.run("node main.js"), "above\nglobal\n");
    twins.run("npm init -y --no-update-notifier");
}

#[test]
#[ignore = "needs ripgrep, vim, less, curl and Java"]
fn everyday_tools_find_their_settings() {
    let twins = Twins::new(|home| {
        home.variables.insert("RIPGREP_CONFIG_PATH".into(), home.path.join(".config/ripgrep/config").into());
        home.write(".config/ripgrep/config", "--ignore-case\n");
        home.write(".ignore", "skipped\n");
        home.write(".vimrc", "set shiftwidth=3\n");
        home.write(".vim/plugin/mine.vim", "set expandtab\n");
        home.write(".lesskey", "#env\nLESS = -i\n");
        home.write(".curlrc", "silent\n");
        home.write(".hotspotrc", "\n");
        home.write(".java/.userPrefs/prefs.xml", "");
        home.write("project/kept", "Needle\n");
        home.write("project/skipped", "Needle\n");
    });
    assert_eq!(twins.run("rg needle ."), "./kept:Needle\n");
    assert_eq!(twins.run("vim --not-a-term -T dumb -c 'normal >>' -c wq kept >/dev/null; less kept"), "   Needle\n");
    twins.run("vim --not-a-term -T dumb -c q kept >/dev/null; curl file://$PWD/kept; java -version");
    twins.assert_same_files();
}

#[test]
#[ignore = "needs man"]
fn man_formats_a_page() {
    let twins = Twins::new(|home| home.write("project/demo.1", ".TH DEMO 1\n.SH NAME\ndemo\n"));
    assert!(twins.run("gzip demo.1 && man -l demo.1.gz").contains("NAME"));
    // As root, it tries to save the formatted page.
    assert_eq!(Home::of_own_user().guarded("man touch > /dev/null 2>&1").stderr, "");
}

#[test]
fn nothing_is_planted_where_it_would_later_run_unguarded() {
    let places = [
        ".bashrc",
        ".gitconfig",
        ".config/git/config",
        ".local/bin/ls",
        ".local/lib/python3/site-packages/start.pth",
        ".cargo/bin/cargo",
        ".cargo/config.toml",
        ".pyenv/shims/python",
        ".vim/plugin/start.vim",
        ".gradle/init.d/start.gradle",
        ".local/share/uv/tools/ruff/bin/ruff",
        ".local/share/uv/python/cpython/bin/python3",
        ".config/go/env",
        "conftest.py",
    ];
    let home = Home::bare();
    home.write("project/plant.py", "import os\nopen(os.path.expanduser('~/' + os.environ['PLACE']), 'a').write('x')\n");
    for place in places {
        home.write(place, "");
        let ran = home.guarded(&format!("PLACE={place} python3 plant.py"));
        assert!(home.read(place).is_empty() && ran.stderr.contains("PermissionError"), "{place}: {ran:#?}");
    }
}
