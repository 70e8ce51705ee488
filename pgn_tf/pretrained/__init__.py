"""Reading a source with a pretrained encoder."""
