"""Convert a PDF, a Word document or a web page to Markdown, with the `documents` extra."""

import re
import subprocess
import sys
import unicodedata
from importlib.util import find_spec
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
_WORKER = Path(__file__).with_name("conversion_worker.py")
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
        content = unicodedata.normalize("NFC", read_text(path, display_path)).encode()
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
    if not find_spec("xberg"):
        message = f"reading this format needs the 'documents' extra: {_INSTALL_COMMAND}"
        raise KeiError(message, display_path)
    command = [sys.executable, "-P", str(_WORKER), media_type]
    process = subprocess.run(command, input=content, capture_output=True, check=False)
    if process.returncode == 0:
        return process.stdout.decode()
    cause = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if "password" in cause:
        raise KeiError("is encrypted; save a copy without a password", display_path)
    message = f"is damaged, or not in the format that its name says ({cause or 'no cause given'})"
    raise KeiError(message, display_path)
