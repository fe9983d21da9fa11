"""A user's own function, named as file.py:function."""

import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from core.errors import FunctionFailed, ModelError, SummLabError, first_line


class FileFunction:
    """The file runs at the first call, and not when it is named."""

    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = Path(path).expanduser(), name

    @property
    def revision(self) -> str:
        """A digest of the file. The function can still change through the data that it loads."""
        return hashlib.sha256(self._code).hexdigest()[:8]

    def load(self) -> Any:
        """Run the file, and return the function."""
        with self._running(ModelError):
            return self._function

    def __call__(self, inputs: Any) -> Any:
        function = self.load()
        with self._running(FunctionFailed):
            return function(inputs)

    @cached_property
    def _code(self) -> bytes:
        if not self.path.is_file():
            raise ModelError(f"There is no file {self.path}.")
        return self.path.read_bytes()

    @cached_property
    def _function(self) -> Any:
        # Compiled afresh, because Python's cached bytecode can miss a quick edit.
        module = ModuleType(f"{self.path.stem}_{self.revision}")
        module.__file__ = str(self.path.resolve())
        sys.modules[module.__name__] = module  # dataclasses and pickle look it up here
        if (folder := str(self.path.resolve().parent)) not in sys.path:
            sys.path.append(folder)  # for the files that it imports
        exec(compile(self._code, module.__file__, "exec"), vars(module))
        if not callable(function := getattr(module, self.name, None)):
            raise ModelError(f"{self.path} has no function named {self.name}.")
        return function

    @contextmanager
    def _running(self, failure: type[ModelError]) -> Iterator[None]:
        try:
            with redirect_stdout(sys.stderr):  # standard output is for results
                yield
        except (SummLabError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path.resolve())]
            where = f" at line {lines[-1]}" if lines else ""
            raise failure(
                f"{self.path} failed{where} with {type(error).__name__}: {first_line(error)}"
            ) from error
