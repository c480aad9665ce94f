"""Content hashes, used for ids and to detect what has not changed."""

import os
from functools import cache

_PACKAGE = os.path.dirname(__file__)
_SHARED = ("text", "lexicon")


def digest(*parts: str | bytes) -> str:
    """Return the SHA-256 of the parts joined by NUL, in hex. One part gives its plain SHA-256."""
    import hashlib  # slow to import, and most hook events hash nothing

    encoded = [p.encode(errors="surrogatepass") if isinstance(p, str) else p for p in parts]
    return hashlib.sha256(b"\0".join(encoded)).hexdigest()


def short_digest(text: str) -> str:
    """Return the first eight hex digits of the digest, as used in ids."""
    return digest(text)[:8]


def hash_source_code(*packages: str) -> str:
    """Hash the code and vocabulary of these packages, and of `text` and `lexicon`.

    A result that is stored with this hash is computed again after an upgrade changes the code.
    """
    return digest(*map(_hash_package, dict.fromkeys((*packages, *_SHARED))))


@cache
def _hash_package(package: str) -> str:
    from pathlib import Path

    paths = sorted(
        os.path.join(folder, name)
        for folder, _, names in os.walk(os.path.join(_PACKAGE, package))
        for name in names
        if name.endswith((".py", ".toml"))
    )
    return digest(*(Path(path).read_bytes() for path in paths))
