"""Sets up a queue, and does its background work."""

from annotation import collection
from annotation.background import Background
from annotation.desk import Desk
from annotation.importing import import_rows
from recover.files.reader import Row


def queue(database, pairs, **settings):
    import_rows(database, [Row(n, *pair) for n, pair in enumerate(pairs)], "lead")
    collection.configure(database, "default", **{"order": "file", "blind_percent": 0} | settings)
    return Desk(database, "ada", "default")


def catch_up(service):
    background = Background(service)
    assert not all(background.step() for _ in range(500))
