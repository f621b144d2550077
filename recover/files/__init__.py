"""Reading users' files, and writing answers to files."""
