"""Labels a file in the queue's teaching order and in random order, and plots SCS against the number of labels.

python benchmarks/queue_order.py TRAIN DEV CACHE.npz PLOT.png

A retraining for every point would take days on a CPU, so the learner is the part of stage 2 that fits in a second:
the embedding head with the bank, starting from the shipped version.
"""

import sys
from pathlib import Path
from shutil import which

import numpy as np
import plotly.graph_objects as go
from playwright.sync_api import sync_playwright

from annotation.picking import COMPARED_LABELS, PICKED_SHARE, sample_size
from recover import Engine
from recover.evaluation.evaluate import CONSTANTS
from recover.files.reader import read_rows
from recover.profile import load_profile
from recover.stages.head import fit_head
from recover.training.teaching_order import teaching_order

COUNTS, SEEDS = (25, 50, 100, 200, 400, 800, 1600), range(5)
*files, cache, plot = map(Path, sys.argv[1:])
engine = Engine(load_profile("small"))
version = engine.shipped

if not cache.exists():
    embedded = [engine.metric.embed(CONSTANTS)]
    for file in files:
        rows = [row for row in read_rows(file) if row.prompt]
        embedded.append(engine.embed_pairs([(row.original, row.rewritten) for row in rows]))
        embedded.append(engine.metric.embed([row.prompt or "" for row in rows]))
    np.savez(cache, *embedded)
constants, pairs, prompts, dev_pairs, dev_prompts = np.load(cache).values()


def scs_after(labelled: list[int]) -> float:
    head = fit_head(pairs[labelled], prompts[labelled], version.head) if labelled else version.head
    bank = np.vstack([version.bank.vectors, prompts[labelled]])
    answers = bank[(head.predict(dev_pairs) @ bank.T).argmax(1)]
    return float(((answers * dev_prompts).sum(1) ** 3).mean())


def taught(free: list[int]) -> list[int]:
    """As `Picker` does, from a queue in random order."""
    picked: list[int] = []
    while len(picked) < COUNTS[-1]:
        sample = free[: sample_size(len(picked))]
        earlier = pairs[picked[-COMPARED_LABELS:]] if picked else None
        picked += [
            sample[row] for row in teaching_order(pairs[sample], version, round(len(sample) * PICKED_SHARE), earlier)
        ]
        taken = set(picked)
        free = [row for row in free if row not in taken]
    return picked


figure = go.Figure(layout={"template": "simple_white", "width": 720, "height": 400, "margin": {"t": 20, "r": 20}})
shuffles = [np.random.default_rng(seed).permutation(len(pairs)).tolist() for seed in SEEDS]
print("Labels  ", *(f"{count:>13}" for count in COUNTS))
for name, orders in {"Teaching": list(map(taught, shuffles)), "Random": shuffles}.items():
    scores = np.array([[scs_after(order[:count]) for count in COUNTS] for order in orders])
    means, spreads = scores.mean(0), scores.std(0, ddof=1)
    print(f"{name:8}", *(f"{mean:.3f} ± {spread:.3f}" for mean, spread in zip(means, spreads, strict=True)))
    figure.add_scatter(x=COUNTS, y=means, error_y={"array": spreads}, name=name)
constant = ((dev_prompts @ constants.T) ** 3).mean(0).max()
print(f"No labels: {scs_after([]):.3f}. Best constant: {constant:.3f}.")
figure.add_hline(scs_after([]), line={"dash": "dot", "width": 1}, annotation_text="No labels")
figure.update_xaxes(title="Labels", type="log", tickvals=COUNTS)
figure.update_yaxes(title=f"SCS on dev (best constant {constant:.3f})")
with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=which("chromium")).new_page()
    page.set_content(figure.to_html(config={"staticPlot": True}))
    page.locator(".plot-container .svg-container").screenshot(path=plot)
