"""The Gradio pages: a module for each tab, and the markup they share."""
