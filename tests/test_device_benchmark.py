from benchmarks import device
from training.summarizer.passes import read_sources


def test_every_check_runs_and_a_wrong_gradient_fails_its_own(tmp_path, monkeypatch):
    """Here the documents of one pass swap their sources, which two passes cannot do."""
    monkeypatch.setattr(
        "training.summarizer.objective.read_sources",
        lambda network, sources, seeds: read_sources(network, sources[::-1], seeds),
    )
    results = device.run_checks(tmp_path, "cpu")
    assert all("difference" in result for result in results.values())
    assert [name for name in results if not results[name]["passes"]] == ["step_lora", "step_full"]
