"""The readers of what `grader adopt` takes."""
