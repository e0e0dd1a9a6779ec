"""What every other folder shares: the course, the records and one hash."""
