"""`nose.tools`, which test cells import and today's Python cannot: `unittest` by other names."""

import re
import sys
import unittest

from grader.checks.cells import is_instance


class _Case(unittest.TestCase):
    maxDiff = None

    def assertIsInstance(self, obj: object, cls: object, msg: object = None) -> None:
        self.assertTrue(is_instance(obj, cls), msg or f"{obj!r} is not an instance of {cls!r}")

    def assertNotIsInstance(self, obj: object, cls: object, msg: object = None) -> None:
        self.assertFalse(is_instance(obj, cls), msg or f"{obj!r} is an instance of {cls!r}")


_OLD_NAMES = {
    "ok_": "assertTrue",
    "eq_": "assertEqual",
    "assert_equals": "assertEqual",
    "assert_not_equals": "assertNotEqual",
    "assert_almost_equals": "assertAlmostEqual",
    "assert_not_almost_equals": "assertNotAlmostEqual",
    "assert_raises_regexp": "assertRaisesRegex",
}
_NAMES = _OLD_NAMES | {
    re.sub("[A-Z]", r"_\g<0>", name).lower(): name
    for name in dir(_Case)
    if re.match("assert[A-Z]", name)
}
globals().update({name: getattr(_Case(), method) for name, method in _NAMES.items()})
tools = sys.modules[__name__]  # As in `nose.tools.assert_equal`.
__all__ = [*_NAMES]
