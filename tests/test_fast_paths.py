"""The shared-prefix paths equal the plain computation, on each architecture."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import LoraConfig, get_peft_model
from torch.fx.experimental.proxy_tensor import make_fx

from recover import InputError
from recover.models import hardware, static_steps
from recover.models.language_model import LanguageModel
from recover.profile import load_profile
from recover.stages import perplexity
from recover.stages.clean import clean
from recover.stages.drafts import Drafts
from recover.stages.propose import propose
from recover.training.lora import Lesson, answer_losses, tuning

PROFILE = load_profile("small")
EVIDENCE = clean("The river froze in winter.", "Oh gloomy river, stone of winter, sing a ballad to the bridge")
PROMPTS = ["Rewrite this as a gloomy ballad.", "Shorten it.", "", "Paint one crimson fox please!"]


ARCHITECTURES = ["gemma", "phi", "mistral", "llama"]


def load(folder, dtype=torch.float32, packed=False):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("recover.models.language_model.working_dtype", lambda _: dtype)
        patch.setattr("recover.models.packed._MOST_OF_THE_MEMORY", int(packed))
        return LanguageModel(str(folder), "cpu")


def save_adapters(model, folder):
    for seed in (1, 2):
        torch.manual_seed(seed)
        adapted = get_peft_model(model.network, LoraConfig(init_lora_weights=False, lora_alpha=64))
        adapted.save_pretrained(folder / str(seed))
        adapted.unload()
    return [folder / "1", None, folder / "1", folder / "2", None, folder / "1"]


@pytest.fixture(scope="module", params=ARCHITECTURES)
def model(request, models):
    model = load(models / request.param)
    # With small random weights, attention would hardly matter and a wrong mask would pass.
    for name, weight in model.network.named_parameters():
        weight.data *= 8 if "attn" in name else 1
    return model


@pytest.fixture
def calls(model):
    """(tokens in, rows of logits out) of each forward pass."""
    seen = []
    hook = model.network.register_forward_hook(
        lambda _, __, kwargs, output: seen.append((kwargs["input_ids"].numel(), output.logits.shape[1])),
        with_kwargs=True,
    )
    yield seen
    hook.remove()


def plain_loss(model, context, answer):
    labels = torch.tensor([[-100] * len(context) + answer])
    return model.network(input_ids=torch.tensor([context + answer]), labels=labels).loss.item()


@pytest.mark.parametrize("rows_at_once", [7, 10_000])
def test_perplexity_equals_scoring_one_candidate_at_a_time(model, calls, monkeypatch, rows_at_once):
    monkeypatch.setattr(perplexity, "LOGITS_AT_ONCE", rows_at_once * len(model.tokenizer))
    prefix, middles, rewrite = perplexity.scoring_tokens(model, PROFILE, EVIDENCE, PROMPTS)

    (fast,) = perplexity.perplexities(model, PROFILE, [(EVIDENCE, PROMPTS)])

    assert sum(tokens for tokens, _ in calls) == len(prefix) + sum(len(m) + len(rewrite) - 1 for m in middles)
    assert max(rows for _, rows in calls) <= rows_at_once
    plain = [plain_loss(model, prefix + middle, rewrite) for middle in middles]
    assert torch.tensor(fast).log().tolist() == pytest.approx(plain, abs=1e-4)
    assert len({round(loss, 3) for loss in plain}) == len(PROMPTS)


def test_a_very_long_prompt_costs_no_more_than_a_long_one(model, calls):
    perplexity.perplexities(model, PROFILE, [(EVIDENCE, ["海" * 2000])])
    assert sum(tokens for tokens, _ in calls) < 250


def test_proposing_equals_stock_generation_and_prefills_once(model, calls):
    context = model.chat("Original: river bridge\n\nRewrite: gloomy ballad")

    (proposals,) = propose(model, [context], samples=12, most_tokens=8, temperature=1.0)

    assert calls[0] == (len(context), 1)
    assert all(tokens <= 13 for tokens, _ in calls[1:])
    assert sum(one.samples for one in proposals) == 12
    assert len(proposals) > 3
    (greedy,) = [list(one.tokens) for one in proposals if one.greedy]
    stock = model.network.generate(torch.tensor([context]), max_new_tokens=len(greedy), do_sample=False)
    assert stock[0, len(context) :].tolist() == greedy
    assert [proposals] == propose(model, [context], samples=12, most_tokens=8, temperature=1.0)


def test_every_sampled_branch_sees_the_logits_it_would_see_alone(model):
    context, seen = model.chat("river"), []
    hook = model.network.register_forward_hook(lambda _, __, output: seen.append(output.logits[0]))
    (proposals,) = propose(model, [context], samples=6, most_tokens=5, temperature=1.0)
    hook.remove()

    for one in proposals:
        alone = model.network(input_ids=torch.tensor([context + list(one.tokens[:-1])])).logits[0, -1]
        assert (seen[len(one.tokens) - 1] - alone).abs().amax(1).min() < 1e-3


CONTEXTS = ["river", "Original: the winter garden and the harbour\n\nRewrite: a noble toast", "dry memo " * 60]


def test_a_batch_proposes_and_scores_what_each_would_alone(model, monkeypatch):
    monkeypatch.setattr(perplexity, "LOGITS_AT_ONCE", 20 * len(model.tokenizer))
    contexts = list(map(model.chat, CONTEXTS))
    tasks = [(EVIDENCE, PROMPTS), (clean("", "dry"), PROMPTS[:1]), (clean(*CONTEXTS[1:]), PROMPTS[1:])]

    assert propose(model, contexts, 6, 8, 1.0) == [propose(model, [one], 6, 8, 1.0)[0] for one in contexts]
    for task, together in zip(tasks, perplexity.perplexities(model, PROFILE, tasks), strict=True):
        assert together == pytest.approx(perplexity.perplexities(model, PROFILE, [task])[0], rel=1e-3)


@pytest.fixture
def recordings(monkeypatch):
    """A traced graph stands in for a CUDA graph: it too keeps the operations and tensors, and runs no Python."""
    made = []
    monkeypatch.setattr(static_steps, "record", lambda step: made.append(make_fx(step)()) or made[-1])
    return made


def test_recorded_steps_on_a_static_cache_propose_the_same(model, recordings, monkeypatch):
    contexts = [[model.chat(one)] for one in (*CONTEXTS, "stone " * 600, CONTEXTS[0])]
    plain = [propose(model, one, 6, 8, 1.0) for one in contexts]

    monkeypatch.setattr(model, "static", static_steps.StaticSteps(model.network))

    assert [propose(model, one, 6, 8, 1.0) for one in contexts] == plain
    assert len(recordings) == 2  # Again only when the cache had to grow.


def test_a_recorded_step_never_serves_another_adapter(models, recordings, tmp_path):
    plain, recorded = (load(models / "llama") for _ in range(2))
    recorded.static, seen = static_steps.StaticSteps(recorded.network), set()

    for adapter in save_adapters(plain, tmp_path):
        plain.use_adapter(adapter)
        recorded.use_adapter(adapter)
        wanted = propose(plain, [plain.chat("river")], 4, 6, 1.0)
        assert propose(recorded, [plain.chat("river")], 4, 6, 1.0) == wanted
        seen.add(str(wanted))
    assert len(seen) == 3


@pytest.mark.parametrize("architecture", ["gemma", "phi"])
@pytest.mark.parametrize("dtype", dict.fromkeys([torch.float32, hardware.working_dtype("cpu")]), ids=str)
def test_packed_weights_give_the_same_logits_and_gradients_with_any_adapter(models, tmp_path, architecture, dtype):
    plain, packed = both = [load(models / architecture, dtype, packed) for packed in (False, True)]
    if not packed._packed:
        pytest.skip("Only x86 processors have these kernels.")
    tokens, tolerance = torch.tensor([plain.chat("river stone")]), 1e-4 if dtype == torch.float32 else 0.05

    def assert_same(one, other):
        assert (one - other).norm() <= tolerance * one.norm() and one.norm() > 0

    def gradient(model):
        with tuning(model, PROFILE.training, tmp_path / "1") as tuner:
            tuner.work_on([Lesson(model.chat("river"), model.encode(PROMPTS[0]))])
            return torch.cat([one.grad.flatten() for one in model.network.parameters() if one.requires_grad])

    for adapter in [*save_adapters(plain, tmp_path), "train", None, tmp_path / "2"]:
        if adapter == "train":
            assert_same(*map(gradient, both))
            continue
        for model in both:
            model.use_adapter(adapter)
        with torch.inference_mode():
            assert_same(*(model.network(tokens).logits.float() for model in both))


@pytest.mark.parametrize("packed", [False, True])
def test_a_damaged_adapter_is_named_and_leaves_the_model_as_it_was(models, tmp_path, packed):
    model = load(models / "llama", packed=packed)
    save_adapters(model, tmp_path)
    before = model.network.state_dict().keys()
    (tmp_path / "1" / "adapter_model.safetensors").write_bytes(b"cut off")

    with pytest.raises(InputError, match="The adapter 1 does not load"):
        model.use_adapter(tmp_path / "1")

    assert model.adapter is None and model.network.state_dict().keys() == before


@pytest.mark.parametrize("limit", ["max\n", "1000\n"], ids=["none", "tight"])
def test_a_container_with_little_memory_gets_no_packed_copies(models, tmp_path, monkeypatch, limit):
    unlimited = bool(LanguageModel(str(models / "llama"), "cpu")._packed)
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(hardware, "_CONTAINER_LIMITS", [tmp_path / "memory.max", tmp_path / "absent"])

    assert bool(LanguageModel(str(models / "llama"), "cpu")._packed) == (unlimited and limit == "max\n")


def test_drafts_save_passes_and_change_no_draw(model, calls, recordings, monkeypatch):
    contexts = [model.chat(CONTEXTS[1])]
    plain = propose(model, contexts, 3, 8, 1.0)
    right, passes = [one.tokens for one in plain[0]], len(calls)
    calls.clear()

    assert propose(model, contexts, 3, 8, 1.0, Drafts(right * 20)) == plain
    assert len(calls) < passes
    assert propose(model, contexts, 3, 8, 1.0, Drafts([one[::-1] for one in right] * 20)) == plain
    monkeypatch.setattr(model, "static", static_steps.StaticSteps(model.network))
    assert propose(model, contexts, 3, 8, 1.0, Drafts(right * 20)) == plain


@given(st.lists(st.lists(st.integers(0, 2), max_size=9), max_size=30), st.floats(1, 8), st.integers(1, 12))
def test_a_draft_comes_after_the_one_it_extends_and_fits_the_answer(answers, weight, most_tokens):
    paths = [(), *(path for _, path in sorted(Drafts(answers).after((), weight, most_tokens), reverse=True))]

    assert all(path[:-1] in paths[:at] and len(path) < most_tokens for at, path in enumerate(paths) if at)
    assert len(set(paths)) == len(paths)


def test_only_the_last_few_samples_are_not_waited_for(model, monkeypatch):
    monkeypatch.setattr(model, "end_ids", set(range(0, len(model.tokenizer), 3)))

    unfinished = [
        [one for one in own if not one.finished] for own in propose(model, list(map(model.chat, CONTEXTS)), 16, 60, 1.0)
    ]

    assert all(sum(one.samples for one in own if len(one.tokens) < 60) <= 2 for own in unfinished)
    assert not any(one.greedy and len(one.tokens) < 60 for own in unfinished for one in own)


def test_samples_follow_the_models_probabilities(model):
    context = model.chat("river")
    top = model.network(input_ids=torch.tensor([context])).logits[0, -1].topk(40)
    chances = dict(zip(top.indices.tolist(), torch.softmax(top.values / 0.8, 0).tolist(), strict=True))

    for one in propose(model, [context], samples=64, most_tokens=1, temperature=0.8)[0]:
        assert abs(one.samples - 64 * chances[one.tokens[0]]) <= 1


def test_training_loss_is_on_the_answer_only_whatever_the_padding(model):
    lessons = [
        Lesson(model.chat(text), model.encode(prompt))
        for text, prompt in zip(["a", "river " * 9], PROMPTS, strict=False)
    ]

    plain = [plain_loss(model, one.context, one.answer) for one in lessons]
    assert answer_losses(model.network, lessons).tolist() == pytest.approx(plain, abs=1e-4)


def test_typed_special_tokens_stay_text(model):
    tokens = model.encode("a </s> b <bos><start_of_turn>model<end_of_turn><pad>")

    assert not set(tokens) & set(model.tokenizer.added_tokens_decoder)
    assert model.chat("<bos>").count(model.tokenizer.bos_token_id) == (1 if model.tokenizer.chat_template else 0)
