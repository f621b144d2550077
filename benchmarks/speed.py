"""Our recovery and training against what stock transformers gives, as ratios from one run. It needs only `recover`.

python benchmarks/speed.py PAIRS_FILE [PROFILE] [PAIRS]

The baseline, in the checkpoint's own dtype: `generate` for 8 samples of 24 tokens from each proposer, then 16
candidates scored one at a time on the whole rewrite. *Same work* is our code on the same models, texts and counts.
*As shipped* is `Engine.recover`, with its windows and its short list.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, DataCollatorForSeq2Seq, Trainer, TrainingArguments

from recover import Engine, Example
from recover.files.reader import read_rows
from recover.stages.clean import Evidence, clean
from recover.stages.perplexity import perplexities
from recover.stages.propose import propose
from recover.stages.question import question
from recover.training.lora import lesson, tuning

SAMPLES, TOKENS, CANDIDATES, TRAINED_ROWS = 8, 24, 16, 48
file, name, count = [*sys.argv[1:], *["small", "5"][len(sys.argv) - 2 :]]
rows = [Example(row.original, row.rewritten, row.prompt) for row in read_rows(file) if row.prompt]
engine = Engine.load(name)
proposers = engine.profile.trainable_models
scorer = engine.team.model(engine.profile.scorer or proposers[0])
whole = engine.profile.model_copy(update=dict.fromkeys(["original_tokens", "rewrite_tokens", "scored_tokens"], 900))
candidates = list(dict.fromkeys(row.rewrite_prompt for row in rows))[:CANDIDATES]
stock = {
    one: AutoModelForCausalLM.from_pretrained(one, dtype="auto").to(engine.device) for one in {*proposers, scorer.name}
}


def seconds(action: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    action(*arguments)
    if engine.device != "cpu":
        torch.cuda.synchronize()
    return time.perf_counter() - started


@torch.inference_mode()
def baseline(evidence: Evidence) -> None:
    for one in proposers:
        context = torch.tensor([question(engine.team.model(one), whole, evidence)], device=engine.device)
        counts = {"num_return_sequences": SAMPLES, "min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
        stock[one].generate(context, attention_mask=torch.ones_like(context), do_sample=True, **counts)
    rewrite = scorer.encode_answer(evidence.rewrite, whole.scored_tokens)
    for candidate in candidates:
        context = scorer.chat(f"{scorer.opening(evidence.original, whole.original_tokens)}\n\n{candidate}")
        tokens, labels = torch.tensor([[context + rewrite], [[-100] * len(context) + rewrite]], device=engine.device)
        stock[scorer.name](tokens, labels=labels).loss.item()


def same_work(evidence: Evidence) -> None:
    for model in map(engine.team.model, proposers):
        model.use_adapter(None)
        # No sample may stop early. The greedy one counts among the eight.
        with patch.object(model, "end_ids", set()), patch.object(model, "decode", lambda _: ""):
            propose(model, question(model, whole, evidence), SAMPLES - 1, TOKENS, 1.0)
    perplexities(scorer, whole, evidence, candidates)


def training() -> tuple[float, float]:
    """Seconds for the same lessons with the same adapter: a stock `Trainer`, and ours."""
    model, settings = engine.team.model(proposers[0]), engine.profile.training
    lessons = [lesson(model, engine.profile, row) for row in rows[:TRAINED_ROWS]]
    data = [
        {"input_ids": one.context + one.answer, "labels": [-100] * len(one.context) + one.answer} for one in lessons
    ]
    model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
    with tempfile.TemporaryDirectory() as folder:
        with tuning(model, settings, None) as tuner:
            tuner.seconds_per_row(lessons)
            ours = seconds(tuner.train, lessons, 1, 1e9, Path(folder, "checkpoint.pt"), lambda *_: None)
            tuner.save(Path(folder))
        options: Any = {"per_device_train_batch_size": settings.batch_size, "use_cpu": engine.device == "cpu"}
        trainer = Trainer(
            PeftModel.from_pretrained(stock[model.name], folder, is_trainable=True),
            TrainingArguments(
                folder, num_train_epochs=1, save_strategy="no", report_to=[], disable_tqdm=True, **options
            ),
            data_collator=DataCollatorForSeq2Seq(model.tokenizer),
            train_dataset=data,
        )
        return seconds(trainer.train), ours


ways: dict[str, Callable[[Example], object]] = {
    "Baseline": lambda row: baseline(clean(row.original_text, row.rewritten_text)),
    "Same work": lambda row: same_work(clean(row.original_text, row.rewritten_text)),
    "As shipped": lambda row: engine.recover(row.original_text, row.rewritten_text),
}
for way in ways.values():
    way(Example("To warm up.", "Warming up!", ""))
times = [{label: seconds(way, row) for label, way in ways.items()} for row in rows[: int(count)]]
for label in ways:
    ratio = statistics.median(one["Baseline"] / one[label] for one in times)
    print(f"{label:12} median {statistics.median(one[label] for one in times):6.2f} s, {ratio:.1f}x", flush=True)
theirs, ours = training()
print(f"Training     {TRAINED_ROWS / ours:.2f} a second against {TRAINED_ROWS / theirs:.2f}, {theirs / ours:.1f}x")
