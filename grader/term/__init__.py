"""Several assignments as one term. It reads their gradebooks, and changes no grade in them."""
