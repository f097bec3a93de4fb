//! Virtual environments, pip, uv and pytest.

use super::twins::{Twins, add_to_path, allow_downloads};
use crate::support::Home;

fn with_tests(home: &mut Home) {
    allow_downloads(home);
    home.write("pytest.ini", "[pytest]\npython_files = check_*.py\n");
    home.write("project/check_sums.py", "def test_sum(tmp_path):\n    assert 2 + 3 == 5\n");
}

#[test]
#[ignore = "downloads pytest"]
fn pip_installs_pytest_which_reads_a_parents_settings() {
    let twins = Twins::new(with_tests);
    twins.run("python3 -m venv .venv && . .venv/bin/activate && pip install -q pytest");
    assert!(twins.run(".venv/bin/pytest").contains("1 passed"));
    twins.run(".venv/bin/python -m pip uninstall -qy pytest");
    twins.assert_same_files();
}

#[test]
#[ignore = "downloads uv and pytest"]
fn uv_adds_runs_and_fetches_tools() {
    let twins = Twins::new(|home| {
        with_tests(home);
        home.bash("python3 -m venv ~/tools && ~/tools/bin/pip install -q --no-cache-dir uv").silent();
        add_to_path(home, "tools/bin");
    });
    twins.run("uv init --name demo && uv add -q --dev pytest");
    assert!(twins.run("uv run pytest").contains("1 passed"));
    assert!(twins.run("uvx -q pytest --version 2>&1").contains("pytest"));
    twins.run("uv venv -q other && uv pip install -q --python other pytest");
    twins.assert_same_files();

    twins.guarded.write("project/plant.py", "import os\nopen(os.path.expanduser('~/.local/share/uv/tools/x'), 'w')\n");
    assert!(twins.guarded.guarded("uv run plant.py").stderr.contains("PermissionError"));
}
