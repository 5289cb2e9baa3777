"""`python -m tests.judge --mixes 5000` compares our verdicts with those of `gh pr checks`, and counts each outcome."""

import argparse
import sys
from tempfile import TemporaryDirectory

from tests.judge.comparing import FALSELY_READY, UNEXPLAINED, compare

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mixes", type=int, default=300)
    parser.add_argument("--first", type=int, default=0)
    given = parser.parse_args()
    with TemporaryDirectory() as home:
        outcomes = compare(range(given.first, given.first + given.mixes), home)
    for outcome, seeds in sorted(outcomes.items()):
        print(f"{len(seeds):>6,} {outcome}, such as {seeds[:5]}")
    sys.exit(FALSELY_READY in outcomes or UNEXPLAINED in outcomes)
