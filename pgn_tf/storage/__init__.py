"""What is kept on disk: safe writes, the run folder, and format versions with their migrations."""
