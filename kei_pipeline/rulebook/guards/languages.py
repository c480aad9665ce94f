"""Programming languages: their names, and the syntax of their comments and strings."""

import re
from collections.abc import Iterator
from functools import cache

from kei_pipeline import lexicon
from kei_pipeline.patterns import lazy_pattern

AST_GREP_LANGUAGES = frozenset(
    """bash c cpp csharp css dart elixir go haskell hcl html java javascript json kotlin lua nix
    php python ruby rust scala solidity swift typescript yaml""".split()  # noqa: SIM905
)
"""The languages that ast-grep has a grammar for. It panics on any other."""


_HASH_COMMENT, _SLASH_COMMENT, _DASH_COMMENT = r"#.*", r"//.*|/\*[\s\S]*?(?:\*/|\Z)", r"--.*"
_COMMENTS_BY_LANGUAGE = {
    **dict.fromkeys(("python", "ruby", "elixir", "r", "perl", "toml", "powershell"), _HASH_COMMENT),
    **dict.fromkeys(("bash", "yaml", "dockerfile", "make"), r"(?<!\S)#.*"),
    **dict.fromkeys(("sql", "lua", "haskell"), _DASH_COMMENT),
    **dict.fromkeys(("php", "hcl", ""), rf"(?<!\S)#(?!\S).*|{_SLASH_COMMENT}"),
}
_DOUBLE_QUOTED = r'"(?>(?:\\.|[^"\\\n])*)"?'
_RUST_STRINGS = (_DOUBLE_QUOTED, r"'(?:\\.|[^'\\\n])'")  # a lone apostrophe starts a lifetime
_STRINGS = (
    r'"""[\s\S]*?(?:"""|\Z)',
    r"'''[\s\S]*?(?:'''|\Z)",
    _DOUBLE_QUOTED,
    r"'(?>(?:\\.|[^'\\\n])*)'?",
    r"`[^`]*+`",
)
_JS_SINGLE_QUOTED = (
    r"(?:(?<!\w)|(?<=from)|(?<=case)|(?<=return)|(?<=import))'(?>(?:\\.|[^'\\\n])*)'?"
)
_HERE_DOCUMENT = r"""<<[~<-]['"]?(?P<end>[A-Z_]\w*+)(?s:.*?)(?:\n[ \t]*(?P=end)\b|\Z)"""
_STRINGS_BY_LANGUAGE = {
    "rust": _RUST_STRINGS,
    # In JSX text, an apostrophe after a letter does not start a string.
    **dict.fromkeys(
        ("javascript", "typescript"), (_DOUBLE_QUOTED, _JS_SINGLE_QUOTED, _STRINGS[-1])
    ),
    **dict.fromkeys(("ruby", "php"), (_HERE_DOCUMENT, *_STRINGS)),
}
_JS_TEMPLATE = (lazy_pattern("`"), lazy_pattern(r"\$\{([^{}]*)\}"))
_INTERPOLATIONS = {
    **dict.fromkeys(("javascript", "typescript"), _JS_TEMPLATE),
    "python": (
        lazy_pattern(r"(?i)(?<=\bf)|(?<=\bfr)|(?<=\brf)"),
        lazy_pattern(r"(?<!\{)\{([^{}]*)\}"),
    ),
}
"""Per language, the start of a string that can contain code, and the pattern of that code."""
_STRING_OPENERS = "\"'`<"


def canonical_language(name: str) -> str:
    """Return the standard name of a language: `JS` and `jsx` give `javascript`."""
    name = name.strip().lower()
    return _languages_by_alias().get(name, name)


def blank_comments_and_strings(text: str, language: str | None) -> str:
    """Replace comments and the contents of strings with spaces. Offsets do not change."""
    opening, interpolation = _INTERPOLATIONS.get(language or "", (None, None))

    def blank_match(found: re.Match[str]) -> str:
        blank = re.sub(r"[^\n]", " ", found[0])
        if found[0][0] not in _STRING_OPENERS or len(blank) == 1:
            return blank
        if opening and interpolation and opening.match(text, found.start()):
            for code in interpolation.finditer(found[0]):
                inner = blank_comments_and_strings(code[1], language)
                blank = blank[: code.start(1)] + inner + blank[code.end(1) :]
        return f"{found[0][0]}{blank[1:-1]}{found[0][0]}"

    return _comment_or_string_pattern(language or "").sub(blank_match, text)


def find_comment_spans(text: str, language: str | None) -> Iterator[tuple[int, int]]:
    """Yield the span of each comment in the code."""
    matches = _comment_or_string_pattern(canonical_language(language or "")).finditer(text)
    return (match.span() for match in matches if match[0][0] not in _STRING_OPENERS)


@cache
def _comment_or_string_pattern(language: str) -> re.Pattern[str]:
    """Match both with one pattern, because each can contain the start of the other."""
    strings = _STRINGS_BY_LANGUAGE.get(language, _STRINGS)
    return re.compile("|".join((_COMMENTS_BY_LANGUAGE.get(language, _SLASH_COMMENT), *strings)))


@cache
def _languages_by_alias() -> dict[str, str]:
    aliases = lexicon.load_toml("file_types")["aliases"]
    return {alias: language for language, names in aliases.items() for alias in names.split()}
