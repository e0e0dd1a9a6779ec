"""The records that a check's author may need to name."""

from grader.model.records import Fault, Plot

__all__ = ["Fault", "Plot"]
