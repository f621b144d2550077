"""Work ahead of the annotators, in small steps that give way to anyone who is waiting for an answer."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from sqlalchemy import select

from annotation import agreement, batches, duplicates, erasure, leases, suggestions
from annotation.collection import all_collections
from annotation.desk import is_blind
from annotation.picking import Picker
from annotation.service import Service, Setup
from annotation.vectors import Vectors
from recover import Recovery, RecoveryError
from recover.case import Case
from recover.errors import GpuMemoryError
from recover.interruption import Interrupted, interruptible
from storage import StorageError
from storage.tables import Collection, Pair, Task, now

log = logging.getLogger(__name__)

_REST_SECONDS, _REST_AFTER_AN_ERROR, _WAIT_FOR_A_PERSON = 0.5, 5, 0.05
_AHEAD, _AHEAD_FOR_EACH_PERSON = 6, 2
# Grouping reads a whole collection, so it rests for many times as long as it took.
_GROUPING_REST = 10


def _cause(error: Exception) -> str:
    """Other errors may quote a user's text."""
    return str(error) if isinstance(error, RecoveryError | StorageError) else type(error).__name__


class Background:
    def __init__(self, service: Service, examples: Sequence[tuple[str, str]] = ()) -> None:
        """`examples` are the pairs that the page offers to try."""
        self._examples = examples
        self._service, self._database = service, service.database
        self._picker = Picker(service.database)
        self._stopped = threading.Event()
        self._failed: set[str] = set()
        self._tried: dict[str, str] = {}
        """By pair, the correction for which its candidates were last computed again."""

    def start(self) -> None:
        self._service.embeds_gradually = True
        for work in (lambda: self.answer_an_upload() or self.step(), self._tidy):
            threading.Thread(target=self._repeat, args=[work], daemon=True, name="background").start()

    def stop(self) -> None:
        self._stopped.set()

    def _repeat(self, work: Callable[[], bool]) -> None:
        while not self._stopped.is_set():
            self._stopped.wait(self._attempt(work))

    def _attempt(self, work: Callable[[], bool]) -> float:
        """Return how long to rest."""
        try:
            return 0 if work() else _REST_SECONDS
        except Interrupted:
            return 0
        except Exception as error:
            log.warning("Background work failed, and is tried again: %s", _cause(error))
            return _REST_AFTER_AN_ERROR

    def step(self) -> bool:
        """One round: first what someone is looking at, then a little of everything. Return whether there was work."""
        self._give_way()
        setup = self._service.setup()
        with self._database.read() as session:
            tasks = session.scalars(select(Task).where(Task.leased_until > now()).order_by(Task.leased_until)).all()
            everything = all_collections(session)
        in_use = [one for one in everything if one is everything[-1] or one.id in {t.collection_id for t in tasks}]
        held = [(one, task.pair_id) for task in tasks for one in in_use if one.id == task.collection_id]
        if self._suggest(held, setup, only_missing=True):
            return True
        work: list[Callable[[], bool]] = [
            lambda: self._suggest(held, setup) or self._suggest(self._ahead(in_use, tasks), setup),
            lambda: agreement.compare_votes(self._database, lambda: setup.engine.metric),
            lambda: agreement.score_first_suggestions(self._database, lambda: setup.engine.metric),
            self._prepare_an_example,
            partial(self._sort_a_pile, setup),
            *(partial(self._picker.step, one, setup) for one in in_use),
        ]
        worked = not self._service.examples_are_complete
        for one in work:
            self._give_way()
            worked |= one()
        return worked

    def _give_way(self) -> None:
        while self._service.waiting_people:
            time.sleep(_WAIT_FOR_A_PERSON)
        if self._stopped.is_set():
            raise Interrupted

    def _ahead(self, collections: list[Collection], tasks: Sequence[Task]) -> Iterator[tuple[Collection, int]]:
        for collection in collections:
            people = {task.person for task in tasks if task.collection_id == collection.id} or {""}
            count = _AHEAD + _AHEAD_FOR_EACH_PERSON * len(people)
            # Without overlap, everyone draws from the same front of the queue.
            with self._database.read() as session:
                queues = [
                    leases.upcoming(session, collection, one, count)
                    for one in (people if collection.overlap > 1 else [""])
                ]
            places = sorted((place, pair_id) for queue in queues for place, pair_id in enumerate(queue))
            yield from ((collection, pair_id) for pair_id in dict.fromkeys(pair_id for _, pair_id in places))

    def _suggest(self, wanted: Iterable[tuple[Collection, int]], setup: Setup, only_missing: bool = False) -> bool:
        """Compute the candidates of the first pair that has none, or has outdated ones."""
        for collection, pair_id in wanted:
            with self._database.read() as session:
                pair, stored = session.get(Pair, pair_id), suggestions.computed(session, pair_id)
            if not pair or is_blind(collection, pair.key) or pair.key in self._failed:
                continue
            if stored and only_missing:
                continue
            correction = self._correction_for(pair, setup) if stored else None
            # A recovery embeds the pair afresh, and at the limit may not find the same correction.
            known = (None, self._tried.get(pair.key), *(stored.labels.values() if stored else ()))
            if stored and stored.model_version == setup.version.card.id and correction in known:
                continue
            try:
                suggestions.store(self._database, self._recover(setup, pair.original_text, pair.rewritten_text))
            except (Interrupted, GpuMemoryError, StorageError):
                raise
            except Exception:
                self._failed.add(pair.key)  # One bad pair must not hold up the rest.
                raise
            if correction:
                self._tried[pair.key] = correction
            return True
        return False

    def _correction_for(self, pair: Pair, setup: Setup) -> str | None:
        if setup.examples and setup.examples.corrections:
            for vector in Vectors(self._database, setup.engine).of_pairs([pair.key]).values():
                if similar := setup.examples.most_similar(vector, setup.version.head, setup.version.bank.centre):
                    return similar.prompt
        return None

    def _recover(self, setup: Setup, original: str, rewritten: str) -> Recovery:
        with interruptible(self._should_stop):
            return setup.engine.recover(original, rewritten, version=setup.version, examples=setup.examples)

    def _prepare_an_example(self) -> bool:
        with interruptible(self._should_stop):
            return any(self._service.prepare_example(Case.single(*pair)) for pair in self._examples)

    def _sort_a_pile(self, setup: Setup) -> bool:
        with interruptible(self._should_stop):
            return any(one.step(setup.engine, setup.version) for one in list(self._service.piles.values()))

    def _should_stop(self) -> bool:
        return bool(self._service.waiting_people) or self._stopped.is_set()

    def _tidy(self) -> bool:
        """Slow work that needs no model: following another machine's erasure, and grouping near-duplicates."""
        erasure.clean_folder(self._database)
        with self._database.read() as session:
            changed = [one.name for one in all_collections(session) if not one.grouped]
        for name in changed:
            started = time.monotonic()
            duplicates.update_groups(self._database, name, self._give_way)
            self._stopped.wait(_GROUPING_REST * (time.monotonic() - started))
        return False

    def answer_an_upload(self) -> bool:
        """A round of the other work comes before each row."""
        if not (
            batch := next((one for one in reversed(batches.all_batches(self._database)) if not one.finished), None)
        ):
            return False
        setup = self._service.setup()
        if not self._service.examples_are_complete:
            return False

        def recover(cases: Sequence[Case]) -> Sequence[Recovery | RecoveryError]:
            # Holding on to a replaced engine would keep the GPU from a training job.
            while self._service.setup().engine is setup.engine:
                self._attempt(self.step)
                try:
                    with interruptible(self._should_stop):
                        return self._service.answer(cases, setup)
                except Interrupted:
                    self._give_way()
                except Exception as error:
                    return [RecoveryError(_cause(error))] * len(cases)
            raise Interrupted

        batches.run(self._database, batch, recover, setup.fingerprint, setup.at_once)
        return True
