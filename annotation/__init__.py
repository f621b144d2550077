"""What people do with the engine: correct, import, export, retrain. Owns the link between models and stored state."""
