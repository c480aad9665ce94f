import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kei_pipeline.text import globs


def test_a_glob_may_name_the_root():
    matches = globs.path_matcher(("/docs/*.md", "./*.txt", "!/docs/old.md"))
    paths = ["docs/a.md", "a.txt", "docs/old.md", "src/docs/a.md"]
    assert list(filter(matches, paths)) == ["docs/a.md", "a.txt"]


def test_an_absolute_glob_matches_a_path_outside_the_root():
    matches = globs.path_matcher(("/srv/app/**", "!/srv/app/old/**"))
    paths = ["/srv/app/a.py", "/srv/app/old/a.py", "/srv/other/a.py"]
    assert list(filter(matches, paths)) == ["/srv/app/a.py"]


@pytest.mark.parametrize(
    ("glob", "matching", "other"),
    [
        ("*.py", "a.py", "src/a.py"),
        ("**.py", "src/a.py", "src/a.js"),
        ("{src/,lib/}", "lib/deep/a.py", "app/a.py"),
        ("src/", "src/deep/a.py", "lib/a.py"),
        ("**/*.{ts,tsx}", ".hidden/a.tsx", "a.js"),
        ("{src,lib/*}/a.py", "lib/x/a.py", "lib/a.py"),
        (globs.escape_glob("app/[id]/{x,y}*.ts"), "app/[id]/{x,y}*.ts", "app/i/x1.ts"),
    ],
)
def test_path_globs(glob, matching, other):
    assert list(filter(globs.path_matcher((glob,)), [matching, other])) == [matching]


def test_a_glob_over_the_expansion_limit(tmp_path):
    glob = "{a,b}" * 11
    assert not globs.path_matcher((glob,))("a" * 11)
    assert globs.path_matcher((glob, "*.py"))("a.py")
    with pytest.raises(globs.GlobExpansionLimitError, match="limit of 1,000"):
        globs.find_matching_files(tmp_path, [glob])


def test_a_name_glob_crosses_separators_and_expands_braces():
    names = ["python/style::names#1a2b3c", "go::errors", "web::css", "app/[id]::pages"]
    assert list(filter(globs.make_name_glob_matcher("{python,go}*"), names)) == names[:2]
    assert list(filter(globs.make_name_glob_matcher(names[3]), names)) == names[3:]


def test_shorthand_works_in_an_exclusion():
    assert list(filter(globs.path_matcher(("**", "!**.go")), ["a/b.go", "a/b.py"])) == ["a/b.py"]


PIECES = ["*", "**", "/", "?", "a", "b", ".py", "{a,b}", "[ab]", "[", "]", "\\", ".", "{,*b}"]
GLOBS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)
PATHS = st.lists(st.sampled_from(["a", "b.py", "ab", ".a", "[a", "a]"]), min_size=1, max_size=3)


@settings(max_examples=300)
@given(GLOBS.filter(lambda glob: not re.match(r"\.?/", glob)), PATHS.map("/".join))
def test_the_suffix_test_never_changes_a_result(glob, path):
    expected = globs._compile_globs(globs._expand_braces_in_globs([glob]))(path)
    assert globs.path_matcher((glob,))(path) == expected


GLOB_PARTS = st.sampled_from(["**", "*", "*.py", "a", "b.py", ".a", "?", "[ab]", "a*", "", ".."])
PATH_PARTS = st.sampled_from(["a", "b.py", ".a", ".py", "ab", "", ".", ".."])


@settings(derandomize=True, max_examples=500)
@given(
    st.lists(st.tuples(st.booleans(), st.lists(GLOB_PARTS, min_size=1, max_size=3)), max_size=2),
    st.lists(PATH_PARTS, min_size=1, max_size=3).map("/".join),
)
def test_the_shortcuts_agree_with_the_glob_library(signed_parts, path):
    patterns = ["!" * excludes + "/".join(["a", *parts]) for excludes, parts in signed_parts]
    patterns += [pattern.replace("a/", "**/", 1) for pattern in patterns[:1]]
    expected = globs._compile_globs(list(map(globs.normalize_glob, patterns)))
    for candidate in (path, f"a/{path}"):
        assert globs.path_matcher(tuple(patterns))(candidate) == expected(candidate)
