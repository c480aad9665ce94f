from hypothesis import given
from hypothesis import strategies as st

from kei_pipeline.check.judge.chunks import split_into_chunks
from kei_pipeline.check.targets import CheckTarget
from tests.support import CASES


def sentences_by_chunk(target, max_bytes=1000):
    return [chunk.sentences for chunk in split_into_chunks(target, max_bytes)]


def test_prose_is_split_by_paragraph_and_a_heading_joins_the_next():
    text = "# Title\n\nOne. Two\nwraps.\n\n- Three\n- Four\n"
    assert sentences_by_chunk(CheckTarget("a.md", text)) == [
        ("Title", "One.", "Two wraps."),
        ("Three", "Four"),
    ]


def test_small_chunks_are_sentences_and_short_hunks():
    chunks = split_into_chunks(CheckTarget("a.md", "# Title\n\nOne. Two.\n"), 4000, small=True)
    assert [(c.text_type, c.text) for c in chunks] == [
        ("heading", "Title"),
        ("prose", "One."),
        ("prose", "Two."),
    ]
    code = CheckTarget("a.py", "def a():\n" + "    total += price\n" * 60, "code", "python")
    assert [len(split_into_chunks(code, 4000, small=small)) for small in (False, True)] == [1, 2]


def test_a_code_fence_under_a_list_is_skipped():
    text = (CASES / "fence-under-list/rules/backups.md").read_text(encoding="utf-8")
    sentences = [
        sentence for chunk in sentences_by_chunk(CheckTarget("a.md", text)) for sentence in chunk
    ]
    assert "Record its id." in sentences
    assert not any("simply" in sentence or "snap create" in sentence for sentence in sentences)


def test_code_is_split_by_top_level_block_and_keeps_its_indentation():
    text = "def a():\n    x = 1\n\n    return x\n\n\ndef b(): ...\n"
    assert sentences_by_chunk(CheckTarget("a.py", text, "code")) == [
        ("def a():", "    x = 1", "    return x"),
        ("def b(): ...",),
    ]


def test_only_changed_hunks_are_chunks():
    target = CheckTarget("a.py", "a\nb\nc\nd\ne\n", "code", lines=frozenset({2, 3, 5}))
    assert sentences_by_chunk(target) == [("b", "c"), ("e",)]


def test_a_message_is_one_slice():
    assert sentences_by_chunk(CheckTarget("m", "Fix it\n\nIt broke.\n", "commit")) == [
        ("Fix it", "It broke.")
    ]


@given(st.text("ab é語😀.\n\t", max_size=300), st.sampled_from(["prose", "code", "commit"]))
def test_chunks_respect_the_size_limit_and_lose_no_character(text, kind):
    text = "\n".join(line.strip() for line in text.split("\n"))  # indented prose would be code
    chunks = split_into_chunks(CheckTarget("a", text, kind), 40)
    spans = [[text[start:end] for start, end in chunk.spans] for chunk in chunks]
    assert all(len("".join(chunk).encode()) <= 40 for chunk in spans)
    assert "".join("".join(map("".join, spans)).split()) == "".join(text.split())
