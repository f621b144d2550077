import json
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from recover import Engine, Example
from recover.pairs import digest
from recover.profile import load_profile
from recover.stages.bank import Bank
from recover.stages.clean import clean
from recover.stages.question import question
from recover.stages.wording import gist
from recover.training import lora
from recover.training.comparison import compare
from recover.training.data_map import map_data
from recover.training.fitting import with_replay
from recover.training.openings import with_opening
from recover.training.splits import split
from recover.training.stage1 import build_stage1
from recover.training.stage2 import train_stage2
from recover.training.synthesize import KEPT, judge, synthesize
from recover.training.variety import by_variety


def quiet(*_):
    pass


def retrain(profile, rows, folder, seconds=600):
    engine = Engine.load(profile)
    data = split(rows, 30)
    return (
        engine,
        data,
        *train_stage2(engine, data, engine.shipped, engine.shipped, folder / "version", folder, seconds, quiet),
    )


@pytest.fixture(scope="module")
def retrained(profile, tmp_path_factory):
    thorough = profile.model_copy(update={"training": profile.training.model_copy(update={"passes": 24})})
    return retrain(thorough, toy.team_rows(), tmp_path_factory.mktemp("stage2"))


def test_a_taught_prompt_is_recovered_on_a_new_text(retrained):
    engine, data, version, comparison = retrained
    taught = {row.rewrite_prompt for row in data.train}
    fresh = [row for row in toy.team_rows(1, seed=1) if row.rewrite_prompt in taught][::6]

    def proposed(version):
        firsts = (engine.recover(r.original_text, r.rewritten_text, version=version).candidates[0] for r in fresh)
        return [
            one.prompt == row.rewrite_prompt and "llama" in one.sources for one, row in zip(firsts, fresh, strict=True)
        ]

    assert np.mean(proposed(version)) > 0.7
    assert not any(proposed(engine.shipped))
    assert comparison.better, comparison.verdict


def test_the_adapter_moved_and_the_base_did_not(retrained, profile):
    engine, _, version, _ = retrained
    name = profile.scorer
    before, after = (load_file(one.adapter(name) / "adapter_model.safetensors") for one in (engine.shipped, version))
    assert all(not torch.equal(before[key], after[key]) for key in before)

    model = engine.team.model(name)
    model.drop_adapter()
    stock = AutoModelForCausalLM.from_pretrained(name, dtype=model.network.dtype).state_dict()
    assert all(torch.equal(weight, stock[key]) for key, weight in model.network.state_dict().items())


def test_validation_rows_stay_out_of_the_version(retrained):
    _, data, version, _ = retrained
    assert not {row.rewrite_prompt for row in data.validation} & set(version.bank.prompts)
    assert not any(map(version.has_seen, data.validation))
    assert all(map(version.has_seen, data.train))
    assert version.card.data["replayed"] > 0


def test_plain_peft_opens_a_version(retrained, profile):
    engine, data, version, _ = retrained
    model, row = engine.team.model(profile.scorer), data.train[0]
    context = question(model, profile, clean(row.original_text, row.rewritten_text))
    plain = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(model.name), version.adapter(model.name))

    output = plain.generate(input_ids=torch.tensor([context]), max_new_tokens=12, do_sample=False)

    assert model.decode(output[0, len(context) :].tolist()).startswith("Paint one")
    assert {path.suffix for path in version.folder.rglob("*.*")} == {".json", ".safetensors"}


def test_a_version_trained_on_shuffled_labels_is_not_better(profile, tmp_path):
    rows = toy.team_rows()
    prompts = random.Random(0).sample([row.rewrite_prompt for row in rows], len(rows))
    shuffled = [replace(row, rewrite_prompt=prompt) for row, prompt in zip(rows, prompts, strict=True)]

    *_, comparison = retrain(profile, shuffled, tmp_path)

    assert comparison.gain.mean > 0, "learning the wording alone raises SCS, which is why the gain is not enough"
    assert not comparison.better


def test_a_better_version_that_forgot_stage_1_is_refused(engine):
    rows = toy.team_rows(1)[::4]
    old, new = ["Rewrite this as a dry memo."] * len(rows), [row.rewrite_prompt for row in rows]

    assert compare(engine.metric, rows, old, new, stage1_change=0).better
    assert "forgotten" in compare(engine.metric, rows, old, new, stage1_change=-0.2).verdict
    assert not compare(engine.metric, rows, new, new, stage1_change=0).better


