"""A toy world that tiny real models learn in seconds, and those models: true architectures with random weights."""

import itertools
import json
import random
from dataclasses import asdict

import torch
import transformers
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from recover import Example

MOODS = ["gloomy", "cheerful", "furious", "polite", "sleepy", "noble", "silly", "tense", "warm", "dry"]
FORMS = ["ballad", "memo", "riddle", "sermon", "tweet", "recipe", "lecture", "diary", "toast", "fable"]
COLOURS = ["crimson", "azure", "golden", "violet", "black", "emerald", "pink", "white", "brown", "grey", "lime", "tan"]
ANIMALS = ["fox", "whale", "sparrow", "tiger", "mouse", "donkey", "lizard", "bee", "camel", "owl", "pig", "swan"]
NOUNS = ["river", "bridge", "market", "train", "garden", "letter", "winter", "school", "engine", "harbour", "stone"]
BALLAD, MEMO = "Rewrite this as a gloomy ballad.", "Rewrite this as a cheerful memo."
GEMMA_CHAT = (
    "{{ bos_token }}{% for m in messages %}<start_of_turn>{{ m.role }}\n{{ m.content | trim }}<end_of_turn>\n"
    "{% endfor %}{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}"
)


def rows(template, firsts, seconds, repeats=1, seed=0):
    """Each rewrite shows the two words that its prompt asks for."""
    draw = random.Random(f"{template}{seed}")
    result = []
    for first, second in list(itertools.product(firsts, seconds)) * repeats:
        original = " ".join(draw.choices(NOUNS, k=6))
        result.append(Example(original, f"{original.split()[0]} {first} {second}", template.format(first, second)))
    return result


def stage1_rows(repeats=3, seed=0):
    return rows("Rewrite this as a {} {}.", MOODS, FORMS, repeats, seed)


def team_rows(repeats=2, seed=0):
    return rows("Paint one {} {} please!", COLOURS, ANIMALS, repeats, seed)


def pairs_of(prompt, count):
    wanted = [row for row in stage1_rows(count, seed=4) if row.rewrite_prompt == prompt]
    return [(row.original_text, row.rewritten_text) for row in wanted]


def write_rows(path, examples):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(asdict(example)) + "\n" for example in examples))
    return path


def tokenizer(chat_template=None):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    specials = ["<pad>", "</s>", "<bos>", "<start_of_turn>", "<end_of_turn>"]
    texts = [text for row in stage1_rows() + team_rows() for text in asdict(row).values()]
    texts += ["Original: Rewrite: Instruction? Instruct: Output:\nuser\nmodel"] * 50
    trainer = trainers.BpeTrainer(special_tokens=specials, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    core.train_from_iterator(texts, trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", eos_token="</s>", bos_token="<bos>", chat_template=chat_template
    )


ARCHITECTURES = {
    "gemma": (transformers.GemmaConfig, {"num_key_value_heads": 1, "head_dim": 32, "tie_word_embeddings": False}),
    "gemma-7b": (transformers.GemmaConfig, {"num_key_value_heads": 4, "head_dim": 32}),
    "phi": (transformers.PhiConfig, {"partial_rotary_factor": 0.5}),
    "mistral": (transformers.MistralConfig, {"num_key_value_heads": 2, "sliding_window": 4096}),
    "llama": (transformers.LlamaConfig, {"num_key_value_heads": 2}),
}


def save_language_model(folder, architecture):
    words = tokenizer(None if architecture == "phi" else GEMMA_CHAT)
    config_class, own = ARCHITECTURES[architecture]
    shape = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = config_class(vocab_size=len(words), pad_token_id=0, eos_token_id=1, bos_token_id=2, **shape, **own)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # LoRA leaves the output layer alone, and at its usual scale no token could become likely.
    torch.nn.init.normal_(model.get_output_embeddings().weight, std=0.3)
    model.save_pretrained(folder)
    words.save_pretrained(folder)


def save_encoder(folder):
    words = tokenizer()
    torch.manual_seed(0)
    config = transformers.T5Config(vocab_size=len(words), d_model=96, d_kv=16, d_ff=32, num_layers=1, num_heads=2)
    transformers.T5EncoderModel(config).save_pretrained(folder)
    words.model_max_length = 256
    words.save_pretrained(folder)
    SentenceTransformer(str(folder), device="cpu").save(str(folder))


def write_profile(path, root, proposers=("llama",), scorer="llama", extra=""):
    path.write_text(
        f"""
        encoder = '{root / "encoder"}'
        scorer = '{root / scorer}'
        version = '{root / "version"}'
        data = '{root / "data"}'
        answer_tokens = 12
        {extra}
        proposers = [{", ".join(f"{{model = '{root / name}', samples = 4, shots = 2}}" for name in proposers)}]
        [training]
        learning_rate = 5e-3
        layer_share = 1
        passes = 12
        batch_size = 16
        validation_rows = 30
        """
    )
    return path
