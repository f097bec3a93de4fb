# shellcheck shell=bash
# Written by guarded-bashctl. As BASH_ENV, it hands the text of a `bash -c` to the guard, unless the hook already has.
if [[ -z ${GUARDED_BASH_HANDED_OVER-} && -n ${BASH_EXECUTION_STRING-} ]] &&
    [[ $BASH_EXECUTION_STRING != *'export GUARDED_BASH_HANDED_OVER=1'* ]]; then
    export GUARDED_BASH_HANDED_OVER=1
    shopt -q login_shell && exec @SHELL@ -lc "$BASH_EXECUTION_STRING" "$0" "$@"
    exec @SHELL@ -c "$BASH_EXECUTION_STRING" "$0" "$@"
fi
