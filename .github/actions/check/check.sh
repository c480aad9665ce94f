#!/usr/bin/env bash
# Work out which commits the event brings, and run kei on them. action.yml sets the variables.
set -euo pipefail

fail() {
    local message=${1//'%'/%25}
    message=${message//$'\r'/%0D}
    echo "::error title=kei could not check::${message//$'\n'/%0A}"
    exit 2
}

require_one_of() {
    [[ $2 == "$3" || $2 == "$4" ]] || fail "the input $1 must be '$3' or '$4', not '$2'"
}

has_commit() { git cat-file -e "$1^{commit}" 2>/dev/null; }

# Sets `fetch_error` to git's message.
fetch() { fetch_error=$(git fetch --quiet --no-tags --no-recurse-submodules "$@" 2>&1); }

fail_to_fetch() {
    fail "cannot fetch $1; give actions/checkout 'fetch-depth: 0'. Git said: $fetch_error"
}

require_history() {
    [[ $(git rev-parse --is-shallow-repository) == false ]] ||
        fetch --unshallow origin "$(git rev-parse HEAD)" ||
        fail_to_fetch "the history of this shallow checkout"
}

try_commit() { has_commit "$1" || fetch origin "$1"; }

require_commit() { try_commit "$1" || fail_to_fetch "the commit $1"; }

# The functions below set `range`, or leave it empty if every file is to be checked.

find_proposed_range() {
    local base=$EVENT_BASE
    # A pull request is checked out as a merge into the base branch, which may be newer than the
    # event's base. The range still ends at the head, whose lines are the ones that GitHub shows.
    if [[ $(git rev-parse --quiet --verify "$GITHUB_SHA^2") == "$EVENT_HEAD" ]]; then
        base=$(git rev-parse "$GITHUB_SHA^1")
    fi
    require_commit "$base"
    require_commit "$EVENT_HEAD"
    range=$base..$EVENT_HEAD
}

find_pushed_range() {
    local default=refs/remotes/origin/$DEFAULT_BRANCH
    require_commit "$GITHUB_SHA"
    if [[ $GITHUB_REF == "refs/heads/$DEFAULT_BRANCH" ]]; then
        if [[ $PUSH_BEFORE =~ [^0] ]] && try_commit "$PUSH_BEFORE"; then
            range=$PUSH_BEFORE..$GITHUB_SHA
        fi
    elif git merge-base --is-ancestor "$PUSH_BEFORE" "$GITHUB_SHA" 2>/dev/null; then
        range=$PUSH_BEFORE..$GITHUB_SHA
    else # a new branch or tag, or a force push
        has_commit "$default" || fetch origin "+refs/heads/$DEFAULT_BRANCH:$default" ||
            fail_to_fetch "the branch $DEFAULT_BRANCH"
        range=$default..$GITHUB_SHA
    fi
}

# Code scanning closes each alert that an upload lacks, so this covers every file.
write_sarif() {
    local file
    file=$(mktemp -d "$RUNNER_TEMP/kei-sarif.XXXXXX")/kei.sarif
    "$KEI" -C . check --no-model --format sarif . >"$file" || return
    {
        echo "sarif-file=$file"
        echo "checkout-path=$(git rev-parse --show-toplevel)"
        echo "category=kei/$(git rev-parse --show-prefix)"
    } >>"$GITHUB_OUTPUT"
}

require_one_of fail-on "$FAIL_ON" guard none
require_one_of build-check "$BUILD_CHECK" true false
require_one_of upload-sarif "$UPLOAD_SARIF" true false
require_one_of use-model "$USE_MODEL" true false
cd -- "$WORKSPACE" 2>/dev/null || fail "the workspace '$WORKSPACE' is not a folder"
git_error=$(git rev-parse --verify HEAD 2>&1) ||
    fail "'$WORKSPACE' is not in a git checkout; run actions/checkout first. Git said: $git_error"

range=$COMMITS
if [[ -n $range ]]; then
    require_history
elif [[ -n $EVENT_HEAD ]]; then
    require_history
    find_proposed_range
elif [[ $GITHUB_EVENT_NAME == push ]]; then
    require_history
    find_pushed_range
fi

arguments=(--format github)
[[ $FAIL_ON == none ]] || arguments+=(--fail-on "$FAIL_ON")
[[ $USE_MODEL == true ]] || arguments+=(--no-model)
if [[ -n $range ]]; then arguments+=("--commit=$range"); else arguments+=(.); fi

# Each part runs even if an earlier one fails, so that one run shows every problem.
status=0
echo "Checking ${range:-every file}"
"$KEI" -C . check "${arguments[@]}" || status=$?
[[ $BUILD_CHECK == false ]] || "$KEI" -C . build --check || status=$?
[[ $UPLOAD_SARIF == false ]] || write_sarif || status=$?
exit "$status"
