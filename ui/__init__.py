"""The pages and the command line. No logic of their own."""
