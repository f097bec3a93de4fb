# Hidden jobs to extend. guarded-bash must be in the job's image, or on the runner's machine.

# Guards the scripts that the job starts with guarded-bash. For any executor.
#
#   test:
#     extends: .guarded-bash
#     script:
#       - guarded-bash -e ci/test.sh
.guarded-bash:
  variables:
    GUARDED_BASH_PROFILE: ci
    GUARDED_BASH_WORKSPACE: $CI_PROJECT_DIR

# Guards every line of the job. For container executors, which try /usr/local/bin/bash first.
# The image needs: RUN ln -s /usr/bin/guarded-bash /usr/local/bin/bash
.guarded-bash-job:
  extends: .guarded-bash
  variables:
    GUARDED_BASH_PROFILE: container
  before_script:
    # Without the link, the job would run unguarded and nobody would know.
    - grep -q guarded-bash-hook /proc/$$/maps || { echo "This job's shell is not guarded-bash." >&2; exit 1; }
