"""The side that runs student code. It can be tampered with, so the host trusts none of it."""
