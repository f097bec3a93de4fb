//! Texts of the size and shape that agents put around a model's command.

use super::Home;
use guarded_bash::text::shell_word;

impl Home {
    /// Saves a snapshot of a shell as the agents do, and returns its path.
    fn snapshot(&self, path: &str) -> String {
        let functions = (0..6).map(|number| {
            format!(
                "eval $'helper_{number} () \\n{{\\n  local word;\\n  for word; do command echo \"$word\"; done\\n}}'\n"
            )
        });
        let head = "unalias -a 2>/dev/null || true\necho 0 2>/dev/null >| /proc/self/coredump_filter\n".to_owned();
        let options = self.bash("shopt -p; set +o").silent();
        let tail = "shopt -s expand_aliases\nalias -- ll='ls -l'\nexport PATH=$PATH\n".to_owned();
        self.write(path, &[head, options].into_iter().chain(functions).chain([tail]).collect::<String>());
        self.path.join(path).display().to_string()
    }

    pub fn wrapped_as_by_claude(&self, command: &str) -> String {
        let snapshot = self.snapshot(".claude/shell-snapshots/snapshot-bash-1.sh");
        let filter = r#"case ${LD_LIBRARY_PATH-} in "") ;; *) rest=$LD_LIBRARY_PATH: kept=; while [ -n "$rest" ]; do part=${rest%%:*}; rest=${rest#*:}; case $part in /*) kept=$kept:$part ;; esac; done ;; esac; "#;
        let forget = |name| {
            format!(r"{{ \builtin unalias -- '{name}'; \builtin unset -f -- '{name}'; }} >/dev/null 2>&1 || true")
        };
        [
            format!("source {snapshot} 2>/dev/null || true"),
            r"\builtin shopt -u extglob failglob 2>/dev/null || true".into(),
            forget("which"),
            forget("unsetenv"),
            format!("{{ 'eval' '{}' 2>/dev/null || :; }}", filter.repeat(4)),
            format!("eval '{}' < /dev/null", command.replace('\'', r#"'"'"'"#)),
            format!("pwd -P >| {}/build/claude-0000-cwd", self.project.display()),
        ]
        .join(" && ")
    }

    /// About 38 kB, which end by starting `shell` again.
    pub fn wrapped_as_by_codex(&self, shell: &str, command: &str) -> String {
        let snapshot = self.snapshot(".codex/shell_snapshots/thread.1.sh");
        let each = |text: &str| (0..150).map(|number| text.replace('#', &number.to_string())).collect::<String>();
        let save = each("__SAVED_IS_SET_#=\"${SOME_VARIABLE_#+x}\"\n__SAVED_VALUE_#=\"${SOME_VARIABLE_#-}\"\n");
        let restore = each(
            "if [ -n \"${__SAVED_IS_SET_#}\" ]; then export SOME_VARIABLE_#=\"${__SAVED_VALUE_#}\"; \
             else unset SOME_VARIABLE_#; fi\nunset __SAVED_IS_SET_# __SAVED_VALUE_#\n",
        );
        let command = if command.contains(' ') { shell_word(command) } else { format!("'{command}'") };
        format!("{save}\nif . '{snapshot}' >/dev/null 2>&1; then :; fi\n\n{restore}\nexec '{shell}' -c {command}")
    }
}
