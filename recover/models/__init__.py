"""Pretrained models and the hardware under them. Nothing here knows what a prompt recovery is."""
