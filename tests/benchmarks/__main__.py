"""Prints each figure beside its target, and exits 1 on a miss. docs/figures.md has the method."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context

from tests.benchmarks.parts import ON_THE_EMULATOR, PARTS, TIMED, run_part
from tests.support import emulator


def results(names):
    # Spawned, because gRPC does not survive a fork.
    with ProcessPoolExecutor(mp_context=get_context("spawn"), max_tasks_per_child=1) as pool:
        yield from pool.map(run_part, [name for name in names if name not in TIMED])
    yield from map(run_part, [name for name in names if name in TIMED])


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    asked = {name.lower() for name in parser.parse_args().parts} or set(PARTS)
    if unknown := asked - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}; there are {', '.join(PARTS)}")
    misses = 0
    with ExitStack() as stack:
        if needing := sorted(asked & ON_THE_EMULATOR):
            if why := emulator.missing():
                parser.error(f"{', '.join(needing)} cannot run without the Firestore emulator: {why}")
            os.environ["FIRESTORE_EMULATOR_HOST"] = stack.enter_context(emulator.running())
        for name, figures, seconds in results([name for name in PARTS if name in asked]):
            print(f"{name} ({seconds:.0f} s)", *figures, "", sep="\n", flush=True)
            misses += sum(not figure.met for figure in figures)
    print(f"Targets missed: {misses}." if misses else "Every target is met.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
