"""Views of what a model does: an HTML page, heat maps and TensorBoard logs."""
