"""Measures answers against true prompts."""
