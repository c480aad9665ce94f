"""Links in a copy of a rule lead to the same files as in its source."""

import pytest

from kei_pipeline.text.links import OutputFolder, rebase_links
from tests.agents.support import read_agent, write_manifest


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[a](../docs/a.md#top)", "[a](../../docs/a.md#top)"),
        ('é `é` ![é](./é.png "Title")', 'é `é` ![é](../../rules/é.png "Title")'),
        ("[a](<b c.md>) [d](e%20(1).md)", "[a](<../../rules/b c.md>) [d](../../rules/e%20(1).md)"),
        ("[![a](a.png)](b/)", "[![a](../../rules/a.png)](../../rules/b/)"),
        ("[a]\n\n[a]: a.md 'Title'", "[a]\n\n[a]: ../../rules/a.md 'Title'"),
        ('<img alt="" src="a.png">', '<img alt="" src="../../rules/a.png">'),
        ("[a](../../other/a.md)", "[a](../../../other/a.md)"),
        ("[a](mdc:docs/a.md)", "[a](../../docs/a.md)"),
        ("> [a]: a.md", "> [a]: ../../rules/a.md"),
        ("[a](..)", "[a](../../rules/..)"),
    ],
)
def test_a_relative_link_starts_from_the_output(tmp_path, text, expected):
    assert rebase_links(text, tmp_path / "rules", OutputFolder(tmp_path, "x/y")) == expected


@pytest.mark.parametrize(
    "text",
    [
        "[a](https://example.com/a.md) [c](#c) [d](/d.md) [e]({url}) [f](~/f.md)",
        "`[a](a.md)`\n\n```\nhandlers[0](event)\n```",
        "[^1]: a.md\n\n[Note]: read this first\n\n[Status]: Done.",
        "[written from the root](src/a.py) [too](src#top)",
    ],
)
def test_other_text_is_unchanged(tmp_path, text):
    (tmp_path / "src").mkdir()
    assert rebase_links(text, tmp_path / "rules", OutputFolder(tmp_path, "x/y")) == text


def test_links_and_imports_resolve_in_every_kind_of_output(project):
    project.write("docs/b.md", "Be brief.\n")
    project.write("rules/a.md", "## Fares\n\nRound as [it](../docs/a.md) says.\n\n@../docs/b.md\n")
    write_manifest(project, rule_blocks=["a::*"])
    project.kei("build", "--target=claude,codex,gemini")
    for file in ("AGENTS.md", "GEMINI.md"):
        assert "[it](docs/a.md) says.\n\n`docs/b.md`" in project.read(file)
    assert "[it](../../docs/a.md)" in project.read(".claude/rules/a.md")
    assert "[it](../../docs/a.md)" in read_agent(project)
