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
        page.get_by_label("Original text", exact=True).fill(pair[0])
        page.get_by_label("Rewritten text", exact=True).fill(pair[1])
        page.click("#go")
        first = seconds(lambda: page.wait_for_function("document.body.innerText.includes('FIRST GUESS')"))
        rest = seconds(lambda: page.wait_for_function("document.querySelector('.candidates')"))
    return {"page, first answer": first, "page, all candidates": first + rest}


def features(pair: tuple[str, ...]) -> dict[str, tuple[Callable[..., object], list[object]]]:
    three = [[f"{number}. {text}"[:100_000] for text in pair] for number in range(3)]
    checked = [*pair, "Rewrite this as Shakespeare would."]
    return {
        "recover_group": (engine.recover_group, [three]),
        "find_prompts": (engine.find_prompts, [three]),
        "explain": (engine.explain, checked),
        "replay": (engine.replay, checked),
    }


engine = Engine.load("small")
with tempfile.TemporaryDirectory() as folder:
    options = ["--profile", "small", "--data-dir", folder]
    server = subprocess.Popen([sys.executable, APP, "--port", str(PORT), *options], stdout=subprocess.PIPE)
    try:
        print(f"start: {seconds(server.stdout.readline):.1f} s")
        client = Client(URL, verbose=False)
        print(f"then the first answer: {seconds(partial(client.predict, *SHORT, api_name='/recover')):.1f} s")
        time.sleep(20)  # The examples are answered ahead.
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
            for feature, (python, arguments) in features(pair).items():
                local, remote = (
                    seconds(partial(python, *arguments)),
                    seconds(partial(client.predict, *arguments, api_name=f"/{feature}")),
                )
                print(f"{name}, {feature}: Python {local:.2f} s, HTTP {remote / local:.2f}x", flush=True)
        print(f"--help: {median(partial(subprocess.run, [batch[0], '--help'], capture_output=True)):.2f} s")
        print(f"server memory: {psutil.Process(server.pid).memory_info().rss / 1e9:.1f} GB")
    finally:
        server.kill()
