"""The `paper` profile, as after training, with random weights. Nothing is downloaded, and each word is one token."""

import random
from dataclasses import replace
from pathlib import Path

import torch
import transformers
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer, models, pre_tokenizers

from recover import Example
from recover.models.hardware import best_device
from recover.models.language_model import LanguageModel
from recover.profile import Profile, load_profile
from recover.training.lora import tuning
from recover.version import Version, adapter_folder

_SHAPES = {
    "gemma": transformers.GemmaConfig(
        hidden_size=2048,
        num_hidden_layers=18,
        num_attention_heads=8,
        num_key_value_heads=1,
        head_dim=256,
        intermediate_size=16384,
        vocab_size=256_000,
    ),
    "phi": transformers.PhiConfig(
        hidden_size=2560,
        num_hidden_layers=32,
        num_attention_heads=32,
        intermediate_size=10240,
        vocab_size=51_200,
        partial_rotary_factor=0.4,
    ),
}
_TINY = {"hidden_size": 160, "num_hidden_layers": 2, "intermediate_size": 64, "vocab_size": 2000}


def _save_tokenizer(folder: Path, size: int) -> None:
    words = ["<pad>", "</s>", "<unk>", *(f"w{number}" for number in range(size - 3))]
    core = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="</s>")
    tokenizer.model_max_length = 256
    tokenizer.save_pretrained(folder)


def random_paper(folder: Path, tiny: bool) -> Profile:
    """In the true shapes, or `tiny` to try a benchmark out."""
    paper, names = load_profile("paper"), [str(folder / name) for name in _SHAPES]
    for name, config in zip(names, _SHAPES.values(), strict=True):
        config.update(_TINY if tiny else {})
        with torch.device(best_device()):
            transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(name)
        _save_tokenizer(Path(name), config.vocab_size)
        with tuning(LanguageModel(name, best_device()), paper.training, None) as tuner:
            tuner.save(adapter_folder(folder / "version", names, name))

    encoder = folder / "encoder"
    shape = transformers.T5Config(d_model=768, d_ff=64 if tiny else 3072, num_layers=1 if tiny else 12, num_heads=12)
    transformers.T5EncoderModel(shape).save_pretrained(encoder)
    _save_tokenizer(encoder, shape.vocab_size)
    SentenceTransformer(str(encoder), device="cpu").save(str(encoder))

    shipped = Version.load(paper.version)
    card = shipped.card.model_copy(update={"encoder": str(encoder), "base_models": names})
    replace(shipped, folder=folder / "version", card=card).save()
    proposers = tuple(one.model_copy(update={"model": name}) for one, name in zip(paper.proposers, names, strict=False))
    models_used = {"proposers": proposers, "scorer": names[-1], "encoder": str(encoder), "version": folder / "version"}
    return paper.model_copy(update=models_used)


def random_rows(count: int, words: int = 300) -> list[Example]:
    draw = random.Random(0)

    def text(length: int) -> str:
        return " ".join(f"w{draw.randrange(1000)}" for _ in range(length))

    return [Example(text(words), text(words), text(12)) for _ in range(count)]
