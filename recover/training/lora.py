"""Trains one model's LoRA adapter within a time budget, with the loss on the answer only. Resumes from a checkpoint."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast, reduce
from lion_pytorch import Lion
from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import save_file
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from recover import crew
from recover.errors import RecoveryError
from recover.models.hardware import best_device
from recover.models.language_model import LanguageModel
from recover.pairs import Example
from recover.profile import Profile, Training
from recover.stages.clean import clean
from recover.stages.question import question

_CHECKPOINT_SECONDS = 60
_WARM_UP = 0.04
_BATCHES_SORTED_TOGETHER = 8
# Lion steps by the gradient's sign, so it needs a smaller rate than AdamW for the same movement.
_LION_RATE = 0.2
_UNSCORED = -100


@dataclass(frozen=True)
class Lesson:
    context: list[int]
    answer: list[int]

    def __len__(self) -> int:
        return len(self.context) + len(self.answer)


def lesson(model: LanguageModel, profile: Profile, example: Example) -> Lesson:
    context = question(model, profile, clean(example.original_text, example.rewritten_text))
    limit = 2 * profile.answer_tokens
    answer = model.encode_answer(" ".join(example.rewrite_prompt.split()), limit)
    return Lesson(context, [*answer, model.tokenizer.eos_token_id][:limit])


def answer_losses(network: Any, lessons: Sequence[Lesson]) -> torch.Tensor:
    """Each lesson's mean loss over its answer. Left padding lines the answers up, so only they get logits."""
    width, kept = max(map(len, lessons)) - 1, max(len(one.answer) for one in lessons)
    inputs = [(one.context + one.answer)[:-1] for one in lessons]
    tokens, mask, targets = (
        torch.tensor(rows, device=network.device)
        for rows in (
            [[0] * (width - len(row)) + row for row in inputs],
            [[0] * (width - len(row)) + [1] * len(row) for row in inputs],
            [[_UNSCORED] * (kept - len(one.answer)) + one.answer for one in lessons],
        )
    )
    positions = (mask.cumsum(1) - 1).clamp(min=0)
    # Positions, not a count: a sliced batch makes torch copy the output layer for each row.
    answers = torch.arange(width - kept, width, device=network.device)
    logits = network(
        input_ids=tokens, attention_mask=mask, position_ids=positions, logits_to_keep=answers, use_cache=False
    ).logits
    losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="none")
    return losses.view_as(targets).sum(1) / (targets != _UNSCORED).sum(1)


def batches(lessons: Sequence[Lesson], size: int, passes: int) -> list[list[int]]:
    """Shuffled batches of row numbers, of like length so that little is padding."""
    shuffle = random.Random(0).shuffle
    result = []
    for _ in range(passes):
        order = list(range(len(lessons)))
        shuffle(order)
        stretch = size * _BATCHES_SORTED_TOGETHER
        for start in range(0, len(order), stretch):
            rows = sorted(order[start : start + stretch], key=lambda row: len(lessons[row]))
            group = [rows[first : first + size] for first in range(0, len(rows), size)]
            shuffle(group)
            result += group
    return result


