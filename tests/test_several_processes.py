"""`accelerate launch` with two CPU processes gives what one process gives."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import toy
from safetensors.torch import load_file
from serving import free_port

from annotation import jobs


def launch(*arguments):
    """As on two machines, which is how `accelerate` starts several processes with no GPU and no MPI."""
    where = [
        "--num_machines",
        2,
        "--num_processes",
        2,
        "--main_process_ip",
        "127.0.0.1",
        "--main_process_port",
        free_port(),
    ]
    command = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", *where]
    processes = [
        subprocess.Popen(
            list(map(str, [*command, "--machine_rank", rank, "-m", "ui", *arguments])),
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else None,
        )
        for rank in range(2)
    ]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.terminate()


def test_batch(profile, run, tmp_path):
    rows = toy.stage1_rows(1, seed=4)[:5]
    file = toy.write_rows(tmp_path / "in.jsonl", [*rows, rows[0], replace(rows[1], rewritten_text="")])
    run("batch", file, "--out", tmp_path / "one.jsonl", "--profile", profile.source)

    launch("batch", file, "--out", tmp_path / "two.jsonl", "--profile", profile.source)

    one, two = ([json.loads(line) for line in (tmp_path / name).open()] for name in ("one.jsonl", "two.jsonl"))
    assert one == two and len(two) == 7


def test_retraining(profile, database, add_labels, run, tmp_path):
    short = tmp_path / "short.toml"
    short.write_text(
        Path(profile.source).read_text().replace("passes = 12", "passes = 1").replace("size = 16", "size = 15")
    )
    add_labels(toy.team_rows())

    def adapter():
        folder = database.folder / "versions" / jobs.latest(database).result["version"]
        return load_file(next(folder.glob("adapters/*/*.safetensors")))

    run("retrain", "--profile", short)
    one = adapter()
    launch("retrain", "--profile", short)
    two, start = adapter(), load_file(next(profile.version.glob("adapters/*/*.safetensors")))

    def distance(these, those):
        return sum(float((these[name].float() - those[name].float()).square().sum()) for name in these) ** 0.5

    # In bf16, batches that are padded differently round differently.
    assert jobs.latest(database).id == 2 and distance(one, two) < 0.15 * distance(one, start)
