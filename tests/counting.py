"""Counting torch's calls, to show on a CPU what a GPU would be asked to do."""

from collections import Counter

from torch.overrides import TorchFunctionMode


class CountedCalls(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        self.counts[getattr(function, "__name__", "")] += 1
        return function(*args, **kwargs or {})
