"""Time to an answer through each interface, on a short and on the longest input, and the server's memory.

python benchmarks/interfaces.py
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from shutil import which

import psutil
from gradio_client import Client
from playwright.sync_api import sync_playwright

from recover import Engine

PORT, REPEATS = 7869, 3
URL = f"http://127.0.0.1:{PORT}"
APP = Path(__file__).parents[1] / "app.py"
SHORT = (
    "The ferry leaves at noon and takes two hours.",
    "Hark! At noon doth the ferry sail, and two hours hence arrive.",
)
INPUTS = {"short": SHORT, "100,000 characters": tuple((f"{text} " * 3000)[:100_000] for text in SHORT)}


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median(action: Callable[[], object]) -> float:
    return statistics.median(seconds(action) for _ in range(REPEATS))


def in_the_page(pair: tuple[str, ...]) -> dict[str, float]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=which("chromium")).new_page()
        page.goto(URL)
        page.wait_for_selector("#models .hint")
        page.get_by_label("Original text").fill(pair[0])
        page.get_by_label("Rewritten text").fill(pair[1])
        page.click("#go")
        first = seconds(lambda: page.wait_for_function("document.body.innerText.includes('FIRST GUESS')"))
        rest = seconds(lambda: page.wait_for_function("document.querySelector('.candidates')"))
    return {"page, first answer": first, "page, all candidates": first + rest}


engine = Engine.load("small")
with tempfile.TemporaryDirectory() as folder:
    options = ["--profile", "small", "--data-dir", folder]
    server = subprocess.Popen([sys.executable, APP, "--port", str(PORT), *options], stdout=subprocess.PIPE)
    try:
        print(f"start: {seconds(server.stdout.readline):.1f} s")
        client = Client(URL, verbose=False)
        for name, pair in INPUTS.items():
            file = Path(folder, "pair.jsonl")
            file.write_text(json.dumps({"original_text": pair[0], "rewritten_text": pair[1]}))
            batch = [Path(sys.executable).with_name("prompt-recovery"), "batch", file, "--out", Path(folder, "out.csv")]
            times = {
                "Python": median(partial(engine.recover, *pair)),
                "HTTP": median(partial(client.predict, *pair, api_name="/recover")),
                **in_the_page(pair),
                "command, with start": seconds(
                    partial(subprocess.run, [*batch, *options], check=True, capture_output=True)
                ),
            }
            for interface, took in times.items():
                print(f"{name}, {interface}: {took:.2f} s, {took / times['Python']:.2f}x Python", flush=True)
        print(f"server memory: {psutil.Process(server.pid).memory_info().rss / 1e9:.1f} GB")
    finally:
        server.kill()
