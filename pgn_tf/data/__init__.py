"""Reading corpora, measuring them, and turning them into batches."""
