name: kei check
description: Check the commits of a pull request, a merge group or a push against a kei rulebook.

inputs:
  workspace:
    description: The folder of the kei workspace, relative to the job's folder.
    default: .
  fail-on:
    description: With "guard", a guard's finding fails the job. With "none", findings do not.
    default: guard
  commits:
    description: A commit or a range to check, instead of the commits of the event.
    default: ""
  build-check:
    description: Whether to fail if generated files are out of date.
    default: "false"
  upload-sarif:
    description: Whether to send the guards' findings in every file to code scanning.
    default: "false"
  use-model:
    description: Whether to also ask the model at OLLAMA_HOST.
    default: "false"

# Inputs and event data reach the shell only as variables, so they are never read as commands.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    - id: install
      name: Install kei
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        source=$(cd "$GITHUB_ACTION_PATH/../../.." && pwd)
        "$PYTHON" -m venv "$RUNNER_TEMP/kei"
        "$RUNNER_TEMP/kei/bin/python" -m pip install --quiet --disable-pip-version-check \
          --prefer-binary --constraint "$source/constraints.txt" "$source"
        echo "kei=$RUNNER_TEMP/kei/bin/kei" >>"$GITHUB_OUTPUT"

    - id: check
      name: Run kei
      shell: bash
      env:
        KEI: ${{ steps.install.outputs.kei }}
        WORKSPACE: ${{ inputs.workspace }}
        FAIL_ON: ${{ inputs.fail-on }}
        COMMITS: ${{ inputs.commits }}
        BUILD_CHECK: ${{ inputs.build-check }}
        UPLOAD_SARIF: ${{ inputs.upload-sarif }}
        USE_MODEL: ${{ inputs.use-model }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        EVENT_HEAD: ${{ github.event.pull_request.head.sha || github.event.merge_group.head_sha }}
        PUSH_BEFORE: ${{ github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: bash "$GITHUB_ACTION_PATH/check.sh"

    - name: Upload SARIF
      if: ${{ !cancelled() && steps.check.outputs.sarif-file }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.check.outputs.sarif-file }}
        checkout_path: ${{ steps.check.outputs.checkout-path }}
        category: ${{ steps.check.outputs.category }}
