"""llama.cpp against our passes, on the CPU, with `small`'s model and the same numbers of tokens.

    pip install gguf; python benchmarks/peer.py      # with llama.cpp's programs on the PATH

Proposing is one context of 600 tokens and 8 samples of 24. Scoring is a pass over 512 tokens; we take logits for all of
them and llama.cpp only for the last, which favours it.
"""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import gguf
import torch
from speed import SAMPLES, TOKENS, seconds

from recover.models.language_model import LanguageModel
from recover.models.token_forest import ROOT, Forest
from recover.profile import load_profile
from recover.stages.propose import propose

CONTEXT, SCORED, REPEATS = 600, 512, 3
model = LanguageModel(load_profile("small").trainable_models[0], "cpu")


def write_gguf(path: Path) -> None:
    """Enough to time it: no tokenizer, and the rotary weights in transformers' order."""
    config, writer = model.network.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.network.named_parameters():
        writer.add_tensor(names.get_name(name, [".weight"]), weight.detach().float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def theirs(path: Path, context: int, tokens: int, samples: int) -> float:
    sizes = ["-npp", context, "-ntg", tokens, "-npl", ",".join([str(samples)] * REPEATS), "-pps", "-kvu", "-c", 2048]
    command = ["llama-batched-bench", "-m", path, "-t", torch.get_num_threads(), "--output-format", "jsonl", *sizes]
    run = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    lines = (run.stdout + run.stderr).splitlines()
    return min(json.loads(line)["t"] for line in lines if line.startswith('{"n_kv_max'))


def score() -> None:
    forest = Forest(model, 1)
    forest.logits_after([forest.trees[0].add(ROOT, range(SCORED))])


with tempfile.TemporaryDirectory() as folder, patch.object(model, "end_ids", set()):
    proposing = partial(propose, model, [list(range(CONTEXT))], SAMPLES - 1, TOKENS, 100, one_line=False)
    ours = [min(seconds(action) for _ in range(REPEATS)) for action in (proposing, score)]
    print(f"Ours            propose {ours[0]:.2f} s, score {ours[1]:.2f} s")
    write_gguf(whole := Path(folder, "f32.gguf"))
    for kind in ("BF16", "Q8_0"):
        subprocess.run(["llama-quantize", whole, path := Path(folder, kind), kind], capture_output=True, check=True)
        times = [theirs(path, CONTEXT, TOKENS, SAMPLES), theirs(path, SCORED, 1, 1)]
        print(
            f"llama.cpp {kind}  propose {times[0]:.2f} s, score {times[1]:.2f} s; we are {sum(times) / sum(ours):.2f}x"
        )
