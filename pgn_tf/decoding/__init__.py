"""From raw text to summaries in one graph: the glue between the text ops, the layers and the searches."""
