"""Our recovery and training against what stock transformers gives, as ratios from one run. It needs only `recover`.

    python benchmarks/speed.py                       # `paper` in its true shapes with random weights: for a GPU
    python benchmarks/speed.py --pairs DEV.jsonl     # `small` with its real weights

The baseline, in the checkpoint's own dtype: `generate` for 8 samples of 24 tokens from each proposer, then 16
candidates scored one at a time on the whole rewrite. *Same work* is our code on the same models, texts and counts.
*As shipped* is `Engine.recover`, with its windows and its short list.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from peft import PeftModel
from random_models import random_paper, random_rows
from transformers import AutoModelForCausalLM, DataCollatorForSeq2Seq, Trainer, TrainingArguments

from recover import Engine, Example, team
from recover.evaluation.evaluate import answer_all
from recover.files.jsonl import read_jsonl
from recover.stages.clean import clean
from recover.stages.perplexity import perplexities
from recover.stages.propose import propose
from recover.stages.question import question
from recover.training.lora import lesson, tuning

SAMPLES, TOKENS, CANDIDATES, USERS, TRAINED_ROWS = 8, 24, 16, 16, 48


def seconds(action: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    action(*arguments)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


class Ways:
    def __init__(self, engine: Engine, rows: list[Example]) -> None:
        self.engine, self.rows = engine, rows
        self.proposers = list(map(engine.team.model, engine.profile.trainable_models))
        self.scorer = engine.team.base_model(engine.version, writing=False)
        windows = dict.fromkeys(["original_tokens", "rewrite_tokens", "scored_tokens"], 900)
        self.whole = engine.profile.model_copy(update=windows)
        self.candidates = list(dict.fromkeys(row.rewrite_prompt for row in rows))[:CANDIDATES]
        self.stock = cache(lambda name: AutoModelForCausalLM.from_pretrained(name, dtype="auto").to(engine.device))

    @torch.inference_mode()
    def baseline(self, row: Example) -> None:
        evidence, scorer, device = clean(row.original_text, row.rewritten_text), self.scorer, self.engine.device
        for model in self.proposers:
            context = torch.tensor([question(model, self.whole, evidence)], device=device)
            counts = {"num_return_sequences": SAMPLES, "min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
            self.stock(model.name).generate(context, attention_mask=torch.ones_like(context), do_sample=True, **counts)
        rewrite = scorer.encode_answer(evidence.rewrite, self.whole.scored_tokens)
        for candidate in self.candidates:
            context = scorer.chat(f"{scorer.opening(evidence.original, self.whole.original_tokens)}\n\n{candidate}")
            tokens, labels = torch.tensor([[context + rewrite], [[-100] * len(context) + rewrite]], device=device)
            self.stock(scorer.name)(tokens, labels=labels).loss.item()

    def same_work(self, row: Example) -> None:
        evidence = clean(row.original_text, row.rewritten_text)
        for model in self.proposers:
            model.use_adapter(None)
            # No sample may stop early. The greedy one counts among the eight.
            with patch.object(model, "end_ids", set()):
                propose(model, [question(model, self.whole, evidence)], SAMPLES - 1, TOKENS, 1.0, one_line=False)
        perplexities(self.scorer, self.whole, [(evidence, self.candidates)])

    def as_shipped(self, row: Example) -> None:
        self.engine.recover(row.original_text, row.rewritten_text)

    def users(self, rows: list[Example]) -> None:
        with ThreadPoolExecutor(USERS) as pool:
            list(pool.map(self.as_shipped, rows))

    def training(self) -> tuple[float, float]:
        """Seconds for the same lessons with the same adapter: a stock `Trainer`, and ours."""
        model, settings = self.proposers[0], self.engine.profile.training
        lessons = [lesson(model, self.engine.profile, row) for row in self.rows[:TRAINED_ROWS]]
        data = [
            {"input_ids": one.context + one.answer, "labels": [-100] * len(one.context) + one.answer} for one in lessons
        ]
        model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
        with tempfile.TemporaryDirectory() as folder:
            with tuning(model, settings, None) as tuner:
                tuner.seconds_per_row(lessons)
                ours = seconds(tuner.train, lessons, 1, 1e9, Path(folder, "checkpoint.pt"), lambda *_: None)
                tuner.save(Path(folder))
            options: Any = {"per_device_train_batch_size": settings.batch_size, "use_cpu": self.engine.device == "cpu"}
            trainer = Trainer(
                PeftModel.from_pretrained(self.stock(model.name), folder, is_trainable=True),
                TrainingArguments(
                    folder, num_train_epochs=1, save_strategy="no", report_to=[], disable_tqdm=True, **options
                ),
                data_collator=DataCollatorForSeq2Seq(model.tokenizer),
                train_dataset=data,
            )
            warming = trainer.data_collator(data[: settings.batch_size]).to(self.engine.device)
            trainer.model(**warming).loss.backward()
            return seconds(trainer.train), ours


def over_http(url: str) -> Callable[[Example], object]:
    from gradio_client import Client

    client = Client(url, verbose=False)
    return lambda row: client.predict(row.original_text, row.rewritten_text, api_name="/recover")


def main(engine: Engine, rows: list[Example], count: int, url: str | None = None) -> None:
    ways, timed = Ways(engine, rows), rows[:count]
    if engine.device != "cpu":
        for name, row in {"one request": rows[0], "the longest input": random_rows(1, 20_000)[0]}.items():
            for batching, size in {"one passage at a time": lambda _: 1, "as here": engine.team.at_once}.items():
                torch.cuda.reset_peak_memory_stats()
                with patch.object(engine.team, "at_once", size):
                    ways.as_shipped(row)
                print(f"Peak memory, {name}, {batching}: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")

    single = {"Baseline": ways.baseline, "Same work": ways.same_work, "As shipped": ways.as_shipped}
    single |= {"Over HTTP": over_http(url)} if url else {}
    for way in single.values():
        way(rows[-1] if engine.device != "cpu" else Example("w1 w2", "w3 w4", ""))
    times = [{label: seconds(way, row) for label, way in single.items()} for row in timed]
    for label in single:
        ratio = statistics.median(one["Baseline"] / one[label] for one in times)
        print(f"{label:12} median {statistics.median(one[label] for one in times):6.3f} s, {ratio:.1f}x", flush=True)

    many = timed * (1 if engine.team.at_once(engine.version) == 1 else 2 * USERS // count + 1)
    for label, way in {"Batch": partial(answer_all, engine, engine.version), f"{USERS} users": ways.users}.items():
        each = seconds(way, many) / len(many)
        print(
            f"{label:12} {1 / each:.2f} pairs a second, {statistics.mean(one['Baseline'] for one in times) / each:.1f}x"
        )
    theirs, ours = ways.training()
    print(f"Training     {TRAINED_ROWS / ours:.2f} a second against {TRAINED_ROWS / theirs:.2f}, {theirs / ours:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=Path, help="Labelled JSON Lines, for a profile's real weights.")
    parser.add_argument("--profile", default="small")
    parser.add_argument("--count", type=int, default=7, help="How many pairs are timed.")
    parser.add_argument("--url", help="With --pairs: an app that serves the same profile, to time as well.")
    parser.add_argument("--tiny", action="store_true", help="Tiny random models, to try this out.")
    given = parser.parse_args()
    if given.pairs:
        fields = ("original_text", "rewritten_text", "rewrite_prompt")
        labelled = [Example(*map(row.get, fields)) for row in read_jsonl(given.pairs)]
        main(Engine.load(given.profile), labelled, given.count, given.url)
    else:
        # Random weights never end a sentence, so every proposal runs to its full length, and is kept.
        with tempfile.TemporaryDirectory() as folder, patch.object(team, "as_instruction", lambda text, _: text):
            main(Engine.load(random_paper(Path(folder), given.tiny)), random_rows(TRAINED_ROWS), given.count)
