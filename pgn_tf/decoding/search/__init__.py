"""Searches that run wholly in the graph. They see a step function, never the model."""
