"""One reader for each file format. A reader streams a file's records as rows of named fields."""
