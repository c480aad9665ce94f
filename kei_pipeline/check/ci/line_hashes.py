"""Compute `primaryLocationLineHash`, the fingerprint by which GitHub tracks an alert.

The values must equal those of `src/fingerprints.ts` in github/codeql-action. Its upload step prints
a warning for each result that has another value, and an upload through the API adds none.
"""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from operator import mul

_WINDOW = 100
_WEIGHTS = [pow(37, exponent, 2**64) for exponent in reversed(range(_WINDOW))]
_END_OF_FILE = 0xFFFF


def compute_line_hashes(text: str) -> Iterator[str]:
    """Yield a value per line: a hash of the 100 UTF-16 units from its start, and a repeat count.

    Spaces and tabs are left out, and all kinds of line break are equal.
    """
    compact = re.sub(r"[ \t]", "", re.sub(r"\r\n?", "\n", text))
    data = compact.encode("utf-16-le", "surrogatepass")
    units = (*struct.unpack(f"<{len(data) // 2}H", data), _END_OF_FILE)
    counts: Counter[int] = Counter()
    for start in (0, *(index + 1 for index, unit in enumerate(units) if unit == ord("\n"))):
        value = sum(map(mul, units[start : start + _WINDOW], _WEIGHTS)) % 2**64
        counts[value] += 1
        yield f"{value:x}:{counts[value]}"
