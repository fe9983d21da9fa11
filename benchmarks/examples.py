"""The finished example that each tab opens on, from a real run with the tab's defaults."""

import json

import core
from benchmarks.report import SHIPPED_RESULTS
from core.console import prepare_process
from core.models.names import SHIPPED
from core.probe.files import probe_rows
from demo.attack.jobs import SingleAttack
from demo.inputs import attack_examples, probe_examples, summary_examples
from demo.probe.jobs import Probing
from demo.summarize.jobs import Request, SideBySide


def main() -> None:
    prepare_process()
    article, text = summary_examples()[0], attack_examples()[0]
    request = Request(list(SHIPPED["summarizer"])[:2], checker=core.ScoreOptions.faithfulness_model)
    summaries = SideBySide(request, article["document"], article["reference"])
    attack = SingleAttack(text["victim"], core.AttackOptions(), text["text"], "", "", "")
    probing = Probing(list(SHIPPED["aspect"]), core.ProbeOptions(), probe_examples()[0]["text"])
    for job in (summaries, attack, probing):
        job.run()
    assert attack.best is not None
    examples = {
        "summarize": {"rows": summaries.rows(), "signatures": [*summaries.signatures.values()]},
        "attack": {
            "row": attack.row(),
            "importance": [[*span, weight] for span, weight in attack.best.importance.items()],
        },
        "probe": {"rows": probe_rows("1", probing.probes, "tagger"), "verdicts": probing.verdicts},
    }
    rounded = json.loads(json.dumps(examples), parse_float=lambda text: round(float(text), 4))
    (SHIPPED_RESULTS / "examples.json").write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    main()
