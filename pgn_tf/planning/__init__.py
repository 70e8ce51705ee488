"""Choosing a new model's vocabulary and settings from its corpus and its budget."""
