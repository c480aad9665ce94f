"""Find and read design bibles, and the template libraries next to them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.limits import MAX_DOCUMENT_BYTES, MAX_PARSED_LINES
from kei_pipeline.sources.brands.conversion import MEDIA_TYPES, read_document_as_markdown
from kei_pipeline.sources.brands.read import passage_title
from kei_pipeline.sources.read_file import (
    list_visible_dir_entries,
    read_bytes,
    read_json,
    read_text,
)
from kei_pipeline.text.frontmatter import split_front_matter
from kei_pipeline.text.markdown import (
    Heading,
    MarkdownBlockTree,
    clean_pasted_text,
    truncate_to_line_limit,
)
from kei_pipeline.text.slugs import slugify
from kei_pipeline.text.tables import parse_json
from kei_pipeline.workspace import Workspace

MAX_PASSAGES = 5000  # a build writes several files per passage

_BIBLE_SUFFIXES = (".md", ".markdown", ".json", *MEDIA_TYPES)
_OTHER_DOCUMENT_SUFFIXES = (".doc", ".odt", ".rtf", ".pages", ".ppt", ".pptx", ".key", ".mhtml")
_BIBLE_STEM = "design_bible"
_LIBRARY_STEM = "template_library"
_LIBRARY_SUFFIX = ".templates.json"
_DEFAULT_CATEGORY = "general"
_JSON_BIBLE_EXAMPLE = '{"website": {"category": ["passage", ...]}}'


@dataclass(frozen=True)
class DesignBibleFiles:
    """The input files of one brand's build."""

    brand: str
    bible: Path
    library: Path | None


@dataclass(frozen=True)
class BiblePassage:
    """One section of a design bible, as Markdown."""

    category: str
    index: int
    """The position of the passage in its category."""
    text: str
    line: int | None = None

    @property
    def doc_ref(self) -> str:
        return f"{self.category}[{self.index}]"

    @property
    def title(self) -> str:
        return passage_title(self.text)

    @property
    def digest(self) -> str:
        """A hash of the text that does not change when its lines are rewrapped."""
        return digest(" ".join(self.text.split()))


@dataclass(frozen=True)
class LibraryEmailTemplate:
    """One email template of a template library."""

    # A hash of this record's `repr` is saved in build.json, so renaming causes a rebuild.
    ref: str
    description: str
    body: str
    approved: bool


def resolve_bible_files(
    bible: Path, brand: str | None = None, library: Path | None = None
) -> DesignBibleFiles:
    """Return a bible with its brand and library. Omitted ones are inferred from file names."""
    in_own_folder = bible.stem == _BIBLE_STEM
    candidates = [bible.with_name(bible.stem + _LIBRARY_SUFFIX)]
    if in_own_folder:
        candidates += sorted(bible.parent.glob(f"{_LIBRARY_STEM}*.json"), reverse=True)
    return DesignBibleFiles(
        brand or slugify(bible.parent.name if in_own_folder else bible.stem),
        bible,
        library or next(filter(Path.is_file, candidates), None),
    )


def find_bibles(workspace: Workspace) -> list[DesignBibleFiles]:
    """Return each `<brand>.md` and `<brand>/design_bible.md`, and the same in other formats."""
    locations = filter(workspace.permits, map(workspace.absolute, workspace.settings.bibles))
    files = [file for location in locations for file in _list_bibles(location)]
    # The first bible of a brand is used, and a PDF next to a Markdown file is usually its export.
    rank = {suffix: index for index, suffix in enumerate(MEDIA_TYPES)}
    files.sort(key=lambda file: rank.get(file.suffix.lower(), -1))
    return [resolve_bible_files(file) for file in files]


def hash_bibles(workspace: Workspace) -> str:
    """Return a hash that changes when any bible or template library of the workspace changes."""
    parts: list[str | bytes] = []
    for files in find_bibles(workspace):
        for path in filter(None, (files.bible, files.library)):
            display_path = workspace.relative(path)
            try:
                content = read_bytes(workspace.locate(path), display_path, MAX_DOCUMENT_BYTES)
                parts += [display_path, content]
            except KeiError as error:
                parts.append(str(error))
    return digest(*parts)


