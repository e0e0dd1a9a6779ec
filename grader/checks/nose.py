"""`nose.tools`, which test cells import and today's Python cannot: `unittest` by other names."""

import sys
import unittest

from grader.checks.cells import is_instance
from grader.sandbox.child.stand_ins import nose_tools


class _Case(unittest.TestCase):
    maxDiff = None

    def assertIsInstance(self, obj: object, cls: object, msg: object = None) -> None:
        self.assertTrue(is_instance(obj, cls), msg or f"{obj!r} is not an instance of {cls!r}")

    def assertNotIsInstance(self, obj: object, cls: object, msg: object = None) -> None:
        self.assertFalse(is_instance(obj, cls), msg or f"{obj!r} is an instance of {cls!r}")


_TOOLS = nose_tools(_Case())
globals().update(_TOOLS)
tools = sys.modules[__name__]  # As in `nose.tools.assert_equal`.
__all__ = [*_TOOLS]
