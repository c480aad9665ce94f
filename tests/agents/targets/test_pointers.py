"""A file that only points to another rule file is not exported."""

import pytest

ALL_TARGETS = "--target=claude,codex,cursor,copilot"
POINTERS = [
    "@AGENTS.md\n",
    "# Shop\n\n<!-- Edit AGENTS.md instead. -->\nSee @./AGENTS.md for all project guidelines.\n",
    "# CLAUDE.md\n\nThis file provides guidance to Claude Code (claude.ai/code) when working with"
    " code in this repository.\n\n@AGENTS.md\n",
    "Read [AGENTS.md](./AGENTS.md) first.\n",
    "You MUST read [AGENTS.md](AGENTS.md) before starting. It covers builds and reviews.\n",
]


@pytest.mark.parametrize("pointer", POINTERS)
def test_a_pointer_to_agents_md_needs_no_output(project, pointer):
    project.write("AGENTS.md", "Be brief.\n")
    project.write("CLAUDE.md", pointer)
    outputs = project.json("build", ALL_TARGETS)
    assert outputs["outputs"]["written"] == []
    assert ("follows the link" in str(outputs["warnings"])) == ("@" not in pointer)


@pytest.mark.parametrize("pointer", POINTERS)
def test_a_nested_pointer_needs_no_output(project, pointer):
    for folder in ("", "services/api/"):
        project.write(f"{folder}AGENTS.md", "Be brief.\n")
        project.write(f"{folder}CLAUDE.md", pointer)
    assert project.json("build", "--target=claude,cursor")["outputs"]["written"] == []


def test_instructions_next_to_a_pointer_are_exported(project):
    project.write("AGENTS.md", "Be brief.\n")
    project.write("GEMINI.md", "@AGENTS.md\n\n## Docs\n\nNever edit AGENTS.md.\n")
    project.kei("build", "--target=cursor")
    assert project.read(".cursor/rules/GEMINI.mdc").endswith(
        "-->\n\n## Docs\n\nNever edit AGENTS.md.\n"
    )


def test_a_link_among_instructions_also_needs_no_copy_for_claude(project):
    project.write("AGENTS.md", "Be brief.\n")
    project.write("CLAUDE.md", "Our rules are in [the guide](AGENTS.md). Never force a push.\n")
    assert project.json("build", "--target=claude")["outputs"]["written"] == []
    project.kei("build", "--target=codex")
    assert "Never force a push." in project.read("AGENTS.md")


@pytest.mark.parametrize(
    ("opening", "folder", "copied"),
    [
        ("Read the relevant file first.", "rules", ["other"]),
        ("Follow all of these.", "rules", ["api", "db", "other", "ui"]),
        ("Read the relevant file first.", ".claude/rules", ["api", "db", "other", "ui"]),
        ("Read the relevant file first, and @rules/db.md", "rules", ["db", "other"]),
    ],
)
def test_files_that_agents_md_says_when_to_read_are_not_copied(project, opening, folder, copied):
    names = ("api", "db", "ui")
    for name in (*names, "other"):
        project.write(f"{folder}/{name}.md", f"Keep the {name} small.\n")
    entries = "".join(f"- `{folder}/{name}.md`: changing the {name}\n" for name in names)
    project.write("AGENTS.md", f"## Index\n\n{opening}\n\n{entries}")
    warnings = project.kei("build", "--target=cursor").stderr
    assert sorted(file.stem for file in project.root.glob(".cursor/rules/*")) == copied
    assert ("so kei does not copy them" in warnings) == ("api" not in copied)
