# By default, an error blocks a commit but a finding does not. To block on a guard's finding, set
# `args: [--fail-on, guard]` for kei and `args: [--fail-on, guard, --commit-msg]` for kei-commit-msg.
- id: kei
  name: kei (changed lines)
  description: Check the staged lines against the rulebook's guards.
  entry: kei check --no-model --staged
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"

- id: kei-commit-msg
  name: kei (commit message)
  description: Check the commit message, and whether the staged work is in its lane.
  entry: kei check --no-model
  args: [--commit-msg]
  language: python
  always_run: true
  verbose: true
  stages: [commit-msg]
  minimum_pre_commit_version: "3.2.0"
