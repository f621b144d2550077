"""The server's memory over many different requests, and an annotator's saves while recovery is busy.

python benchmarks/endurance.py [REQUESTS] [PROFILE]
"""

import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import psutil
from gradio_client import Client
from workbench import PASSWORD, PORT, Browser, annotate, rows, serving

from annotation import people
from annotation.importing import import_rows
from recover.files.reader import Row
from storage.database import Database

count, profile = [*sys.argv[1:], *["1000", "small"][len(sys.argv) - 1 :]]
pairs = [(str(row["original_text"]), str(row["rewritten_text"])) for row in rows(int(count))]

with tempfile.TemporaryDirectory() as folder:
    import_rows(database := Database(Path(folder)), [Row(0, *pair) for pair in islice(pairs, 60)], "ada")
    people.add(database, "ada", people.ADMIN, PASSWORD)
    with serving("--profile", profile, "--data-dir", folder, "--port", PORT), ThreadPoolExecutor() as pool:
        (server,) = psutil.Process().children()
        client = Client(f"http://127.0.0.1:{PORT}", verbose=False, headers=Browser("ada").headers)
        saves = pool.submit(annotate, "ada", 1.5)
        for number, pair in enumerate(pairs, 1):
            assert "error" not in client.predict(*pair, api_name="/recover")
            if number % (len(pairs) // 10) == 0:
                print(f"After {number:,} requests: {server.memory_info().rss / 1e6:,.0f} MB", flush=True)
        print(f"Saves meanwhile: median {statistics.median(saves.result()):.0f} ms, at most {max(saves.result()):.0f}")
