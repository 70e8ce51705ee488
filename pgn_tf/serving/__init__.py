"""The export for TensorFlow Serving, and the ways to call it: in this process, over gRPC, or behind a local server."""