def read_bible(path: Path, display_path: str) -> list[BiblePassage]:
    """Return the passages of a design bible that are not blank."""
    if path.suffix.lower() in _OTHER_DOCUMENT_SUFFIXES:
        raise KeiError("is in a format that is not read; save it as .docx or PDF", display_path)
    is_converted = path.suffix.lower() in MEDIA_TYPES
    text = (read_document_as_markdown if is_converted else read_text)(path, display_path)
    if truncate_to_line_limit(text) != text:
        raise KeiError(f"exceeds the limit of {MAX_PARSED_LINES:,} lines of text", display_path)
    if path.suffix.lower() == ".json":
        parsed = _parse_json_bible(parse_json(text, display_path), display_path)
    else:
        parsed = _parse_markdown_bible(text)
    passages = list(islice((p for p in parsed if p.text.strip()), MAX_PASSAGES + 1))
    if len(passages) > MAX_PASSAGES:
        message = f"exceeds the limit of {MAX_PASSAGES:,} passages per design bible"
        raise KeiError(message, display_path)
    if not passages:
        raise KeiError("the design bible contains no passages", display_path)
    return [replace(passage, line=None) for passage in passages] if is_converted else passages


def read_template_library(path: Path, display_path: str) -> list[LibraryEmailTemplate]:
    """Return the email templates of a library. A template is approved only if it says so."""
    library = read_json(path, display_path)
    entries = library.get("template_library") if isinstance(library, dict) else None
    if not isinstance(entries, list):
        message = 'is not a template library: expected {"template_library": [...]}'
        raise KeiError(message, display_path)
    templates = []
    for index, entry in enumerate(entries):
        label = f"template_library[{index}]"
        if not isinstance(entry, dict):
            raise KeiError(f"{label} must be a JSON object", display_path)
        if str(entry.get("template_content_type")).strip().upper() != "EMAIL":
            continue
        if not isinstance(entry.get("html_code"), str):
            raise KeiError(f"{label} needs an 'html_code' string", display_path)
        for key in ("id", "template_description", "html_code"):
            _reject_nul_characters(str(entry.get(key)), label, display_path)
        templates.append(
            LibraryEmailTemplate(
                ref=str(entry.get("id", index)),
                description=str(entry.get("template_description") or "").strip("# \n"),
                body=entry["html_code"],
                approved=str(entry.get("is_approved")).strip().lower() in ("true", "1", "yes"),
            )
        )
    return templates


def _list_bibles(location: Path) -> Iterator[Path]:
    for path in map(Path, list_visible_dir_entries(location)) if location.is_dir() else [location]:
        if path.is_dir():
            candidates = (path / f"{_BIBLE_STEM}{suffix}" for suffix in _BIBLE_SUFFIXES)
            yield from filter(Path.is_file, candidates)
        elif path.is_file() and path.suffix.lower() in _BIBLE_SUFFIXES:
            name = path.name.lower()
            is_library = name.startswith(_LIBRARY_STEM) or name.endswith(_LIBRARY_SUFFIX)
            if not is_library and not name.startswith("readme."):
                yield path


def _parse_json_bible(bible: Any, display_path: str) -> Iterator[BiblePassage]:
    categories = bible.get("website") if isinstance(bible, dict) else None
    if not isinstance(categories, dict):
        raise KeiError(f"is not a design bible: expected {_JSON_BIBLE_EXAMPLE}", display_path)
    for category, value in categories.items():
        if value is None:
            continue
        for index, text in enumerate(value if isinstance(value, list) else [value]):
            label = f"website.{category}[{index}]"
            if not isinstance(text, str):
                raise KeiError(f"{label} must be a string of Markdown", display_path)
            _reject_nul_characters(category + text, label, display_path)
            yield BiblePassage(category, index, text)


def _parse_markdown_bible(text: str) -> Iterator[BiblePassage]:
    """Start a passage at each heading of level 1 to 3, and a category at each of level 1 or 2."""
    document = split_front_matter(clean_pasted_text(text))
    lines = document.body.split("\n")
    start, end = Heading(0, "", 0, 0), Heading(0, "", len(lines), len(lines))
    headings = [
        heading for heading in MarkdownBlockTree(document.body).headings if heading.level <= 3
    ]
    category = _DEFAULT_CATEGORY
    counts: Counter[str] = Counter()
    for heading, following in pairwise([start, *headings, end]):
        if heading.level < 3:
            category = slugify(heading.text).replace("-", "_") or _DEFAULT_CATEGORY
        has_body = any(line.strip() for line in lines[heading.end : following.first])
        # A heading with no body only groups its subsections. If it has none, it is the passage.
        if has_body or (heading is not start and following.level <= heading.level):
            passage = "\n".join(lines[heading.first : following.first]).strip()
            line = document.body_line + heading.first
            yield BiblePassage(category, counts[category], passage, line)
            counts[category] += 1


def _reject_nul_characters(text: str, label: str, display_path: str) -> None:
    if "\0" in text:
        raise KeiError(f"{label} contains a NUL character (\\u0000); remove it", display_path)
