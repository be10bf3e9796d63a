"""Print each ratio from one core, first as the libraries choose and then held to AVX2."""

import argparse
import os
import subprocess
import sys

from threadpoolctl import threadpool_limits

from benchmarks.figures import markdown, markdown_row, table
from benchmarks.speed.instructions import held_to_avx2, in_use
from benchmarks.speed.ratios import GROUPS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; by default all")
    parser.add_argument("--once", action="store_true", help="leave out the run held to AVX2")
    asked = parser.parse_args()
    if strangers := set(asked.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(strangers))}")
    used = in_use()
    print(markdown(("this run's", *used), [("instructions", *used.values())]), end="\n\n")
    print(table([]))
    with threadpool_limits(1):
        for group in asked.groups or GROUPS:
            for figure in GROUPS[group]():
                print(markdown_row(figure.row()), flush=True)
    if not asked.once:
        print(flush=True)
        again = [sys.executable, "-m", "benchmarks.speed", "--once", *asked.groups]
        subprocess.run(again, env=os.environ | held_to_avx2(), check=True)


if __name__ == "__main__":
    main()
