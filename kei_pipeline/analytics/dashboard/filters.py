"""The filters that the templates use to format text and numbers."""

import re

from markupsafe import Markup

_CODE_SPAN = re.compile(r"(?<!`)(`++)(.+?)(?<!`)\1(?!`)", re.DOTALL)


def render_code_spans(text: str, limit: int | None = None) -> Markup:
    """Return HTML with Markdown's code spans as `<code>`, and everything else escaped.

    Text past `limit` characters is replaced by an ellipsis, also in the middle of a span.
    """
    pieces = _CODE_SPAN.split(text)
    del pieces[1::3]  # the backticks, which leaves text and code in turn
    remaining = len(text) if limit is None else limit
    html = []
    for position, piece in enumerate(pieces):
        is_code = position % 2
        if is_code and piece.strip() and piece[0] == piece[-1] == " ":
            piece = piece[1:-1]
        shown = piece if len(piece) <= remaining else f"{piece[:remaining].rstrip()}…"
        html.append(Markup("<code>{}</code>").format(shown) if is_code else shown)
        if (remaining := remaining - len(piece)) < 0:
            break
    return Markup().join(html)


def format_percent(share: float) -> str:
    """Format a share so that rounding never gives 0% or 100%."""
    if 0 < share < 0.095 or 0.995 <= share < 1:
        return "<0.1%" if share < 0.001 else f"{min(share, 0.999):.1%}"
    return f"{share:.0%}"
