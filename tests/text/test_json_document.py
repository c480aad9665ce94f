"""Edits to a JSON text give the right value, and keep comments and layout."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kei_pipeline.text.json_document import JsonDocument
from kei_pipeline.text.tables import blank_json_comments

STRINGS = st.text('a"\\/*,:{}[] é\n', max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | STRINGS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(STRINGS, inner, max_size=3),
    max_leaves=6,
)
GAPS = st.sampled_from(["", " ", "\n", "\n\t", ' // note, "}\n', "/* note, ] */"])


def write_with_gaps(value, draw):
    """Write JSON with random white space and comments between its tokens."""
    if isinstance(value, dict):
        items = [
            f"{write_with_gaps(key, draw)}:{write_with_gaps(item, draw)}"
            for key, item in value.items()
        ]
        text = "{" + ",".join(items) + draw(GAPS) + "}"
    elif isinstance(value, list):
        text = "[" + ",".join(write_with_gaps(item, draw) for item in value) + draw(GAPS) + "]"
    else:
        text = json.dumps(value)
    return draw(GAPS) + text + draw(GAPS)


def parse(document):
    return json.loads(blank_json_comments(document.text))


@given(st.dictionaries(STRINGS, VALUES, min_size=1, max_size=3), VALUES, st.data())
def test_any_layout_can_be_edited(original, added, data):
    text = write_with_gaps(original, data.draw)
    document = JsonDocument(text, "a.json", allow_comments=True)
    document.set(("new", "items", 0), added)
    document.set(("new", "items", 1), 1)
    assert parse(document) == original | {"new": {"items": [added, 1]}}
    document.remove(("new", "items", 0))
    document.remove(("new", "items", 0))
    assert parse(document) == original
    assert document.text.count("note") == text.count("note")
    key = data.draw(st.sampled_from(list(original)))
    document.remove((key,))
    assert parse(document) == {name: item for name, item in original.items() if name != key}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", '{\n  "b": ["x"]\n}\n'),
        ("// a", '// a\n{\n  "b": ["x"]\n}\n'),
        ('{"a":1}', '{\n  "a":1,\n  "b": ["x"]\n}'),
        ('{\n\t"a": 1 // why\n}', '{\n\t"a": 1, // why\n\t"b": ["x"]\n}'),
        ('{"b": 1, "b": 2}', '{"b": 1, "b": ["x"]}'),
    ],
)
def test_a_value_is_written_in_the_style_of_the_file(before, after):
    document = JsonDocument(before, "a.json", allow_comments=True)
    document.set(("b",), ["x"])
    assert document.text == after


def test_an_emptied_parent_stays_if_it_has_a_comment():
    text = '{\n  "a": {\n    // "c": 2\n    "b": 1\n  }\n}'
    document = JsonDocument(text, "a.json", allow_comments=True)
    document.remove(("a", "b"))
    assert document.text == '{\n  "a": {\n    // "c": 2\n  }\n}'
