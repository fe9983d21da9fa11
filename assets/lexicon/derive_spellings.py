"""Derive two lists from SCOWL's: python assets/lexicon/derive_spellings.py /usr/share/dict

words.txt.gz has every plain word of either spelling, with a capital if it is a name. spellings.tsv
pairs each American spelling with its British one. A word that both use, as "tire", has no pair.
"""

import argparse
import gzip
import re
from pathlib import Path

_TO_BRITISH = (
    ("or", "our"), (r"([iy])z(?=e|ing|a[bt])", r"\1s"), (r"(?<=[tb])er(?=s?$|piece)", "re"),
    (r"ense(?=s?$|less)", "ence"), (r"(?<=[aeiou])l(?=ed|ing|er|ous|or)", "ll"), ("gray", "grey"),
    ("cozy", "cosy"), ("skeptic", "sceptic"), ("llful", "lful"), ("mold", "mould"),
    (r"ll(?=s?$|ment)", "l"), ("jewelry", "jewellery"), ("pajama", "pyjama"),
)  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that of american-english and british-english")
    folder, here = parser.parse_args().folder, Path(__file__).parent
    american, british = (
        set(re.findall(r"(?m)^[A-Za-z][a-z]+$", (folder / f"{name}-english").read_text("utf-8")))
        for name in ("american", "british")
    )
    listed = "\n".join(sorted(american | british)) + "\n"
    (here / "words.txt.gz").write_bytes(gzip.compress(listed.encode(), mtime=0))
    only_british = british - american
    pairs = {
        word: other
        for word in sorted(filter(str.islower, american - british))
        for pattern, replacement in _TO_BRITISH
        if (other := re.sub(pattern, replacement, word)) in only_british
    }
    (here / "spellings.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs.items()))


if __name__ == "__main__":
    main()
