"""How often each domain adapter states something unsupported, in its own domain."""

import argparse
from dataclasses import asdict
from pathlib import Path

import core
from benchmarks.report import SHIPPED_RESULTS, save_report
from core.console import prepare_process
from core.models.names import DOMAIN_MODELS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="A folder with xsum/test.*, and its like.")
    parser.add_argument("--limit", type=int, default=30)
    parser.add_argument("--out", type=Path, default=Path("runs/domains"))
    arguments = parser.parse_args()
    prepare_process()
    figures = {}
    for name in DOMAIN_MODELS:
        source = next(
            arguments.data.glob(f"{name.removeprefix('simmcs-').replace('-', '_')}/test.*")
        )
        found = core.compare_systems(
            source, arguments.out / name, models=name, metrics="faithfulness",
            limit=arguments.limit, score_options=core.ScoreOptions(faithfulness_baseline=False),
        )  # fmt: skip
        figures[name] = asdict(found.means[name]["any_unsupported"])
    signatures = found.to_dict()["signatures"]
    save_report(
        "domain_faithfulness", {**figures, "signatures": signatures}, folder=SHIPPED_RESULTS
    )


if __name__ == "__main__":
    main()
