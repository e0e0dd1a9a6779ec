"""The part of `grader adopt` that is copied into the sandbox, and runs beside the author's code."""
