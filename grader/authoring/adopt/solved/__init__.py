"""Drafts a course from a solved assignment, and the calls in its notebooks and scripts.

source, starter, targets   find the functions and classes that have solution blocks
host, rewriting, child/    run them in the sandbox, and pick fair cases
check_file, notes, course  write the checks, and say what has none
"""
