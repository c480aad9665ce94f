import sys
from pathlib import Path

import pytest

from kei_pipeline.errors import KeiError
from kei_pipeline.sources.brands.bibles import find_bibles, read_bible

DOCUMENTS = Path(__file__).with_name("documents")  # crumb.pdf is crumb.html, printed by Chromium


@pytest.mark.parametrize("name", ["crumb.html", "crumb.pdf", "crumb.docx"])
def test_headings_and_tables_are_kept(name):
    intro, palette, allergens = read_bible(DOCUMENTS / name, name)
    assert "café" in intro.text
    assert (palette.doc_ref, palette.title, palette.line) == ("colour[0]", "Palette", None)
    assert "| Rye | #5B3A1E | Headlines |" in palette.text
    assert allergens.doc_ref == "words[0]"
    assert allergens.text.endswith("the loaf contains.")


def test_a_page_in_a_windows_encoding_is_read(project):
    page = (DOCUMENTS / "crumb.html").read_text("utf-8").replace("utf-8", "windows-1252")
    assert "café" in read_bible(project.write("a.htm", page.encode("cp1252")), "a.htm")[0].text


def test_bold_lines_are_headings_where_there_are_no_subheadings(project):
    page = "<h2>Type</h2><p><b>Sizes</b></p><p><b>Never shrink.</b></p><p><b>Case</b></p><p>Low</p>"
    assert [p.title for p in read_bible(project.write("a.html", page), "a")] == ["Sizes", "Case"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", (DOCUMENTS / "no_text.pdf").read_bytes(), "if it is a scan"),
        ("a.pdf", (DOCUMENTS / "encrypted.pdf").read_bytes(), "is encrypted"),
        ("a.pdf", (DOCUMENTS / "crumb.pdf").read_bytes()[:500], "is damaged"),
        ("a.docx", b"PK", "is damaged"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "is encrypted"),
        ("a.html", b"<script>render()</script>", "contains no text"),
        ("a.doc", b"\xd0\xcf\x11\xe0", "save it as .docx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_document_is_reported(project, name, content, message):
    with pytest.raises(KeiError, match=message):
        read_bible(project.write(name, content), name)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "xberg", None)
    with pytest.raises(KeiError, match=r"kei-pipeline\[documents\]"):
        read_bible(DOCUMENTS / "crumb.pdf", "crumb.pdf")


def test_a_markdown_bible_comes_before_its_exports(project):
    for name in ("a.docx", "a.md", "a.pdf"):
        project.write(f"bibles/{name}", "")
    assert [f.bible.name for f in find_bibles(project.workspace)] == ["a.md", "a.docx", "a.pdf"]
