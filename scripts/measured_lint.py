"""For `compare.py`: lint the working directory with the copy of the linter in a given folder.

It prints the findings as JSON, and then a line with the cost. It must work with old revisions too.
"""

from __future__ import annotations

import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any


class StepCounter:
    """Adds up the work of the interpreters, which run one after another."""

    def __init__(self, interpreter: Any) -> None:
        self._steps = 0
        self._running: Any = None
        start = interpreter.__init__

        def counted(it: Any, *arguments: Any, **named: Any) -> None:
            self._steps = self.total()
            start(it, *arguments, **named)
            self._running = it

        def released(it: Any) -> None:
            """An interpreter that is released forgets its count."""
            if it is self._running:
                self._steps, self._running = self.total(), None
            release(it)

        interpreter.__init__ = counted
        if (release := getattr(interpreter, "release", None)) is not None:
            interpreter.release = released

    def total(self) -> int:
        return self._steps + (self._running.work if self._running else 0)


def main() -> None:
    folder = Path(sys.argv[1])
    sys.path.insert(0, str(folder))
    cli = importlib.import_module("torchlint_assert.cli")
    importlib.import_module("torchlint_assert.linter")
    [home] = folder.glob("torchlint_assert/*/interpreter.py")
    module = importlib.import_module(f"torchlint_assert.{home.parent.name}.interpreter")
    counter = StepCounter(module.Interpreter)
    try:
        cli.main(["check", "--isolated", "--no-cache", "--jobs", "1", "--output-format", "json"])
    finally:
        print(json.dumps({"steps": counter.total(), "CPU seconds": round(time.process_time())}))


if __name__ == "__main__":
    main()
