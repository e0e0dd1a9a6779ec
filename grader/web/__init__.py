"""The staff's local web application over the gradebook."""
