"""Make candidates and fine-tune: `python training/run.py --help`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Run as a script, Python puts this folder on the path, where the project's root is needed.
    folder = Path(__file__).resolve().parent
    sys.path = [str(folder.parent), *(p for p in sys.path if Path(p).resolve() != folder)]

    from training.cli import main

    main()
