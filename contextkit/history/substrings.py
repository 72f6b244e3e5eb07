"""Looks for many texts within a few long ones."""

from collections.abc import Callable


def reference_contained(texts: list[str | None], wholes: list[str]) -> list[bool]:
    """Whether each text is part of any of the wholes. cython_ext/_substrings.pyx does the same, faster."""
    return [text is not None and any(text in whole for whole in wholes) for text in texts]


contained: Callable[[list[str | None], list[str]], list[bool]]
try:
    from contextkit._substrings import contained
except ImportError:
    contained = reference_contained
