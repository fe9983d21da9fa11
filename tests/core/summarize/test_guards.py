import json
import shutil

import pytest

import core
from core.summarize.engine.model import Seq2Seq
from core.summarize.engine.search import Hypothesis
from core.summarize.guards import bans_for

DOCUMENT = "Ana Holt sold 3 goats at the fair on the hill. Bo Reed bought two and went home early."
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


def test_the_first_supported_beam_wins_or_else_the_least_doubted(tiny, beams, judge):
    beams([FALSE, TRUE, "Holt went."], [INVENTED, FALSE])
    found = summarize(tiny["bart"], prefer_supported=True, checker=judge)
    assert (found.text, found.notes) == (TRUE, []) and "judge.py" in found.signature
    found = summarize(tiny["bart"], prefer_supported=True, checker=judge)
    assert (found.text, found.notes) == (FALSE, ["No draft passed the faithfulness check."])


def test_a_model_can_turn_a_guard_on_and_its_user_can_turn_it_off(tiny, beams, tmp_path):
    folder = shutil.copytree(tiny["bart"], tmp_path / "model")
    settings = json.loads((config := folder / "generation_config.json").read_text())
    config.write_text(json.dumps({**settings, "keep_to_source": True}))
    beams([INVENTED, TRUE], [INVENTED, TRUE])
    assert summarize(folder).text == TRUE
    assert summarize(folder, keep_to_source=False).text == INVENTED
