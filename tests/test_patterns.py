import re

import pytest

from kei_pipeline.patterns import lazy_pattern


def test_it_matches_as_a_compiled_pattern_does():
    pattern = lazy_pattern("a+", re.IGNORECASE)
    assert [pattern.findall("Aa b a"), pattern.sub("-", "bAb")] == [["Aa", "a"], "b-b"]


def test_it_is_not_compiled_until_it_is_used():
    broken = lazy_pattern("(")
    with pytest.raises(re.error):
        broken.match("")
