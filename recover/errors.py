"""Failures whose message is written for the user."""


class RecoveryError(Exception):
    """Something the user can understand and act on. Every interface shows the message as it is."""


class InputError(RecoveryError, ValueError):
    """A text, file or option that cannot be used."""


class GpuMemoryError(RecoveryError):
    """The GPU is too full, which may pass."""


class ModelAccessError(RecoveryError):
    """A model is gated and this machine has no access to it."""
