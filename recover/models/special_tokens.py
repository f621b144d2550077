"""Keeps a special token that a user typed from acting as one."""

import re
from collections.abc import Callable
from typing import Any


def special_token_breaker(tokenizer: Any) -> Callable[[str], str]:
    """A function that puts a space inside each special token of a text.

    `split_special_tokens` is not enough: a Unigram vocabulary such as T5's holds `</s>` as an ordinary piece too.
    """
    specials = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
    starts = "|".join(f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in sorted(specials))
    pattern = re.compile(starts or "(?!)")
    return lambda text: pattern.sub(r"\g<0> ", text)
