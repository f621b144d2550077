"""Fifty annotators for five minutes, over HTTP against two app processes on one database.

python benchmarks/crowd.py [SECONDS] [PORT]

It runs on SQLite, or on the empty PostgreSQL database that PROMPT_RECOVERY_DATABASE_URL names. No language model
proposes, so that the time goes to the database. Each pair may be seen by one person, or by a second after a skip.
"""

import random
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workbench import PASSWORD, Browser, key_in, rows, serving

from annotation import collection, labels, people
from annotation.importing import import_rows
from recover.files.reader import Row
from storage.database import Database

PEOPLE, PAIRS = 50, 20_000
SECONDS, PORT = (int(given) for given in [*sys.argv[1:], *["300", "7870"][len(sys.argv) - 1 :]])
holders: dict[str, str] = {}
holding = threading.Lock()


def annotate(number: int, browser: Browser, end: float) -> tuple[dict[str, str], list[float], int]:
    """What was confirmed, how long each save took, and how often this person got someone else's pair."""
    name, draw = f"person {number}", random.Random(number)
    saved, times, doubled = {}, [], 0
    html = browser.call("annotate/load")
    while time.monotonic() < end:
        key = key_in(html)
        with holding:
            doubled += holders.setdefault(key, name) != name
        time.sleep(draw.uniform(0, 4))
        browser.call("annotate/draft", key=key, prompt=(prompt := f"Answer {len(saved)} of {name}."))
        if draw.random() < 0.05:
            with holding:
                del holders[key]
            html = browser.call("annotate/skip", key=key)
            continue
        started = time.perf_counter()
        html = browser.call("annotate/save", key=key, prompt=prompt)
        times.append(1000 * (time.perf_counter() - started))
        saved[key] = prompt
    return saved, times, doubled


with tempfile.TemporaryDirectory() as folder:
    database = Database(Path(folder))
    pairs = [Row(0, str(row["original_text"]), str(row["rewritten_text"])) for row in rows(PAIRS)]
    import_rows(database, pairs, "lead")
    collection.configure(database, "default", order="random")
    for number in range(PEOPLE):
        people.add(database, f"person {number}", people.ADMIN, PASSWORD)
    options = ("--profile", "table-sentence-t5", "--data-dir", folder, "--port")
    with serving(*options, PORT), serving(*options, PORT + 1), ThreadPoolExecutor(PEOPLE) as pool:
        browsers = [Browser(f"person {number}", PORT + number % 2) for number in range(PEOPLE)]
        results = list(pool.map(annotate, range(PEOPLE), browsers, [time.monotonic() + SECONDS] * PEOPLE))
    stored = {label.example.key: label.example.rewrite_prompt for label in labels.settled_labels(database)}

lost = sum(stored.get(key) != prompt for saved, _, _ in results for key, prompt in saved.items())
times = [one for _, own, _ in results for one in own]
print(
    f"{'PostgreSQL' if database.is_shared else 'SQLite'}: {len(times):,} saves, no error, {lost} lost, "
    f"{sum(doubled for *_, doubled in results)} double leases; median {statistics.median(times):.0f} ms, "
    f"95th percentile {statistics.quantiles(times, n=20)[-1]:.0f} ms"
)
