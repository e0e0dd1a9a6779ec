"""Lets plain `pytest` run these checks."""

from grader.checks.plugin import *  # noqa: F403
