"""LTI 1.3: signing in from an LMS, its class list, and sending grades back.

`launch.py` checks who arrives, `members.py` says which student that is, and `sync.py` keeps the LMS
up to date. Only `client.py` calls the LMS.
"""
