"""Reads Python and notebooks that people wrote. Nothing here runs them."""
