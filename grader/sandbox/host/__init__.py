"""The trusted side: starts a child, watches it, and shows its objects to the checks."""
