name: Set up guarded-bash
description: Runs the job's later bash steps under guarded-bash, so that a step that leaves the workspace fails.
inputs:
  profile:
    description: ci, or container where the system folders may be changed
    default: ci
  mode:
    description: enforce, or audit to log what would be refused and stop nothing
    default: enforce
  config:
    description: A policy file, relative to the workspace
    default: ""
  replace-bash:
    description: true guards every later bash step; false only those whose shell is guarded-bash
    default: "true"
runs:
  using: composite
  steps:
    - run: '"$GITHUB_ACTION_PATH/set-up"'
      shell: bash
      env:
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_REPLACE_BASH: ${{ inputs.replace-bash }}
