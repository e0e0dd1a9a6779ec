"""Drafts a course from a master: a notebook that holds its own solutions and tests.

nbgrader, otter   each read their tool's notebooks as a `notebook.Master`
translation       goes through its cells, and has `checks` make a pytest function of each test
files             finds the data and the modules that the cells use
course            puts those together, and tries each check on the master's own solution
"""
