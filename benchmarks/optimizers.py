"""AdamW against Lion: the same rows and steps, judged by the answer loss on other rows.

python benchmarks/optimizers.py LABELLED.jsonl
"""

import sys
import tempfile
from pathlib import Path

import torch
from paper_table import labelled

from recover.models.hardware import best_device
from recover.models.language_model import LanguageModel
from recover.profile import load_profile
from recover.training.lora import answer_losses, lesson, tuning
from recover.training.splits import split

TRAINING_ROWS, VALIDATION_ROWS = 320, 96

profile = load_profile("small")
name = profile.trainable_models[0]
model = LanguageModel(name, best_device(), profile.templates[name])
rows = labelled(sys.argv[1])
data = split(rows, VALIDATION_ROWS)
train = [lesson(model, profile, row) for row in sorted(data.train, key=lambda row: row.key)[:TRAINING_ROWS]]
validation = sorted((lesson(model, profile, row) for row in data.validation), key=len)

for optimizer in ("adamw", "lion"):
    settings = profile.training.model_copy(update={"optimizer": optimizer})
    with tuning(model, settings, None) as tuner, tempfile.TemporaryDirectory() as work:
        tuner.train(train, 1, float("inf"), Path(work, "checkpoint.pt"), lambda done, loss: None)
        with torch.no_grad():
            losses = [answer_losses(model.network, validation[i : i + 8]) for i in range(0, len(validation), 8)]
    print(f"{optimizer}: validation loss {torch.cat(losses).mean():.3f}", flush=True)
