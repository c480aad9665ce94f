"""Convert a PDF, a Word document or a web page to Markdown, with the `documents` extra."""

import re
from pathlib import Path

from kei_pipeline.errors import KeiError
from kei_pipeline.limits import MAX_DOCUMENT_BYTES
from kei_pipeline.sources.read_file import read_bytes, read_text

MEDIA_TYPES = {
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".html": "text/html",
    ".htm": "text/html",
    ".pdf": "application/pdf",
}
"""The formats that are converted, by suffix. Those that keep the most structure come first."""

_INSTALL_COMMAND = "pip install 'kei-pipeline[documents]'"
_FONT_SIZES = 6  # how many sizes are told apart in a PDF; the default of 3 merges heading levels
_PAGE_FURNITURE = ["nav", "[role=navigation]", "[role=contentinfo]", "[role=dialog]"]
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # how an encrypted .docx starts, and a .doc
_ESCAPED_NUMBER = re.compile(r"(?m)^(#+ \d+)\\\.")
_WRAPPED_TITLE = re.compile(r"(?m)^(# .*)\n\n# ")
_BOLD_LINE = r"\*\*([^*\n]{1,80}(?<![.:!]))\*\*(?=\n\n)"
_BOLD_TITLE = re.compile(rf"(?:\A|(?<=\n\n)){_BOLD_LINE}")
_FIRST_SUBHEADING = re.compile(rf"(?m)^(## .*\n\n){_BOLD_LINE}")


def read_document_as_markdown(path: Path, display_path: str) -> str:
    """Return the text of a document, with its headings and tables. No model is used."""
    suffix = path.suffix.lower()
    if MEDIA_TYPES[suffix] == "text/html":
        content = read_text(path, display_path).encode()
    else:
        content = read_bytes(path, display_path, MAX_DOCUMENT_BYTES)
    if content.startswith(_COMPOUND_FILE):
        message = "is encrypted, or in Word's old format; save it as .docx without a password"
        raise KeiError(message, display_path)
    text = _convert(content, MEDIA_TYPES[suffix], display_path) if content else ""
    if not re.search(r"\w", re.sub(r"!\[[^\]\n]*\]\([^)\n]*\)", "", text)):
        advice = "; if it is a scan, run text recognition (OCR) on it" if suffix == ".pdf" else ""
        raise KeiError(f"contains no text{advice}", display_path)
    text = _ESCAPED_NUMBER.sub(r"\1.", text)
    # Where subheadings are only bold, neither a style nor a font size marks them.
    if "\n### " not in text:
        text = _BOLD_TITLE.sub(r"### \1", text)
    if suffix == ".pdf":
        text = _WRAPPED_TITLE.sub(r"\1 ", text)
        text = _FIRST_SUBHEADING.sub(r"\1### \2", text)
    return text


def _convert(content: bytes, media_type: str, display_path: str) -> str:
    import asyncio

    try:
        import xberg
    except ImportError:
        message = f"reading this format needs the 'documents' extra: {_INSTALL_COMMAND}"
        raise KeiError(message, display_path) from None
    config = xberg.ExtractionConfig(
        output_format="markdown",
        escape_markdown=False,
        use_cache=False,
        disable_ocr=True,
        pdf_options=xberg.PdfConfig(hierarchy=xberg.HierarchyConfig(k_clusters=_FONT_SIZES)),
        html_options=xberg.ConversionOptions(
            extract_metadata=False,
            compact_tables=True,
            skip_images=True,
            exclude_selectors=_PAGE_FURNITURE,
        ),
    )
    document = xberg.ExtractInput(kind="bytes", bytes=content, mime_type=media_type)
    try:
        extracted = asyncio.run(xberg.extract(document, config))
    except (RuntimeError, ValueError, OSError) as error:
        if "password" in str(error):
            raise KeiError("is encrypted; save a copy without a password", display_path) from None
        message = f"is damaged, or not in the format that its name says ({error})"
        raise KeiError(message, display_path) from None
    return "\n\n".join(result.content for result in extracted.results)
