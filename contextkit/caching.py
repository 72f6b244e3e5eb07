"""`functools.cached_property` as it is from Python 3.12 on.

In 3.11 all instances of a class share one lock. Counting one conversation's large result would hold up every other, and
a forked child could inherit the lock with nobody to release it.
"""

import functools
import sys
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance, owner=None):
            return self if instance is None else instance.__dict__.setdefault(self.attrname, self.func(instance))
