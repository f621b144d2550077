"""Import and export at 10,000 and 100,000 rows, and save-and-next over HTTP with ten people at work.

python benchmarks/workbench.py [files] [people]
"""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from annotation import people
from recover.files.jsonl import read_jsonl, write_jsonl
from recover.profile import PACKAGE
from storage.database import Database

COMMAND = [sys.executable, "-c", "from ui.cli import main; main()"]
PORT, PEOPLE, SECONDS, PASSWORD = 7868, 10, 40, "a benchmark's password"


def rows(count: int) -> Iterator[dict[str, object]]:
    """About 1.3 kB each, from the project's own sentences. Half have a prompt."""
    triples = [row for path in sorted((PACKAGE / "data" / "triples").glob("*.jsonl")) for row in read_jsonl(path)]
    draw = random.Random(0)
    for number in range(count):
        some = draw.sample(triples, 4)
        texts = {name: "\n".join(row[name] for row in some) for name in ("original_text", "rewritten_text")}
        yield {"id": f"{number:06}", **texts, "rewrite_prompt": some[0]["rewrite_prompt"] if number % 2 else None}


def run(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def files(work: Path) -> None:
    measured: dict[str, list[tuple[float, float]]] = {}
    for count in (10_000, 100_000):
        write_jsonl(source := work / "source.jsonl", rows(count))
        print(f"{count:,} rows are {source.stat().st_size / 1e6:.0f} MB", flush=True)
        stored = work / f"{count}"
        measured.setdefault("import .jsonl", []).append(run("import", source, "--data-dir", stored))
        for suffix in (".jsonl", ".parquet", ".csv", ".xlsx"):
            out = work / f"out{suffix}"
            measured.setdefault(f"export {suffix}", []).append(run("export", out, "--data-dir", stored))
            if suffix != ".jsonl":
                with tempfile.TemporaryDirectory(dir=work) as empty:
                    measured.setdefault(f"import {suffix}", []).append(run("import", out, "--data-dir", empty))
        measured.setdefault("backup", []).append(run("backup", shelf := work / f"shelf {count}", "--data-dir", stored))
        print(f"Its snapshot is {sum(path.stat().st_size for path in shelf.glob('*/*')) / 1e6:.0f} MB", flush=True)
        measured.setdefault("import again", []).append(run("import", source, "--data-dir", stored))
    for name, ((small, _), (large, memory)) in sorted(measured.items()):
        print(f"{name:16} {small:5.1f} s, {large:5.1f} s ({large / small:.1f}x for 10x the rows), {memory:.0f} MB")


class Browser:
    """Sends what the Annotate tab sends."""

    def __init__(self, name: str, port: int = PORT) -> None:
        self._connection, self.headers = HTTPConnection("127.0.0.1", port), {}
        self._used = time.monotonic()
        self.call("account/sign_in", name=name, password=PASSWORD)

    def call(self, path: str, **fields: object) -> str:
        # The server closes a connection that has rested for five seconds.
        if time.monotonic() - self._used > 2:
            self._connection.close()
        self._used = time.monotonic()
        self._connection.request("POST", f"/work/{path}", json.dumps({"collection": "default"} | fields), self.headers)
        response = self._connection.getresponse()
        reply = json.loads(response.read())
        assert response.status == 200, reply
        if cookie := response.getheader("set-cookie"):
            self.headers["Cookie"] = cookie.partition(";")[0]
        return reply["html"] or ""


def key_in(html: str) -> str:
    return re.findall(r'name="key" value="(\w+)"', html)[0]


def annotate(name: str, pause: float) -> list[float]:
    browser, draw, times = Browser(name), random.Random(name), []
    html, end = browser.call("annotate/load"), time.monotonic() + SECONDS
    while time.monotonic() < end:
        key, prompt = key_in(html), f"Rewrite this in style {draw.randrange(1000)}."
        if pause:
            for call in ("candidates", "draft"):
                time.sleep(draw.uniform(0, pause))
                browser.call(f"annotate/{call}", key=key, prompt=prompt)
        started = time.perf_counter()
        html = browser.call("annotate/save", key=key, prompt=prompt)
        times.append(1000 * (time.perf_counter() - started))
    return times


@contextmanager
def serving(*arguments: object) -> Iterator[None]:
    with subprocess.Popen([*COMMAND, "serve", *map(str, arguments)], stdout=subprocess.PIPE, text=True) as app:
        try:
            assert app.stdout and any("is running at" in line for line in app.stdout)
            yield
        finally:
            app.kill()


def timed(browser: Browser, path: str, **fields: object) -> str:
    started = time.perf_counter()
    browser.call(path, **fields)
    return f"{1000 * (time.perf_counter() - started):.0f} ms"


def team(work: Path) -> None:
    if not (stored := work / "100000").exists():
        write_jsonl(work / "source.jsonl", rows(100_000))
        run("import", work / "source.jsonl", "--data-dir", stored)
    names = [f"person {number}" for number in range(PEOPLE)]
    for name in names:
        people.add(Database(stored), name, people.ADMIN, PASSWORD)
    with serving("--profile", "small", "--data-dir", stored, "--port", PORT), ThreadPoolExecutor(PEOPLE) as pool:
        for label, pause in {"a pair every 2 s": 2, "no pause at all": 0}.items():
            times = [one for own in pool.map(annotate, names, [pause] * PEOPLE) for one in own]
            median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
            print(f"Save and next, {label}: median {median:.0f} ms, 95th percentile {slow:.0f} ms, {len(times)} saves")
        browser = Browser(names[0])
        print(
            "Browse:", timed(browser, "browse/load", page=2000), "search:", timed(browser, "browse/load", text="zebra")
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:] or ["files", "people"]:
            {"files": files, "people": team}[part](Path(folder))
