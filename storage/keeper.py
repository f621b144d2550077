"""Keeps a database safe on a shelf: restores it at the start, and takes a snapshot soon after each change."""

import contextlib
import logging
import threading
import time

from storage import StorageError, snapshots
from storage.database import Database
from storage.shelves import Shelf
from storage.snapshots import Overtaken

log = logging.getLogger(__name__)

LONGEST_LOSS_SECONDS = 60
_BEHIND = "Saving is off until a snapshot succeeds, because a restart would lose it."
_TICK_SECONDS = 1
# On a restart, the old instance writes its last snapshot after the new one has started.
_HANDOVER_SECONDS, _LOOK_SECONDS_IN_HANDOVER = 180, 3


class Keeper:
    def __init__(self, database: Database, shelf: Shelf, disk_lasts: bool = True) -> None:
        self._database, self._shelf, self._disk_lasts = database, shelf, disk_lasts
        self._as_restored = False
        """It started from a snapshot, and has written none."""
        self._overtaken = False
        self._safe_at = time.monotonic()
        """Every save before this moment is in a snapshot."""
        self._stopped = threading.Event()
        self._busy = threading.Lock()
        self._failure: str | None = None
        self._asides: list[str] = []

    @property
    def problem(self) -> str | None:
        aside = f"Two instances were saved to at once. One's saves are only in {', '.join(self._asides)}."
        return self._failure or (aside if self._asides else None)

    def restore_if_new(self) -> None:
        """Any failure is raised: starting empty would look like lost data, and soon be it."""
        if snapshots.is_unused(self._database):
            self._as_restored = True
            if snapshots.snapshots_among(self._shelf.names()):
                log.info("Restored %s.", snapshots.restore(self._database, self._shelf))

    def start(self) -> None:
        self.attempt()
        self._safe_at = time.monotonic()
        # Two threads, so that a call that hangs cannot keep saving on.
        for work in (self._run, self._watch):
            threading.Thread(target=work, daemon=True, name="snapshots").start()

    def finish(self) -> None:
        """The last snapshot, at shutdown."""
        self._stopped.set()
        self._stop_saving("The app is shutting down.")
        for last_try in (False, True):
            try:
                with self._busy:
                    if not self._overtaken and snapshots.has_news(self._database, self._shelf):
                        self._sync()
            except StorageError as error:
                if last_try or isinstance(error, Overtaken):
                    raise

    def _stop_saving(self, reason: str) -> None:
        self._database.saving_is_off = reason
        with self._database.write(lasting=False):
            pass  # Waits for a save that is under way.

    def _run(self) -> None:
        interval = self._shelf.seconds_between_snapshots
        started = saved = looked = time.monotonic()
        while not self._stopped.wait(_TICK_SECONDS) and not self._overtaken:
            moment = time.monotonic()
            in_handover = self._as_restored and moment - started < _HANDOVER_SECONDS
            if moment - saved >= interval and self._has_news():
                saved = looked = moment
                self.attempt()
            elif moment - looked >= (_LOOK_SECONDS_IN_HANDOVER if in_handover else interval):
                looked = moment
                self.attempt(saving=False)

    def _watch(self) -> None:
        while not self._stopped.wait(_TICK_SECONDS):
            self.bound_the_loss()

    def bound_the_loss(self) -> None:
        """Where the disk does not last, no save is confirmed while older ones are overdue."""
        if not self._has_news():
            self._safe_at = time.monotonic()
        overdue = time.monotonic() - self._safe_at >= LONGEST_LOSS_SECONDS
        if not self._disk_lasts and self._database.saving_is_off in (None, _BEHIND):
            self._database.saving_is_off = _BEHIND if overdue else None

    def _has_news(self) -> bool:
        with contextlib.suppress(StorageError):
            return snapshots.has_news(self._database, self._shelf)
        return True

    def attempt(self, saving: bool = True) -> None:
        try:
            with self._busy:
                self._sync(saving)
        except (StorageError, OSError) as error:
            self._failure = str(error) if isinstance(error, Overtaken) else f"Snapshots are failing. {error}"
            log.warning(self._failure)
        else:
            if saving or not self._has_news():
                self._failure = None

    def _sync(self, saving: bool = True) -> None:
        database, shelf, began = self._database, self._shelf, time.monotonic()
        try:
            if saving and snapshots.has_news(database, shelf):
                snapshots.save(database, shelf)
                self._as_restored, self._safe_at = False, began
            else:
                self._asides = sorted(name for name in snapshots.look(database, shelf) if name.startswith("aside/"))
        except Overtaken:
            self._give_way()

    def _give_way(self) -> None:
        """Nothing is written over the other instance's work, and nothing of this one's is dropped."""
        database, shelf = self._database, self._shelf
        self._stop_saving("Saving is off, because another instance has written a newer snapshot.")
        # Its own last snapshot may have lost a race, and be no ancestor of the newest.
        at_stake = snapshots.has_news(database, shelf) or snapshots.lost_a_race(database, shelf)
        kept = snapshots.save(database, shelf, aside=True) if at_stake else None
        if not self._as_restored or self._stopped.is_set():
            self._overtaken = True
            raise Overtaken(shelf, kept)
        log.info("Caught up with %s.", snapshots.restore(database, shelf))
        self._asides += [kept] if kept else []
        database.saving_is_off = None
