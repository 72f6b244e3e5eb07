"""The one spelling of a JSON value that is hashed."""

import json
from collections.abc import Callable
from functools import partial

from contextkit.history.messages import encode

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def reference_canonical_json(value: object) -> bytes:
    """cython_ext/_canonical.pyx does the same, faster."""
    return encode(_ENCODER.encode(value))


canonical_json: Callable[[object], bytes]
try:
    from contextkit._canonical import canonical_json as _native

    canonical_json = partial(_native, otherwise=reference_canonical_json)
except ImportError:
    canonical_json = reference_canonical_json
