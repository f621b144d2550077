"""Tables, migrations and the database connection. Knows no model."""


class StorageError(Exception):
    """The database cannot be used; the message says why."""
