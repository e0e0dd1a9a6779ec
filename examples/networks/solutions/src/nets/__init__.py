"""A small neural network."""
