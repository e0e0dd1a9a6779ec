"""Finds the lines that are wrong, by trying small edits until the failed checks pass.

    locate -> search -> tries             the real checks, on one edit after another
                 `-> ranking -> slips, mutations, borrowing      the edits, likeliest first

An edit may hold part of the reference, so nothing that edited code produces leaves this package.
A student's place is a line of our own copy of their file, and its kind is one of our own words.
"""
