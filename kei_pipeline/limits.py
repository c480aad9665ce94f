"""Limits on the size of input. A message about input that exceeds a limit names the limit."""

MAX_FILE_BYTES = 10_000_000
MAX_DOCUMENT_BYTES = 200_000_000  # a PDF or Word file, which is mostly pictures
MAX_SOURCE_FILES = 100_000
MAX_SEARCHED_FOLDERS = 20_000  # when searching for rule files outside a git repository
MAX_PARSED_LINES = 100_000  # non-blank lines per source; the rest is kept as one fragment
MAX_FINDINGS = 10_000  # per guard and text
MAX_DEPTH = 20  # levels of imports, role parents and token references