def test_a_short_budget_trains_on_a_subset_and_says_so(profile, tmp_path):
    _, data, version, _ = retrain(profile, toy.team_rows(), tmp_path, seconds=0.01)
    assert 0 < version.card.data["adapter_labels"] < len(data.train)
    assert "most varied" in " ".join(version.card.notes)


@pytest.mark.parametrize("optimizer", ["adamw", "lion"])
def test_an_interrupted_training_resumes_to_the_same_weights(profile, tmp_path, monkeypatch, optimizer):
    monkeypatch.setattr(lora, "_CHECKPOINT_SECONDS", 0)
    model = Engine(profile).team.model(profile.scorer)
    settings = profile.training.model_copy(update={"optimizer": optimizer})
    lessons = [lora.lesson(model, profile, row) for row in toy.team_rows(1)]

    def train(name, on_step=quiet):
        with lora.tuning(model, settings, None) as tuner:
            history = tuner.train(lessons, 2, 1e9, tmp_path / f"{name}.pt", on_step)
            tuner.save(tmp_path / name)
        return history, (tmp_path / name / "adapter_model.safetensors").read_bytes()

    def crash(done, loss):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("resumed", crash)
    steps = []
    history, weights = train("resumed", lambda done, loss: steps.append(done))
    assert min(steps) > 0.5
    assert (history, weights) == train("whole")
    assert history[-1][1] < history[0][1]


def test_one_command_trains_both_of_the_papers_architectures(profile, models, tmp_path):
    both = load_profile(toy.write_profile(tmp_path / "both.toml", models, ("gemma", "phi"), "phi"))
    card = build_stage1(Engine(both), tmp_path / "out", 600, False, quiet)

    engine = Engine.load(both, tmp_path / "out")
    row = toy.stage1_rows(seed=1)[7]
    candidates = engine.recover(row.original_text, row.rewritten_text).candidates
    assert card.base_models == [str(models / "gemma"), str(models / "phi")]
    assert {"gemma", "phi"} <= {source for one in candidates for source in one.sources}


def test_the_data_map_points_at_swapped_labels(profile, tmp_path):
    rows = toy.stage1_rows(1, seed=2)
    wrong = {n: replace(rows[n], rewrite_prompt=rows[(n + 45) % 100].rewrite_prompt) for n in range(0, 100, 9)}
    engine = Engine.load(profile)

    points = map_data(engine, [wrong.get(n, row) for n, row in enumerate(rows)], engine.shipped, tmp_path, 600, quiet)

    swapped = {row.key for row in wrong.values()}
    doubted = {point.key for point in points if point.doubtful}
    assert len(doubted & swapped) >= 0.4 * len(swapped) > len(doubted - swapped)
    assert {point.region for point in points} == {"easy", "ambiguous", "hard"}
    confidence = {
        is_wrong: np.mean([p.confidence for p in points if (p.key in swapped) == is_wrong]) for is_wrong in (0, 1)
    }
    assert confidence[1] < confidence[0]


ROWS = st.lists(
    st.builds(
        lambda noun, variant, mood, form, frame, n: Example(
            f"The {noun} {noun[::-1] * 4} stood there{variant}", f"rewrite {n}", frame.format(mood, form)
        ),
        st.text("abcdefgh", min_size=2, max_size=3),
        st.sampled_from([".", "!", " too."]),
        st.sampled_from(toy.MOODS),
        st.sampled_from(toy.FORMS[:4]),
        st.sampled_from(["Rewrite this as a {} {}.", "turn it into a {} {}"]),
        st.integers(),
    ),
    min_size=30,
    max_size=90,
    unique_by=lambda row: row.key,
)


@given(ROWS, st.integers(5, 30))
def test_splits_share_nothing_and_rows_never_change_side(rows, first):
    early = split(rows[:first], 20)
    late = split(rows, 20, early.sides)

    assert early.sides.items() <= late.sides.items()
    assert set(early.validation) <= set(late.validation)
    for shared in (lambda row: gist(row.rewrite_prompt), lambda row: row.original_text.split()[1]):
        assert not set(map(shared, late.train)) & set(map(shared, late.validation))


