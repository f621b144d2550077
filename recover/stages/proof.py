"""Two ways to check a prompt against a pair: run it, and see which words of the rewrite it explains."""

import re
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path

from recover.models.encoder import Encoder
from recover.models.language_model import LanguageModel
from recover.profile import Profile
from recover.result import Explanation, Replay, Word
from recover.stages.clean import Evidence, clean
from recover.stages.perplexity import token_losses
from recover.stages.propose import propose

_ORIGINAL_TOKENS, _FEWEST_NEW_TOKENS, _MOST_NEW_TOKENS, _EXPLAINED_TOKENS = 256, 48, 96, 128
_WORD = re.compile(r"\s*(?:[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+)")


def replay(model: LanguageModel, encoder: Encoder, evidence: Evidence, prompt: str) -> Replay:
    original = model.opening(evidence.original, _ORIGINAL_TOKENS)
    most = min(_MOST_NEW_TOKENS, _FEWEST_NEW_TOKENS + len(model.encode_answer(evidence.body, _MOST_NEW_TOKENS)))
    ((written,),) = propose(model, [model.chat(f"{original}\n\n{prompt}")], 0, most, 1, one_line=False)
    text = model.decode(list(written.tokens)).strip()
    compared = (evidence.body, clean(original, text).body or text, original)
    real, new, old = encoder.embed([model.opening(one, most) for one in compared])
    replayed, unchanged = (round(float(real @ one), 4) for one in (new, old))
    return Replay(prompt, text, replayed, unchanged, not written.finished, Path(model.name).name)


def explain(model: LanguageModel, profile: Profile, evidence: Evidence, prompt: str) -> Explanation:
    wide = profile.model_copy(update={"original_tokens": _ORIGINAL_TOKENS, "scored_tokens": _EXPLAINED_TOKENS})
    (losses,) = token_losses(model, wide, [(evidence, [prompt, ""])])
    text, ends = model.answer_spans(evidence.rewrite, _EXPLAINED_TOKENS)
    words = _WORD.findall(text)
    reach, gains = list(accumulate(map(len, words))), [0.0] * len(words)
    for end, gain in zip(ends, (losses[1] - losses[0]).tolist(), strict=True):
        gains[min(bisect_right(reach, end - 1), len(words) - 1)] += gain
    with_it, without = (round(value, 2) for value in losses.mean(1).exp().tolist())
    marked = [Word(word, round(gain, 3)) for word, gain in zip(words, gains, strict=True)]
    return Explanation(prompt, marked, with_it, without, len(text.strip()) < len(evidence.rewrite))
