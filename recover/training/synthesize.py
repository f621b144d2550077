"""Makes stage-1 triples: a model rewrites originals by instructions, and only telling rewrites are kept."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from rapidfuzz import fuzz, process

from recover.errors import InputError
from recover.files.jsonl import append_jsonl, resume_jsonl
from recover.models.language_model import LanguageModel
from recover.pairs import Example
from recover.profile import Profile
from recover.stage1_data import read_instructions, read_triples
from recover.stages.clean import clean
from recover.stages.perplexity import perplexities

KEPT = "kept"
_BATCH = 32
_ORIGINAL_TOKENS = 256
_NEAR_COPY = 90


def synthesize(
    model: LanguageModel,
    profile: Profile,
    out: Path,
    attempts: int,
    on_progress: Callable[[int], None] = lambda attempt: None,
) -> Counter[str]:
    """Append triples to `out`, carrying on after its last attempt. Return how often each verdict fell."""
    instructions = read_instructions(profile.data)
    originals = sorted({triple.original_text for triple in read_triples(profile.data)})
    if not originals:
        raise InputError(f"{profile.data} has no triples to take originals from.")
    earlier = resume_jsonl(out, "attempt")
    first = earlier[-1]["attempt"] + 1 if earlier else 0
    rewrites = [row["rewritten_text"] for row in earlier]
    verdicts: Counter[str] = Counter()
    model.use_adapter(None)
    for start in range(first, attempts, _BATCH):
        numbers = range(start, min(start + _BATCH, attempts))
        draws = [random.Random(number) for number in numbers]
        tasks = [(model.opening(draw.choice(originals), _ORIGINAL_TOKENS), draw.choice(instructions)) for draw in draws]
        torch.manual_seed(start)
        kept = []
        for number, triple in zip(numbers, _rewrite(model, profile, tasks), strict=True):
            verdict = judge(model, profile, triple, rewrites)
            verdicts[verdict] += 1
            if verdict == KEPT:
                rewrites.append(triple.rewritten_text)
                kept.append({"attempt": number, "model": model.name} | asdict(triple))
        append_jsonl(out, kept)
        on_progress(numbers.stop)
    return verdicts


def _rewrite(model: LanguageModel, profile: Profile, tasks: Sequence[tuple[str, str]]) -> list[Example]:
    contexts = [model.chat(f"{original}\n\n{instruction}") for original, instruction in tasks]
    width, pad = max(map(len, contexts)), model.tokenizer.eos_token_id
    device = model.network.device
    output = model.network.generate(
        input_ids=torch.tensor([[pad] * (width - len(row)) + row for row in contexts], device=device),
        attention_mask=torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in contexts], device=device),
        max_new_tokens=profile.rewrite_tokens,
        do_sample=True,
        temperature=profile.temperature,
        eos_token_id=sorted(model.end_ids),
        pad_token_id=pad,
    )
    rewrites = [model.decode(row).strip() for row in output[:, width:].tolist()]
    return [Example(original, text, prompt) for (original, prompt), text in zip(tasks, rewrites, strict=True)]


def judge(model: LanguageModel, profile: Profile, triple: Example, earlier_rewrites: Sequence[str]) -> str:
    """KEPT, or why the triple teaches nothing."""
    evidence = clean(triple.original_text, triple.rewritten_text)
    if not evidence.body:
        return "empty"
    if evidence.refused:
        return "refusal"
    if fuzz.partial_ratio(triple.original_text, triple.rewritten_text) >= _NEAR_COPY:
        return "copy"
    if process.extractOne(triple.rewritten_text, earlier_rewrites, scorer=fuzz.ratio, score_cutoff=_NEAR_COPY):
        return "near-duplicate"
    ((with_instruction, without),) = perplexities(model, profile, [(evidence, [triple.rewrite_prompt, ""])])
    return KEPT if with_instruction < without else "instruction explains nothing"