class Tuner:
    """A model with a trainable adapter. Made by `tuning`."""

    def __init__(self, adapted: Any, settings: Training) -> None:
        self._settings = settings
        self._accelerator = Accelerator(device_placement=False, cpu=best_device() == "cpu")
        self._weights = [weight for weight in adapted.parameters() if weight.requires_grad]
        lion = settings.optimizer == "lion"
        self._rate = settings.learning_rate * (_LION_RATE if lion else 1)
        optimizer = (Lion if lion else torch.optim.AdamW)(self._weights, lr=self._rate)
        # The model is not wrapped for several processes: `work_on` sums their gradients itself.
        self._adapted, self._optimizer = adapted, self._accelerator.prepare(optimizer)

    def _backward(self, lessons: Sequence[Lesson]) -> list[float]:
        crew.tell("step", lessons)
        losses = self.work_on(lessons)
        if not all(map(math.isfinite, losses)):
            raise RecoveryError("The training loss is not a number. Lower `learning_rate` in the profile.")
        return losses

    def work_on(self, lessons: Sequence[Lesson]) -> list[float]:
        """Each process takes a share of the batch. All end with the whole batch's gradient and losses."""
        together = crew.size() > 1
        if together:
            vector_to_parameters(broadcast(parameters_to_vector(self._weights).detach()), self._weights)
        for weight in self._weights:
            weight.grad = torch.zeros_like(weight)
        own: list[float] = []
        if share := crew.own_share(lessons):
            in_bf16 = self._adapted.dtype == torch.bfloat16
            with torch.autocast(self._weights[0].device.type, torch.bfloat16, enabled=in_bf16):
                losses = answer_losses(self._adapted, share)
            self._accelerator.backward(losses.sum() / len(lessons))
            own = losses.tolist()
        if together:
            gradients = [weight.grad for weight in self._weights]
            vector_to_parameters(reduce(parameters_to_vector(gradients), "sum"), gradients)
        return crew.gather(own)

    def seconds_per_row(self, lessons: Sequence[Lesson]) -> float:
        """Time a typical batch without learning from it. The first run pays for warming up."""
        middle = sorted(lessons, key=len)[len(lessons) // 2 :][: self._settings.batch_size]
        self._backward(middle)
        started = time.monotonic()
        self._backward(middle)
        self._optimizer.zero_grad()
        return (time.monotonic() - started) / len(middle)

    def train(
        self,
        lessons: Sequence[Lesson],
        passes: int,
        seconds: float,
        checkpoint: Path,
        on_step: Callable[[float, float], None],
    ) -> list[tuple[int, float]]:
        """Return (row, loss) in the order trained. `on_step` gets the share done and the batch's loss.

        The rate decays with steps or with time, whichever runs out first, so a slow machine still ends annealed.
        """
        plan = batches(lessons, self._settings.batch_size, passes)
        step, spent, history = self._resume(checkpoint)
        started = time.monotonic() - spent
        saved = time.monotonic()
        done = max(step / len(plan), spent / seconds)
        while done < 1:
            for group in self._optimizer.param_groups:
                group["lr"] = self._rate * min((done + 1 / len(plan)) / _WARM_UP, 1 - done)
            losses = self._backward([lessons[row] for row in plan[step]])
            self._accelerator.clip_grad_norm_(self._weights, 1.0)
            self._optimizer.step()
            self._optimizer.zero_grad()
            history += zip(plan[step], losses, strict=True)
            step, spent = step + 1, time.monotonic() - started
            done = min(1, max(step / len(plan), spent / seconds))
            if done == 1 or time.monotonic() - saved > _CHECKPOINT_SECONDS:
                self._checkpoint(checkpoint, (step, spent, history))
                saved = time.monotonic()
            on_step(done, sum(losses) / len(losses))
        return history

    def _checkpoint(self, path: Path, position: tuple[int, float, list[tuple[int, float]]]) -> None:
        partial = path.with_suffix(".partial")
        torch.save((get_peft_model_state_dict(self._adapted), self._optimizer.state_dict(), position), partial)
        partial.replace(path)

    def _resume(self, path: Path) -> tuple[int, float, list[tuple[int, float]]]:
        if not path.exists():
            return 0, 0.0, []
        adapter, optimizer, position = torch.load(path, weights_only=True, map_location="cpu")
        set_peft_model_state_dict(self._adapted, adapter)
        self._optimizer.load_state_dict(optimizer)
        return position

    def save(self, folder: Path) -> None:
        """Write what plain `peft` opens, in bf16 to halve its size."""
        self._adapted.peft_config["default"].save_pretrained(folder)
        weights = {name: weight.bfloat16() for name, weight in get_peft_model_state_dict(self._adapted).items()}
        save_file(weights, folder / "adapter_model.safetensors", {"format": "pt"})


@contextmanager
def tuning(model: LanguageModel, settings: Training, start: Path | LoraConfig | None) -> Iterator[Tuner]:
    """Attach a trainable adapter, new or copied from a folder, and leave the base model as it was."""
    model.drop_adapter()
    torch.manual_seed(0)
    if isinstance(start, Path):
        adapted = PeftModel.from_pretrained(model.network, start, is_trainable=True)
    else:
        adapted = get_peft_model(model.network, start or _upper_layers(model.network, settings))
    attention = model.network.config._attn_implementation
    if model.network.device.type == "cpu":
        # The fused kernel's backward pass is slower on a CPU than plain matrix products.
        model.network.set_attn_implementation("eager")
    if settings.recompute_activations:
        model.network.train().gradient_checkpointing_enable({"use_reentrant": False})
    leads = not isinstance(start, LoraConfig)
    try:
        if leads:
            crew.tell("tune", model.name, settings, adapted.peft_config["default"])
        yield Tuner(adapted, settings)
        if leads:
            crew.tell()
    finally:
        adapted.unload().eval()
        if settings.recompute_activations:
            model.network.gradient_checkpointing_disable()
        model.network.set_attn_implementation(attention)


def help_to_train() -> None:
    """All that a following process does in a training command."""

    def tune(name: str, settings: Training, adapter: LoraConfig) -> None:
        with tuning(LanguageModel(name, best_device()), settings, adapter) as tuner:
            crew.follow({"step": tuner.work_on})

    crew.follow({"tune": tune})


def _upper_layers(network: Any, settings: Training) -> LoraConfig:
    """Every projection of the upper layers: the backward pass stops below them."""
    depth = network.config.num_hidden_layers
    upper = "|".join(map(str, range(depth - max(1, round(depth * settings.layer_share)), depth)))
    projections = {
        name.rpartition(".")[2]
        for name, module in network.named_modules()
        if type(module).__name__ in ("Linear", "Conv1D") and module is not network.get_output_embeddings()
    }
    pattern = rf".*\.({upper})\..*\.({'|'.join(sorted(projections))})"
    return LoraConfig(task_type="CAUSAL_LM", r=settings.rank, lora_alpha=settings.rank, target_modules=pattern)