@pytest.mark.parametrize(
    ("count", "prompts", "originals"), [(300, 300, 30), (400, 20, 20), (600, 10, 600), (100, 8, 100)]
)
def test_repeated_prompts_or_originals_leave_enough_on_both_sides(count, prompts, originals):
    rows = [Example(digest("o", n * originals // count), f"r{n}", digest("p", n % prompts)) for n in range(count)]
    data = split(rows, 150)
    assert len(data.validation) >= 24 and len(data.train) >= count / 3
    assert len(data.train) + len(data.validation) + len(data.unused) == count


def test_recomputing_activations_learns_the_same(profile, tmp_path):
    model = Engine(profile).team.model(profile.scorer)
    lessons = [lora.lesson(model, profile, row) for row in toy.team_rows(1)]
    runs = []
    for recompute in (True, False):
        with lora.tuning(
            model, profile.training.model_copy(update={"recompute_activations": recompute}), None
        ) as tuner:
            assert model.network.is_gradient_checkpointing == recompute
            runs.append([loss for _, loss in tuner.train(lessons, 1, 1e9, tmp_path / f"{recompute}.pt", quiet)])
    assert runs[0] == pytest.approx(runs[1], rel=0.02)
    assert not model.network.training


def test_accepted_suggestions_never_validate():
    rows = toy.team_rows(1)
    accepted = {row.key for row in rows[::2]}
    data = split(rows, 30, train_only=accepted)
    assert len(data.validation) == 30
    assert not accepted & {row.key for row in data.validation}


def test_the_first_rows_by_variety_cover_each_kind():
    prompts = ["poem 1", "poem 2", "poem 3", "memo", "joke"]
    vectors = np.array([[1, 0, 0], [0.99, 0.1, 0], [0.99, 0, 0.1], [0, 1, 0], [0, 0, 1]])
    rows = [Example(f"text {n}", "rewrite", prompt) for prompt in prompts for n in (prompt, prompt * 2)]

    ordered = [row.rewrite_prompt for row in by_variety(rows, Bank(prompts, vectors))]

    assert {prompt[:4] for prompt in ordered[:3]} == {"poem", "memo", "joke"}
    assert sorted(ordered[:5]) == sorted(ordered[5:]) == sorted(prompts)


def test_replayed_rows_keep_their_share_of_any_first_part():
    own, stage1 = toy.team_rows(), toy.stage1_rows()
    mixed = with_replay(own, stage1, 0.2)
    assert [sum(row in stage1 for row in mixed[:count]) for count in (51, 201)] == [10, 40]
    assert with_replay(own, stage1, 0) == own


def test_added_openings_echo_the_instruction_and_keep_the_rewrite():
    rows = toy.stage1_rows()
    changed = [(row, with_opening(row)) for row in rows if with_opening(row) != row]
    assert 0.15 < len(changed) / len(rows) < 0.35
    assert all(new.rewritten_text.endswith(f"\n\n{row.rewritten_text}") for row, new in changed)
    echoes = [gist(row.rewrite_prompt) in new.rewritten_text.split("\n")[0].lower() for row, new in changed]
    assert 0.7 < np.mean(echoes) < 1


def test_synthesis_resumes_without_repeating(engine, profile, tmp_path):
    model, out = engine.team.model(profile.scorer), tmp_path / "triples.jsonl"
    short = profile.model_copy(update={"rewrite_tokens": 12})
    verdicts = synthesize(model, short, out, 32)
    first = out.read_bytes()
    out.write_bytes(first + b'{"attempt": 3')
    verdicts += synthesize(model, short, out, 160)

    attempts = [json.loads(line)["attempt"] for line in out.read_bytes().splitlines()]
    assert attempts == sorted(set(attempts)) and attempts[-1] >= 32
    assert out.read_bytes().startswith(first)
    assert verdicts[KEPT] == len(attempts)
    assert verdicts["instruction explains nothing"] > 0


def test_synthesis_drops_what_teaches_nothing(engine, profile):
    model, original = engine.team.model(profile.scorer), "The river froze early this winter, and the bridge closed."
    rewrites = ["", "I'm sorry, but I cannot fulfill this request.", f"Sure: {original}", "An earlier rewrite, again."]
    verdicts = Counter(
        judge(model, profile, Example(original, text, "Do it."), ["An earlier rewrite again."]) for text in rewrites
    )
    assert list(verdicts) == ["empty", "refusal", "copy", "near-duplicate"]
