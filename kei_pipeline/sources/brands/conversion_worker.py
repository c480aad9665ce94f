"""A script that converts the document on standard input to Markdown. Its argument is the type.

It has its own process because the library's threads can crash Python as it shuts down, and so that
a file that crashes the library gives an ordinary error.
"""

import asyncio
import os
import sys

_FONT_SIZES = 6  # how many sizes are told apart in a PDF; the default of 3 merges heading levels
_PAGE_FURNITURE = ["nav", "[role=navigation]", "[role=contentinfo]", "[role=dialog]"]


def convert(content: bytes, media_type: str) -> str:
    import xberg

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
    extracted = asyncio.run(xberg.extract(document, config))
    return "\n\n".join(result.content for result in extracted.results)


if __name__ == "__main__":
    try:
        stream, text, status = sys.stdout, convert(sys.stdin.buffer.read(), sys.argv[1]), 0
    except (RuntimeError, ValueError, OSError) as error:
        stream, text, status = sys.stderr, str(error), 1
    stream.buffer.write(text.encode())
    stream.buffer.flush()
    os._exit(status)
