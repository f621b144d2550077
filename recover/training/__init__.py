"""Makes model versions: synthetic data, splits, LoRA, and the fits around it."""
