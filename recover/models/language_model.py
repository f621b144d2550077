"""A causal language model with its tokenizer, chat format and at most one LoRA adapter."""

from pathlib import Path
from typing import Any

from transformers import AutoModelForCausalLM, AutoTokenizer

from recover.models.hardware import working_dtype
from recover.models.loading import attach_adapter, loading
from recover.models.packed import pack
from recover.models.special_tokens import special_token_breaker
from recover.models.static_steps import StaticSteps

_NO_CHAT_TEMPLATE = "Instruct: {}\nOutput:"
# Bounds the work of tokenizing a long text of which only the first tokens are wanted.
_MOST_CHARACTERS_PER_TOKEN = 16


class LanguageModel:
    """Not thread-safe: the active adapter is shared state. `Engine` serialises its callers."""

    def __init__(self, name: str, device: str, template: str | None = None) -> None:
        self.name = name
        with loading(name):
            self.tokenizer = AutoTokenizer.from_pretrained(name)
            self.network: Any = AutoModelForCausalLM.from_pretrained(name, dtype=working_dtype(device)).eval()
        # Not `device_map`: its loader threads would reach past ZeroGPU's stand-in for CUDA.
        self.network.to(device)
        self._packed = pack(self.network, device)
        self.static = StaticSteps(self.network) if device != "cpu" else None
        self._as_text = special_token_breaker(self.tokenizer)
        self._peft: Any = None
        self._loaded: Path | None = None
        self.adapter: Path | None = None
        """The adapter that is on."""

        before, after = (template or self._own_template()).split("{}")
        self.turn_start = self._tokenize(before)
        self.answer_start = self._tokenize(after)
        self._answer_space = "" if after[-1:].isspace() else " "
        configured = self.network.generation_config.eos_token_id
        self.end_ids = {self.tokenizer.eos_token_id, *(configured if isinstance(configured, list) else [configured])}
        self.end_ids |= set(self.answer_start[:1]) & set(self.tokenizer.all_special_ids)
        self.end_ids.discard(None)

    def _own_template(self) -> str:
        if not self.tokenizer.chat_template:
            begins_with_bos = self.tokenizer("a").input_ids[0] == self.tokenizer.bos_token_id
            return (self.tokenizer.bos_token if begins_with_bos else "") + _NO_CHAT_TEMPLATE
        message = [{"role": "user", "content": "{}"}]
        return self.tokenizer.apply_chat_template(message, tokenize=False, add_generation_prompt=True)

    def _tokenize(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, verbose=False).input_ids

    def encode(self, text: str) -> list[int]:
        """Tokens of a user's text, none of them special."""
        return self._tokenize(self._as_text(text))

    def encode_answer(self, text: str, limit: int) -> list[int]:
        """The first tokens of a text, as they would follow `answer_start`."""
        return self.encode(self._answer_space + text[: limit * _MOST_CHARACTERS_PER_TOKEN])[:limit]

    def answer_spans(self, text: str, limit: int) -> tuple[str, list[int]]:
        """The text that `encode_answer` covers, and where in it each token ends."""
        text = self._as_text(self._answer_space + text[: limit * _MOST_CHARACTERS_PER_TOKEN])
        ends = [end for _, end in self._spans(text)[:limit]]
        return text[: ends[-1]], ends

    def _spans(self, text: str) -> list[tuple[int, int]]:
        return self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False).offset_mapping

    def decode(self, tokens: list[int]) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True)

    def opening(self, text: str, tokens: int) -> str:
        """The part of a text that its first tokens cover."""
        text = text[: tokens * _MOST_CHARACTERS_PER_TOKEN]
        spans = self._spans(text)
        return text if len(spans) <= tokens else text[: spans[tokens][0]]

    def chat(self, message: str) -> list[int]:
        """One user turn, ready for the model's answer."""
        return self.turn_start + self.encode(message) + self.answer_start

    @property
    def bytes_per_token(self) -> int:
        """What a token takes in the key-value cache."""
        config = self.network.config
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        return 2 * config.num_hidden_layers * heads * size * self.network.dtype.itemsize

    def use_adapter(self, folder: Path | None) -> None:
        """Run with this adapter, or as the base model. An adapter stays loaded while it is off."""
        if folder == self.adapter:
            return
        (self._packed.use_adapter if self._packed else self._switch_peft)(folder)
        self.adapter = folder

    def _switch_peft(self, folder: Path | None) -> None:
        if folder and folder != self._loaded:
            self.drop_adapter()
            self._peft, self._loaded = attach_adapter(self.network, folder), folder
        if folder:
            self._peft.base_model.enable_adapter_layers()
        else:
            self._peft.base_model.disable_adapter_layers()

    def drop_adapter(self) -> None:
        if self._peft:
            self._peft.unload()
        if self._packed:
            self._packed.drop_adapters()
        if self.static:
            self.static.forget()
        self._peft = self._loaded = self.adapter = None
