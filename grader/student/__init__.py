"""What a student runs on their own machine. Imports stay lazy: `grader check` must start fast."""
