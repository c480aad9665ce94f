"""Parse a source, find its scope, and split it into fragments at its second-level headings.

Every line of a source ends up in its front matter, its title or one of its fragments.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from kei_pipeline.limits import MAX_PARSED_LINES
from kei_pipeline.notices import Notice
from kei_pipeline.records import ALWAYS, Fragment, ParsedSource, Selector, Source, SourceFile
from kei_pipeline.sources.moved_sections import NAME_COMMENT_START
from kei_pipeline.sources.tool_paths import folder_glob, get_rule_scope_folder, translate_tool_globs
from kei_pipeline.text.frontmatter import FrontMatter, split_front_matter, split_globs
from kei_pipeline.text.markdown import (
    Heading,
    MarkdownBlock,
    MarkdownBlockTree,
    clean_pasted_text,
    has_closing_fence,
    is_markdown_path,
    truncate_to_line_limit,
)
from kei_pipeline.text.slugs import make_unique_name, slugify

_ROOT_SECTION = "_root"  # the text before the first heading, or under one with no letters
_UNPARSED_SECTION = "_rest"  # the text past the line limit

_GLOB_KEYS = ("paths", "globs", "applyto")
_TRUE_VALUES = ("true", "yes")
_ON_REQUEST_SUFFIXES = (".mdc", ".instructions.md")  # Cursor and Copilot do not load these unasked

_TOO_LONG_WARNING = (
    f"the file is past the limit of {MAX_PARSED_LINES:,} lines of text, so no rules or decisions"
    " are extracted from here on; split it into smaller files"
)
_OPEN_FENCE_WARNING = (
    "code fence is not closed, so the text below it is read as code; add the closing fence"
)
_OPEN_COMMENT_WARNING = (
    "HTML comment is not closed, so no rules are extracted from the text below it; add `-->`"
)


class SourceDocument(NamedTuple):
    """The parsed Markdown of a source, which all readers share."""

    file: SourceFile
    front_matter: FrontMatter
    blocks: list[MarkdownBlock]
    headings: list[Heading]
    first_unparsed_line: int | None = None
    """The first line of the body that is past the line limit, counted from 0."""
    html: Sequence[MarkdownBlock] = ()
    warnings: tuple[Notice, ...] = ()


def parse_source(file: SourceFile) -> SourceDocument:
    """Parse a source. A file that is not Markdown, such as `package.json`, has no blocks."""
    if not is_markdown_path(file.path):
        return SourceDocument(file, FrontMatter({}, "", file.text, 1), [], [])
    front_matter = split_front_matter(file.text)
    text = truncate_to_line_limit(front_matter.body)
    tree = MarkdownBlockTree(text, front_matter.body_line)
    unparsed = text.count("\n") if len(text) < len(front_matter.body) else None
    if unparsed:
        problems = [(front_matter.body_line + unparsed, _TOO_LONG_WARNING)]
    else:
        problems = _find_unclosed_markdown_blocks(tree)[
            :1
        ]  # later ones may only be caused by the first
    warnings = tuple(Notice(file.path, line, message) for line, message in problems)
    return SourceDocument(
        file, front_matter, tree.blocks, tree.headings, unparsed, tree.html, warnings
    )


def split_into_fragments(document: SourceDocument) -> ParsedSource:
    """Return a source and its fragments, without rules or decisions."""
    file, front_matter = document.file, document.front_matter
    title = next((heading for heading in document.headings if heading.level == 1), None)
    own_scope = parse_file_scope(front_matter, file.path)
    source = Source(
        file.path,
        file.kind,
        file.slug,
        file.place,
        file.digest,
        file.personal,
        title=title.text if title else front_matter.text("title"),
        description=front_matter.text("description"),
        header=front_matter.raw,
        selector=file.inherited if own_scope == ALWAYS else own_scope,
        warnings=document.warnings,
    )
    return ParsedSource(source, tuple(_make_fragments(document, source)))


def parse_file_scope(front_matter: FrontMatter, path: str) -> Selector:
    """Return when a file applies, reading its front matter as the file's own tool does.

    An empty selector means that the front matter sets no condition, so the folder decides.
    """
    if globs := parse_scope_globs(front_matter):
        return Selector(paths=translate_tool_globs(globs, path))
    always_apply = front_matter.text("alwaysApply").lower()
    if always_apply in _TRUE_VALUES:
        return Selector()
    is_moved_skill = path.endswith("/SKILL.md") and NAME_COMMENT_START in front_matter.body
    if not (always_apply or is_moved_skill or path.lower().endswith(_ON_REQUEST_SUFFIXES)):
        return Selector()
    folder = get_rule_scope_folder(path)
    return Selector(paths=(folder_glob(folder),) if folder else (), on_request=True)


def parse_scope_globs(front_matter: FrontMatter) -> list[str]:
    """Return the globs in the front matter as written, or none if `alwaysApply` overrides them."""
    if front_matter.text("alwaysApply").lower() in _TRUE_VALUES:
        return []
    globs = (glob for key in _GLOB_KEYS for glob in split_globs(front_matter.get(key)))
    return list(dict.fromkeys(globs))


def find_lines_outside_fragments(file: SourceFile, parsed: ParsedSource) -> list[int]:
    """Return the numbers of the lines that are not in the front matter, title or any fragment."""
    lines = file.text.split("\n")
    kept = {*range(1, split_front_matter(file.text).body_line), *dict(file.kept_names)}
    for fragment in parsed.fragments:
        body = fragment.body.split("\n")
        if lines[fragment.body_line - 1 : fragment.body_line - 1 + len(body)] == body:
            kept.update(range(fragment.body_line, fragment.body_line + len(body)))
        if fragment.heading and fragment.heading in clean_pasted_text(lines[fragment.line - 1]):
            kept.update(range(fragment.line, fragment.body_line))
    title = parsed.source.title.strip(" \t#=")
    return [
        number
        for number, line in enumerate(lines, 1)
        if number not in kept and clean_pasted_text(line).strip(" \t#=") not in ("", title)
    ]


def _find_unclosed_markdown_blocks(tree: MarkdownBlockTree) -> list[tuple[int, str]]:
    """Return a line number and a warning for each code fence or comment that is not closed."""
    fences = [
        (block.line, _OPEN_FENCE_WARNING)
        for block in tree.fences
        if not has_closing_fence(block.markdown)
    ]
    comments = [
        (block.line, _OPEN_COMMENT_WARNING)
        for block in tree.html
        if block.markdown.lstrip().startswith("<!--") and "-->" not in block.markdown
    ]
    return sorted(fences + comments)


def _make_fragments(document: SourceDocument, source: Source) -> Iterator[Fragment]:
    file, unparsed = document.file, document.first_unparsed_line
    lines, body_line = document.front_matter.body.split("\n"), document.front_matter.body_line
    title_spans = {(title.first, title.end) for title in document.headings if title.level == 1}

    # Empty headings mark the start of the text, kept names, the line limit and the end of the text.
    start_of_text = Heading(0, "", 0, 0)
    kept_names = {
        Heading(0, "", line - body_line, line - body_line + 1): name
        for line, name in file.kept_names
        if 0 <= line - body_line < (unparsed or len(lines))
    }
    starts = [*kept_names, *(heading for heading in document.headings if heading.level == 2)]
    boundaries = [start_of_text, *sorted(starts, key=lambda heading: heading.first)]
    if unparsed:
        boundaries.append(Heading(0, "", unparsed, unparsed))
    boundaries.append(Heading(0, "", len(lines), len(lines)))

    taken = set(file.moved_sections)
    slug_counts = Counter[str]()
    for heading, following in pairwise(boundaries):
        first, end = _trim_blank_lines(lines, heading.end, following.first)
        if heading is start_of_text and (first == end or (first, end) in title_spans):
            continue
        name = kept_names.get(heading)
        if name and not heading.level and first == end:  # the comment names the section below it
            kept_names.setdefault(following, name)
            continue
        if name is None:
            slug = _UNPARSED_SECTION if heading.first == unparsed else slugify(heading.text)
            slug = slug or _ROOT_SECTION
            slug_counts[slug] += 1
            section = make_unique_name(slug, taken, slug_counts[slug])
            taken.add(section)
            name = f"{file.slug}::{section}"
        span = range(body_line + heading.first, body_line + end)
        yield Fragment(
            name=name,
            source=file.path,
            line=body_line
            + (heading.first if heading.level or heading.first == unparsed else first),
            heading=heading.text,
            body="\n".join(lines[first:end]),
            body_line=body_line + first,
            selector=source.selector,
            kind=file.kind,
            imports=tuple(path for line, path in file.imports if line in span),
        )


def _trim_blank_lines(lines: list[str], first: int, end: int) -> tuple[int, int]:
    while first < end and not lines[end - 1].strip():
        end -= 1
    while first < end and not lines[first].strip():
        first += 1
    return first, end
