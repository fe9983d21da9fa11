from benchmarks import device, gpu
from core.models.hardware import Hardware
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


def test_every_job_of_the_gpu_benchmark_agrees_and_is_timed(tmp_path, monkeypatch):
    monkeypatch.setenv("SUMMLAB_PADDED", "1")

    def judge(job):
        return gpu.agreement(job) | gpu.race(job, "cpu", rounds=2)

    figures = gpu.measure(tmp_path, gpu.TINY, Hardware("cpu", "fp32"), judge)
    passes = {name: found.get("passes") for name, found in figures.items()}
    assert passes == dict.fromkeys(gpu.JOBS, True) | {"16_candidates": None}
    assert all(found["speedup"]["ratio"] > 0 for found in figures.values())
