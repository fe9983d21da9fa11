"""Our presets beside TextAttack's BERTAttackLi2020, taking turns on the same rows."""

import argparse
import json
import subprocess
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import core
from benchmarks.report import ratio_of_sums, save_report
from core.console import prepare_process
from core.data.reader import typical_rows
from core.data.records import read_records
from core.metrics.intervals import estimate
from core.models.names import weights_of
from core.text.function_words import STOP_WORDS
from core.text.labels import require_label

PRESETS = ("paper", "guarded", "everyday")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("python", help="that of an environment with TextAttack")
    parser.add_argument("--limit", type=int, default=20)
    parser.add_argument("--patience", type=int, default=60, help="TextAttack's seconds a row")
    arguments = parser.parse_args()
    prepare_process()
    victim = core.load_victim("sentiment")
    records = read_records(
        arguments.data,
        required=("text", "label"),
        optional=(),
        **typical_rows(arguments.data, arguments.limit),
    )
    rows = [(r.text or "", require_label(r.label, victim.labels)) for r in records]
    rows = [(t, n) for t, n in rows if victim.predict(t)[victim.labels[n]] > 0.5]
    settings = {**asdict(core.AttackOptions()), "victim": weights_of("sentiment", "victim")}
    settings |= {"stop_words": sorted(STOP_WORDS), "patience": arguments.patience}
    script = Path(__file__).with_name("textattack_peer.py")
    runs: dict[str, list[tuple[float, str]]] = {name: [] for name in ("textattack", *PRESETS)}
    pipe = subprocess.PIPE
    with subprocess.Popen([arguments.python, script], stdin=pipe, stdout=pipe, text=True) as peer:
        assert peer.stdin and peer.stdout
        print(json.dumps(settings), file=peer.stdin)
        for text, label in [("a good film", victim.labels.index("POSITIVE")), *rows]:
            print(json.dumps([text, label]), file=peer.stdin, flush=True)
            runs["textattack"].append(json.loads(peer.stdout.readline()))
            for preset in PRESETS:
                attack = core.attack_classifier(text, victim, core.AttackOptions(preset=preset))
                runs[preset].append((attack.seconds, attack.status))
    # The first row only warms up.
    times = {name: [seconds for seconds, _ in attacks[1:]] for name, attacks in runs.items()}
    figures = {
        name: {
            "seconds": asdict(estimate(times[name])),
            "speedup": ratio_of_sums(times["textattack"], times[name]),
            "outcomes": Counter(outcome for _, outcome in attacks[1:]),
        }
        for name, attacks in runs.items()
    }
    save_report("attack_speed", {**figures, "patience": arguments.patience})


if __name__ == "__main__":
    main()
