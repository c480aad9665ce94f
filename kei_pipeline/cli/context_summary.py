"""Format what each tool loads in every session, for `kei pack` and `kei audit`."""

from collections.abc import Iterator

from kei_pipeline.app.context import ContextReport
from kei_pipeline.check.formats import StyledLine
from kei_pipeline.text.display import pluralize

_MAX_FILES = 3
_LARGE_CONTEXT_TOKENS = 3000
_NO_SUGGESTIONS = (
    "  No move is suggested: each section is short, may always matter, or cannot move."
)


def format_context_summary(
    report: ContextReport, *, max_suggestions: int | None = None
) -> Iterator[StyledLine]:
    yield StyledLine("Tokens loaded in every session", "title")
    for context in report.contexts:
        files = sorted(context.files, key=lambda path: -context.files[path])
        parts = files[:_MAX_FILES]
        if len(files) > _MAX_FILES:
            parts.append(pluralize(len(files) - _MAX_FILES, "more file"))
        if context.skill_tokens:
            parts.append("the list of skills")
        yield StyledLine(
            f"  {context.tool.title:<12}{context.tokens:>7,}  {', '.join(parts)}".rstrip()
        )
    if not report.suggestions:
        if any(sum(context.files.values()) > _LARGE_CONTEXT_TOKENS for context in report.contexts):
            yield StyledLine(_NO_SUGGESTIONS, "aside")
        return
    sections = pluralize(len(report.suggestions), "section")
    saved = sum(suggestion.saved_tokens for suggestion in report.suggestions)
    yield StyledLine()
    yield StyledLine(f"Moving {sections} would save about {saved:,} tokens", "title")
    shown = report.suggestions[:max_suggestions]
    for suggestion in shown:
        yield StyledLine(f"  {suggestion.saved_tokens:>5,}  {suggestion.command}")
        location = f"{suggestion.source}:{suggestion.line}"
        yield StyledLine(f"         {location}: {suggestion.reason}", "aside")
    if omitted := len(report.suggestions) - len(shown):
        yield StyledLine(f"  and {omitted:,} more (`kei pack`)", "aside")
