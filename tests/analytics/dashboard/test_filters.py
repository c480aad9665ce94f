import pytest

from kei_pipeline.analytics.dashboard.filters import render_code_spans


@pytest.mark.parametrize(
    ("text", "limit", "html"),
    [
        ("Use `<b>` & <i>", None, "Use <code>&lt;b&gt;</code> &amp; &lt;i&gt;"),
        ("`a` or `b`", None, "<code>a</code> or <code>b</code>"),
        ("Write `` `x` ``.", None, "Write <code>`x`</code>."),
        ("One ` alone, and ``two", None, "One ` alone, and ``two"),
        ("`</code><script>`", None, "<code>&lt;/code&gt;&lt;script&gt;</code>"),
        ("Run `make test` now", 8, "Run <code>make…</code>"),
        ("Run `make`", 8, "Run <code>make</code>"),
        ("a & b & c", 3, "a &amp;…"),
    ],
)
def test_only_code_spans_become_markup(text, limit, html):
    assert render_code_spans(text, limit) == html
