"""A reply of the fixer is accepted only if it is whole."""

import random
import re

import pytest

from kei_pipeline.check.fix_reply import (
    IncompleteReplyError,
    extract_rewritten_file,
    prompt_delimiter_tag,
)
from kei_pipeline.records import Finding

FIXES = {
    " simply": "",
    "leverage": "use",
    "You broke the upload.": "The upload failed.",
    "非常": "",
}
BLOCKS = [
    "# Pool {n}",
    "The pool opens at {n}.",
    "The same line again.",
    "We simply go on and on",
    "It is warm. We leverage lane {n}.",
    "We leverage version 3.{n}. Ask us why!",
    "Lane {n} is free. You broke the upload.",
    "You broke the upload. Try lane {n}.",
    "We do it simply.",
    "- One\n- We simply swim in lane {n}",
    "```sh\nswim --lane {n}\n```",
    "```\nswim\n```",
    "| Lane | Use |\n|---|---|\n| {n} | We simply swim |",
    "**We leverage [the map](maps/{n}.md).**",
    "A long line that we simply wrap\nat column {n}...",
    "水很暖。泳池非常大。",
]
WRAPPERS = [
    "{file}",
    "<{tag}>\n{file}</{tag}>",
    "Here it is:\n<{tag}>\n{file}</{tag}>\nDone.",
    "```md\n{file}```",
    "````\n{file}````",
]


def extract(reply, text, quotes=FIXES):
    findings = [
        Finding(None, "a.md", text.count("\n", 0, match.start()) + 1, 1, match[0], "", "guard")
        for match in re.finditer("|".join(map(re.escape, quotes)), text)
    ]
    return extract_rewritten_file(reply, text, findings)


def close(draft, text):
    tag = prompt_delimiter_tag(text)
    return f"<{tag}>\n{draft}\n</{tag}>"


@pytest.mark.parametrize("seed", range(60))
def test_a_reply_that_is_cut_at_any_position_is_rejected_or_has_lost_nothing(seed):
    rng = random.Random(seed)
    blocks = ["We simply start.", *rng.choices(BLOCKS, k=rng.randint(0, 5))]
    blocks.append(BLOCKS[seed % len(BLOCKS)])
    text = fixed = "\n\n".join(block.format(n=rng.randint(1, 12)) for block in blocks) + "\n"
    for fault, fix in FIXES.items():
        fixed = fixed.replace(fault, fix)
    for wrapper in WRAPPERS:
        reply = wrapper.format(tag=prompt_delimiter_tag(text), file=fixed)
        assert extract(reply, text) == fixed
        for end in range(len(reply)):
            try:
                draft = extract(reply[:end] + rng.choice(["", "\n"]), text)
            except IncompleteReplyError:
                continue
            assert draft == fixed, (text, reply[:end])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("<{tag}>\nWe go.\n\nThe end.\n", "before its closing tag"),
        ("Here:\n```md\nWe go.\n\nThe end.\n", "inside a code fence"),
        ("We go.\n\nThe", "it ends at “We go. The”"),
        ("<{tag}>\nWe go.\n</{tag}>", "it ends at “We go.”"),
    ],
)
def test_the_reason_is_given(reply, reason):
    text = "We simply go.\n\nThe end.\n"
    with pytest.raises(IncompleteReplyError, match=reason):
        extract(reply.format(tag=prompt_delimiter_tag(text)), text)


@pytest.mark.parametrize(
    "note",
    [
        "... rest unchanged ...",
        "[…]",
        "...",
        "<!-- the other sections stay the same -->",
        "(remaining lines omitted for brevity)",
        "*The rest of the file is unchanged.*",
        "// ... existing code ...",
    ],
)
def test_a_note_in_place_of_text_is_rejected_unless_the_file_has_it(note):
    text = "We simply go.\n\nSwim.\n\nThe end.\n"
    draft = f"We go.\n\n{note}\n\nThe end.\n"
    with pytest.raises(IncompleteReplyError, match="in place of a part"):
        extract(close(draft, text), text)
    assert extract(draft, text.replace("Swim.", note)) == draft


def test_a_passage_that_is_left_out_of_a_long_file_is_named():
    lines = [f"Line {number} tells the parent about the pool." for number in range(1, 201)]
    text = "\n".join(lines)
    with pytest.raises(IncompleteReplyError, match="passage at line 51"):
        extract(close("\n".join([*lines[:50], "（以下同文）", *lines[53:]]), text), text)


def test_only_a_closed_reply_may_delete_a_last_line_that_has_a_finding():
    text, draft = "We go.\n\nHope this helps!\n", "We go.\n"
    assert extract(close(draft, text), text, ["Hope this helps!"]) == draft
    with pytest.raises(IncompleteReplyError):
        extract(draft, text, ["Hope this helps!"])


@pytest.mark.parametrize(
    ("text", "quote", "draft"),
    [
        ("We are open!\n", "!", "We are open.\n"),
        ("We are open. 🎉\n", "🎉", "We are open.\n"),
        ("We are open 🎉\n", "🎉", "We are open\n"),
        ("# We are open.\n", ".", "# We are open\n"),
        ("Add it to the whitelist.\n", "whitelist", "Add it to the allowlist.\n"),
        ("We simply go and\nthen stop.\n", "simply", "We go and then\nstop.\n"),
    ],
)
def test_a_bare_reply_may_fix_the_end_of_the_file(text, quote, draft):
    assert extract(draft, text, [quote]) == draft
