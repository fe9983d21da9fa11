import json
import shutil
from dataclasses import replace

import pytest
import torch

import core
from core.models.seq2seq.model import Seq2Seq
from core.models.seq2seq.rules import allowed_log_probs
from core.models.seq2seq.search import Hypothesis
from core.summarize.guards import bans_for, pairs_within_words
from core.summarize.mending import Mended
from tests.tiny_models import VOCABULARY

DOCUMENT = "At the fair on the hill, Ana Holt sold goats. Bo Reed bought two and went home early."
INVENTED, FALSE, TRUE = "Ana Stone sold 7 goats.", "Bo Reed sold goats.", "Ana Holt sold goats."


@pytest.fixture
def beams(monkeypatch):
    """Give it each search's finished beams. It returns the rules that the searches get."""

    def script(*searches):
        waiting, used = list(searches), []

        def search(self, _sources, rules, *_watchers):
            used.extend(rules)
            return [[Hypothesis(self.target(text), 0) for text in waiting.pop(0)]]

        monkeypatch.setattr(Seq2Seq, "search", search)
        return used

    return script


@pytest.fixture
def judge(tmp_path):
    (tmp_path / "judge.py").write_text(
        "def judge(pairs): return [0.9 if 'Holt' in c else 0.3 * ('Bo' in c) for _, c in pairs]"
    )
    return f"{tmp_path / 'judge.py'}:judge"


def summarize(model, **options):
    return core.load_summarizer(model).summarize(DOCUMENT, core.SummaryOptions(**options))


def test_invented_names_and_numbers_are_passed_over_or_banned(tiny, beams):
    beams([INVENTED, TRUE], [INVENTED, TRUE])
    assert summarize(tiny["bart"]).text == INVENTED
    assert summarize(tiny["bart"], keep_to_source=True).text == TRUE
    used = beams([INVENTED], [TRUE])
    found = summarize(tiny["bart"], keep_to_source=True)
    assert found.text == TRUE and "keep_to_source:yes" in found.signature
    assert len(used[1].banned_sequences) > len(used[0].banned_sequences)
    beams(*[[INVENTED]] * 3)
    assert summarize(tiny["bart"], keep_to_source=True).text == INVENTED


def test_a_ban_is_the_shortest_opening_that_the_source_lacks():
    def encode(text):
        return list(text.encode())

    bans = bans_for(["Holm", "Holt"], encode("Ana Holt"), encode)
    assert list(map(bytes, bans)) == [b"Holm", b" Holm"]
    assert list(map(bytes, bans_for(["Hart"], encode("Ana Holt"), encode))) == [b"Ha", b" Ha"]


def test_a_supported_beam_wins_or_else_the_best_is_mended(tiny, beams, judge):
    beams([FALSE, TRUE, "Holt went."], [f"{TRUE} Bo Reed bought goats and went home."])
    found = summarize(tiny["bart"], prefer_supported=True, checker=judge)
    assert (found.text, found.notes) == (TRUE, []) and "judge.py" in found.signature
    found = summarize(tiny["bart"], prefer_supported=True, checker=judge, max_tokens=60)
    assert found.text == f"{TRUE} Bo Reed bought two and went home early."
    assert found.notes == ["Sentences of the draft that were mended: 1 replaced."]


def test_mending_keeps_to_the_length_limit(tiny, beams, judge):
    draft = f"{TRUE} Bo Reed went home."
    limit = len(core.load_summarizer(tiny["bart"]).model.target(draft)) + 1
    beams([draft], [draft])
    options = {"prefer_supported": True, "checker": judge}
    assert summarize(tiny["bart"], max_tokens=limit + 20, **options).text.endswith("early.")
    assert summarize(tiny["bart"], max_tokens=limit, **options).text == TRUE


def test_a_long_name_may_be_written_twice(tiny):
    model = core.load_summarizer(tiny["bart"]).model
    name = model.encode(" Zwyxqj")
    prefix = [*name, *model.encode(" and"), *name[:-1]]
    rules = replace(model.rules, no_repeat_ngram=3, min_length=0, max_length=99)
    free = replace(rules, repeatable=pairs_within_words("Ann Zwyxqj won.", model.encode))
    logits = torch.zeros(1, VOCABULARY)
    scores = [allowed_log_probs(logits, [prefix], [r])[0, name[-1]] for r in (rules, free)]
    assert [bool(score.isfinite()) for score in scores] == [False, True]


def test_a_draft_that_cannot_be_mended_gets_the_checks_own_verdict(tiny, beams, monkeypatch):
    """Mending's screen is stricter than the check, and must not contradict it on a card."""
    monkeypatch.setattr(
        "core.summarize.mending.Mender.best", lambda self: Mended(FALSE, 0, passes=False)
    )
    beams([FALSE], [FALSE])
    passed, doubted = (
        summarize(
            tiny["bart"], prefer_supported=True, checker=lambda pairs, s=support: [s] * len(pairs)
        )
        for support in (0.6, 0.4)
    )
    assert (passed.notes, passed.draft) == ([], FALSE)
    assert doubted.notes == ["The check doubts this summary, and it could not be mended."]


def test_a_model_can_turn_a_guard_on_and_its_user_can_turn_it_off(tiny, beams, tmp_path):
    folder = shutil.copytree(tiny["bart"], tmp_path / "model")
    settings = json.loads((config := folder / "generation_config.json").read_text())
    config.write_text(json.dumps({**settings, "keep_to_source": True}))
    beams([INVENTED, TRUE], [INVENTED, TRUE])
    assert summarize(folder).text == TRUE
    assert summarize(folder, keep_to_source=False).text == INVENTED
