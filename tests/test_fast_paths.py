"""The shared-prefix paths equal the plain computation, on each architecture."""

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.fx.experimental.proxy_tensor import make_fx

from recover.models import static_steps
from recover.models.language_model import LanguageModel
from recover.profile import load_profile
from recover.stages import perplexity
from recover.stages.clean import clean
from recover.stages.propose import propose
from recover.training.lora import Lesson, answer_losses

PROFILE = load_profile("small")
EVIDENCE = clean("The river froze in winter.", "Oh gloomy river, stone of winter, sing a ballad to the bridge")
PROMPTS = ["Rewrite this as a gloomy ballad.", "Shorten it.", "", "Paint one crimson fox please!"]


@pytest.fixture(scope="module", params=["gemma", "phi", "mistral", "llama"])
def model(request, models):
    model = LanguageModel(str(models / request.param), "cpu")
    model.network.float()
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
    plain, recorded = (LanguageModel(str(models / "llama"), "cpu") for _ in range(2))
    for seed in (1, 2):
        torch.manual_seed(seed)
        adapted = get_peft_model(plain.network, LoraConfig(init_lora_weights=False, lora_alpha=64))
        adapted.save_pretrained(tmp_path / str(seed))
        adapted.unload()
    recorded.static, seen = static_steps.StaticSteps(recorded.network.float()), set()
    plain.network.float()

    for adapter in (tmp_path / "1", None, tmp_path / "1", tmp_path / "2", None, tmp_path / "1"):
        plain.use_adapter(adapter)
        recorded.use_adapter(adapter)
        wanted = propose(plain, [plain.chat("river")], 4, 6, 1.0)
        assert propose(recorded, [plain.chat("river")], 4, 6, 1.0) == wanted
        seen.add(str(wanted))
    assert len(seen) == 3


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
