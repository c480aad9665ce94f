"""Read Markdown, MDX and plain text with a CommonMark parser.

Site generators add syntax that CommonMark does not have: admonitions, template tags, and the
JavaScript of MDX. Before parsing, each of these is overwritten with CommonMark of the same length,
so the parser's offsets are valid for the original text.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.text.commonmark import parse_markdown_events
from kei_pipeline.text.prose.layout import (
    HTML_COMMENT,
    TEMPLATE_TAG,
    BlockKind,
    ProseBlock,
    ProseLayout,
    Span,
    load_markup_keywords,
)

_FILLER = "%"  # means nothing to CommonMark
_CONTAINER = "-   "  # a list item, whose content is indented by four columns
_MAX_NESTING = 12  # for braces in an expression, and for admonitions

_FENCE = (
    r"^[ \t>]*+(?:(?:[-*+]|\d+[.)]) +)?"
    r"(?P<fence>(?P<bar>`{3,}+(?!.*`)|~{3,}+).*(?:\n.*)*?(?:\n[ \t>]*(?P=bar)[`~]*[ \t\r]*$|\Z))"
)
_CODE_SPAN = r"(?P<ticks>`++)(?>(?:[^`\n]|\n(?![ \t\r]*\n)|(?!(?P=ticks)(?!`))`++)*)(?P=ticks)"
_LITERAL = rf"(?P<literal>\\.|{_CODE_SPAN}|`+|{HTML_COMMENT})"
_ADMONITION = r"""^[ \t>]*+(?P<indented>(?:!!!|\?\?\?\+?) +[\w"].*|===[!+]* +".*)"""
_API_REFERENCE = r"::: \w+\.[\w.]+[ \t\r]*(?:\n[ \t]+\S.*)*"  # mkdocstrings, with its options
_COLON_FENCE = r"^[ \t>]*+(?!::: \w+\.\w)(?P<colons>:{3,}.*|/{3,}(?: +[\w-]+(?: *\|.*)?)?[ \t\r]*$)"
_DIRECTIVE_LINE = (
    r"^[ \t>]*+(?P<directive>\[![A-Za-z]+\](?![(\[:])"  # an alert
    rf"|{_API_REFERENCE}"
    r"|-+8<-+.*|<<< \S.*|\$\$[^$]+\$\$"  # an included file, a formula
    r"|:(?= +\S)|\([\w:.-]+\)=(?=\s)|\$ .*)"  # a definition's mark, a MyST target, a shell prompt
)
_ROLE = r"(?P<role>\{[a-z][\w:-]*\})(?=`)"
_MYST_BLOCK = lazy_pattern(
    r"(?P<bar>[`~]{3,})\{(?P<name>[\w:-]+)\}[ \t]*(?P<argument>.*)"
    r"(?P<options>(?:\n[ \t]*:[\w-]+:.*)*)"
)
_ATTRIBUTES = r"(?P<attributes> ?\{(?::| ?[#.][A-Za-z])[^{}\n]*\})"
_QUOTED_TITLE = lazy_pattern(r'[^"]*"(.+)"')
_COLON_TITLE = lazy_pattern(
    r"[:/]+ *(?:[\w-]+|\{(?:admonition|dropdown|tab-item)\})(?:\[(.+)\]|(?: *\|)? +([^\s{].*))"
)

_JS_IMPORT = r"""import\s+(?:["']|(?:[\w$*, ]|\{[^{}]*\})+?\sfrom\s+["'])"""
_JS_EXPORT = r"export\s+(?:[{*]|(?:async|class|const|default|function|let|var)\b)"
_JS_COMMENT_OR_STRING = (  # braces inside these do not count
    r"/\*(?:(?!/\*)[\s\S])*?\*/"
    r"""|"(?>(?:\\.|[^"\\\n])*)"|(?<!\w)'(?>(?:\\.|[^'\\\n])*)'|`(?>(?:\\.|[^`\\])*)`"""
)
_TAG_NAME = lazy_pattern(r"</?([\w.:-]*)")

_MDX_SIGN = lazy_pattern(
    rf"{_FENCE}|^(?P<sign>{_JS_IMPORT}|\{{/\*| {{0,3}}</[A-Z][a-z][\w.]*>[ \t\r]*$)", re.MULTILINE
)
_INDENT = lazy_pattern(r"(\A|\r?\n)([ \t]+)")
_LIST_NUMBER = lazy_pattern(r"^\d{1,3}[.)](?= )", re.MULTILINE)
_LINE_END = lazy_pattern(r"[ \t\r]*(?:\n|\Z)")

_INLINE_EVENTS = frozenset(
    {"Text", "Code", "InlineHtml", "SoftBreak", "HardBreak", "Emphasis", "Strong", "Link", "Image"}
)
_BLOCK_KINDS: dict[str, BlockKind] = {"Heading": "heading", "Item": "item", "TableCell": "cell"}
_HTML_CODE = re.compile(rb"\s*<(?:pre|script|style)\b", re.IGNORECASE)
_CODE_TAG = r"code|kbd|pre|samp|script|style|svg|tt"
_INLINE_CODE_TAG = re.compile(rf"<(/?)(?:{_CODE_TAG})[\s>]".encode(), re.IGNORECASE)
_HTML_PART = lazy_pattern(
    rf"{HTML_COMMENT}|<(?P<code>{_CODE_TAG})\b[^<>]*>"
    r"(?P<body>(?:(?!<(?P=code)\b)[\s\S])*?)</(?P=code)>"
    r"|(?P<end></(?:d[dt]|div|h[1-6]|li|p|summary|t[dh])>)(?:\s*</\w+>)*",
    re.IGNORECASE | re.ASCII,
)
_OVERLINE = lazy_pattern(r"^(={3,})(?=\s*?\n.+\n\1\s*?$)", re.MULTILINE)
_NEXT_QUOTED_LINE = lazy_pattern(r"[ \t\r]*\n[ \t]*>[> \t]*")
_REFERENCE_LABEL = re.compile(rb"\]\[([^\[\]]+)\]\Z")  # takes the place of a link's URL
_HTML_COMMENT_BYTES = re.compile(HTML_COMMENT.encode())


class _MarkdownExtensionSpans(NamedTuple):
    """The spans of a text that are not CommonMark."""

    breaks: list[Span]
    """Markup and code between blocks of prose, in order."""
    holes: list[Span]
    marks: list[Span]
    comments: list[Span]
    containers: list[Span]
    """The breaks that open an indented block."""

    def overwrite(self, text: str) -> str:
        """Return the text with each span replaced by CommonMark of the same length."""
        parts, position, containers = [], 0, set(self.containers)
        for start, end in sorted([*self.breaks, *self.holes, *self.marks]):
            opening = _CONTAINER if (start, end) in containers else ""
            parts += [text[position:start], opening.ljust(end - start, _FILLER)]
            position = end
        return "".join([*parts, text[position:]])


def read_markdown(text: str) -> ProseLayout:
    if _is_mdx(text):
        return read_mdx(text)
    return _read_extended_markdown(text, jsx=False, indented_code=True)


def read_mdx(text: str) -> ProseLayout:
    return _read_extended_markdown(text, jsx=True, indented_code=False)


def read_plain_text(text: str) -> ProseLayout:
    """Read lists, backticks and fences as in Markdown, but ignore indentation."""
    text = _OVERLINE.sub(lambda line: " " * len(line[0]), text)
    return _read_extended_markdown(text, jsx=False, indented_code=False)


def _is_mdx(text: str) -> bool:
    """Return whether Markdown uses components, which Docusaurus and VitePress allow in `.md`."""
    return any(match["sign"] for match in _MDX_SIGN.finditer(text))


def _remove_indentation(text: str) -> str:
    """Move each indent to the end of the previous line, so that nothing is indented code."""
    text = _INDENT.sub(lambda found: " " * (len(found[0]) - 1) + "\n", text)
    # Use bullets, because a list that starts at `2.` cannot interrupt a paragraph.
    return _LIST_NUMBER.sub(lambda found: "-".ljust(len(found[0])), text)


def _find_markdown_extensions(
    text: str, *, jsx: bool, indented_code: bool
) -> _MarkdownExtensionSpans:
    spans = _MarkdownExtensionSpans([], [], [], [], [])
    for token in _scan_markdown_extensions(text, _markdown_extension_pattern(jsx), (0, len(text))):
        if isinstance(token, tuple):
            spans.breaks.append(token)
            continue
        name = token.lastgroup or ""
        span = token.span(name or 0)
        if name in ("indented", "colons"):
            _record_admonition_span(spans, token, name, nests=indented_code and name == "indented")
        elif name in ("directive", "module") or (name == "fence" and not indented_code):
            spans.breaks.append(span)
        elif name in ("attributes", "role"):
            spans.marks.append(span)
        elif name in ("template", "element", "expression"):
            _record_template_tag_span(spans, token)
        elif name == "tags":
            _record_jsx_tag_spans(spans, token)
    return spans


def _scan_markdown_extensions(
    text: str, tokens: re.Pattern[str], within: Span, depth: int = 0
) -> Iterator[re.Match[str] | Span]:
    """Yield the tokens. For a MyST admonition, which is a fence, yield the spans of its ends."""
    for token in tokens.finditer(text, *within):
        opening = token["fence"] and _MYST_BLOCK.match(text, *token.span("fence"))
        if not opening or opening["name"] not in _myst_prose_directives() or depth == _MAX_NESTING:
            yield token
            continue
        closing = text.rfind("\n", opening.end(), token.end())
        last_line = text[closing : token.end()].lstrip("\n\t >")
        if closing < 0 or not last_line.startswith(opening["bar"]):  # it is never closed
            yield token
            continue
        if opening["argument"].strip() and opening["name"] in load_markup_keywords("rst", "text"):
            yield opening.start(), opening.start("argument")
            if opening["options"]:
                yield opening.start("options") + 1, opening.end()
        else:
            yield opening.span()
        yield from _scan_markdown_extensions(text, tokens, (opening.end(), closing), depth + 1)
        yield text.index(opening["bar"], closing), token.end()


def _myst_prose_directives() -> frozenset[str]:
    return load_markup_keywords("rst", "text") | load_markup_keywords("rst", "versioned")


def _record_admonition_span(
    spans: _MarkdownExtensionSpans, token: re.Match[str], name: str, *, nests: bool
) -> None:
    """Record the first line of an admonition, in which only the title is prose."""
    start, end = token.span(name)
    title = (_QUOTED_TITLE if name == "indented" else _COLON_TITLE).match(token.string, start, end)
    if title:
        first, last = title.span(title.lastindex or 0)
        breaks = [(start, first), (last, end)]
    else:
        breaks = [(start, end)]
    spans.breaks.extend(breaks)
    if nests:
        spans.containers.append(breaks[0])


def _record_template_tag_span(spans: _MarkdownExtensionSpans, token: re.Match[str]) -> None:
    """Record a template tag, expression or code element. Inside a line, it counts as a word."""
    is_comment = token[0].startswith("{/*")
    if is_comment:
        spans.comments.append((token.start() + 1, token.end() - 1))
    if _match_covers_whole_lines(token):
        spans.breaks.append(token.span())
    else:
        (spans.marks if is_comment else spans.holes).append(token.span())


def _record_jsx_tag_spans(spans: _MarkdownExtensionSpans, token: re.Match[str]) -> None:
    """Record a run of JSX tags. The text between an opening and a closing tag is prose."""
    tags = token[0]
    is_block = not load_markup_keywords("jsx", "blocks").isdisjoint(_TAG_NAME.findall(tags))
    if is_block or _match_covers_whole_lines(token) or re.search(r">[ \t\r]*\n", tags):
        spans.breaks.append(token.span())
    else:
        (spans.holes if "/>" in tags else spans.marks).append(token.span())


def _match_covers_whole_lines(token: re.Match[str]) -> bool:
    text, start = token.string, token.start()
    while start and text[start - 1] in " \t":
        start -= 1
    return (not start or text[start - 1] == "\n") and _LINE_END.match(text, token.end()) is not None


@cache
def _markdown_extension_pattern(jsx: bool) -> re.Pattern[str]:
    """Match all tokens with one pattern, because code and tags can contain each other's start."""
    blocks = (_FENCE, _ADMONITION, _COLON_FENCE, _DIRECTIVE_LINE)
    inline = (_LITERAL, _template_tag_pattern(), _ATTRIBUTES, *(() if jsx else (_ROLE,)))
    tokens = "|".join((*blocks, *inline, *(_javascript_patterns() if jsx else ())))
    may_start = r"^|(?=[\\`<{]| \{)"  # avoids trying every token at every character
    return re.compile(f"(?:{may_start})(?:{tokens})", re.MULTILINE)


def _template_tag_pattern() -> str:
    names = "|".join(sorted(load_markup_keywords("templates", "code")))
    opening = r"\{(?:%-?|\{[<%])\s*"
    body = rf"(?:(?!{opening}(?P=tag)\s)[\s\S])*?"
    paired = rf"{opening}(?P<tag>{names})(?![\w-]){body}{opening}(?:end|/\s*)(?P=tag)[\s%>-]*\}}+"
    return f"(?P<template>{paired}|{TEMPLATE_TAG})"


def _javascript_patterns() -> Iterator[str]:
    braces = r"\{[^{}]*+\}"
    for _ in range(_MAX_NESTING):
        braces = rf"\{{(?>(?:{_JS_COMMENT_OR_STRING}|[^{{}}]|{braces})*)\}}"
    continued = r"\n(?![ \t\r]*\n)|\n\s*\n(?=[ \t])"
    statement = rf"(?>(?:{_JS_COMMENT_OR_STRING}|{braces}|.|{continued})*)"
    yield rf"^(?P<module>(?={_JS_IMPORT}|{_JS_EXPORT}){statement})"
    names = "|".join(sorted(load_markup_keywords("jsx", "code")))
    attributes = rf"""(?>(?:"[^"]*+"|'[^']*+'|{braces}|[\w\s:.=-])*)"""
    body = r"(?:(?!<(?P=code)[\s>])[\s\S])*?"
    yield rf"(?P<element><(?P<code>{names})(?=[\s>]){attributes}>{body}</(?P=code)>)"
    tag = rf"</?(?:[A-Za-z]{attributes}/?)?>"
    yield rf"(?P<tags>{tag}(?>(?:(?:[ \t\r]*\n\s*)?(?!<(?:{names})[\s>]){tag})*))"
    yield f"(?P<expression>{braces})"


def _read_extended_markdown(text: str, *, jsx: bool, indented_code: bool) -> ProseLayout:
    spans = _find_markdown_extensions(text, jsx=jsx, indented_code=indented_code)
    source = spans.overwrite(text)
    layout = _parse_commonmark(source if indented_code else _remove_indentation(source))
    return ProseLayout(
        list(_split_prose_at_breaks(text, layout.blocks, spans.breaks)),
        [*layout.holes, *spans.holes, *spans.breaks],
        spans.marks,
        sorted([*layout.comments, *spans.comments]),
    )


def _split_prose_at_breaks(
    text: str, blocks: Iterable[ProseBlock], breaks: Iterable[Span]
) -> Iterator[ProseBlock]:
    """Split the prose blocks at the breaks. Each break becomes a block of code."""
    pending = deque(breaks)
    for block in blocks:
        position = block.start
        while pending and pending[0][0] < block.end:
            start, end = pending.popleft()
            if block.kind != "code" and end >= position:
                yield ProseBlock(position, max(position, start), block.kind)
                yield ProseBlock(max(position, start), min(end, block.end), "code")
                position = min(end, block.end)
                if quote := _NEXT_QUOTED_LINE.match(text, position, block.end):
                    position = quote.end()
        yield ProseBlock(position, block.end, block.kind)


def _parse_commonmark(text: str) -> ProseLayout:
    data = text.encode(errors="replace")
    holes: list[Span] = []
    comments: list[Span] = []
    blocks = list(_find_prose_blocks(data, holes, comments))
    holes += [(start, end) for start, end, kind in blocks if kind == "code"]
    spans = [*holes, *comments, *((start, end) for start, end, _ in blocks)]
    offsets = _to_character_offsets(text, {offset for span in spans for offset in span})
    return ProseLayout(
        blocks=[ProseBlock(offsets[start], offsets[end], kind) for start, end, kind in blocks],
        holes=[(offsets[start], offsets[end]) for start, end in holes],
        marks=[],
        comments=[(offsets[start], offsets[end]) for start, end in comments],
    )


def _find_prose_blocks(
    data: bytes, holes: list[Span], comments: list[Span]
) -> Iterator[tuple[int, int, BlockKind]]:
    """Yield each run of inline events as a block, and append to `holes` and `comments`."""
    first = last = skip = code_start = 0
    kind: BlockKind = "paragraph"
    for event, span in parse_markdown_events(data.decode()):
        start, end = span["start"], span["end"]
        opens, name = _classify_markdown_event(event)
        if start < skip and end <= skip + 1:
            continue
        if opens and name in ("InlineHtml", "HtmlBlock"):
            comments += _find_html_comment_spans(data, start, end)
        if name == "InlineHtml" and (tag := _INLINE_CODE_TAG.match(data, start, end)):
            holes += [(code_start, start)] if tag[1] and code_start else []
            code_start = 0 if tag[1] else end
        if name in _INLINE_EVENTS:
            first, last = first if last else start, max(last, end)
            holes += (
                _find_code_and_url_spans(data, start, end, name) if opens and name != "Text" else ()
            )
            continue
        if last:
            yield first, last, kind
            last, code_start, kind = 0, 0, "paragraph"
        if opens and name in ("CodeBlock", "HtmlBlock"):
            skip = start + len(data[start:end].rstrip())
            if name == "CodeBlock" or _HTML_CODE.match(data, start, end):
                yield start, skip, "code"
            else:
                yield from _split_html_block(data, start, skip, holes)
        kind = _BLOCK_KINDS.get(name, kind) if opens else "paragraph"


def _split_html_block(
    data: bytes, start: int, end: int, holes: list[Span]
) -> Iterator[tuple[int, int, BlockKind]]:
    """Split raw HTML after each paragraph, item or cell. Tags are kept: a rule may ban them."""
    offset = start
    for part in _HTML_PART.finditer(data[start:end].decode("latin-1")):  # keeps byte offsets
        if part["body"]:
            holes.append((offset + part.start("body"), offset + part.end("body")))
        elif part["end"]:
            yield start, offset + part.end(), "paragraph"
            start = offset + part.end()
    yield start, end, "paragraph"


def _classify_markdown_event(event: Any) -> tuple[bool, str]:
    """Return whether an event is anything other than an end tag, and its element's name."""
    if isinstance(event, str):
        return True, event
    ((name, tag),) = event.items()
    if name not in ("Start", "End"):
        return True, name
    return name == "Start", tag if isinstance(tag, str) else next(iter(tag))


def _find_code_and_url_spans(data: bytes, start: int, end: int, name: str) -> list[Span]:
    if name == "Code" or (name == "Link" and data.startswith(b"<", start)):
        return [(start, end)]
    if name in ("Link", "Image") and data.endswith(b")", start, end):
        return [(data.rfind(b"](", start, end) + 2, end - 1)]
    if name in ("Link", "Image") and (label := _REFERENCE_LABEL.search(data, start, end)):
        return [label.span(1)]
    return []


def _find_html_comment_spans(data: bytes, start: int, end: int) -> list[Span]:
    if not data[start:end].lstrip().startswith(b"<!--"):  # it may be in an attribute or a script
        return []
    return [found.span() for found in _HTML_COMMENT_BYTES.finditer(data, start, end)]


def _to_character_offsets(text: str, byte_offsets: Iterable[int]) -> dict[int, int]:
    data = text.encode(errors="replace")
    offsets, seen, count = {}, 0, 0
    for offset in sorted(byte_offsets):
        count += len(data[seen:offset].decode())
        offsets[offset], seen = count, offset
    return offsets
