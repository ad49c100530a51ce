"""What the command costs on a tiny file, beside the imports that it cannot avoid.

python -m benchmarks.command DATA_FOLDER  (the folder is not read)
"""

import statistics
import subprocess
import sys
import tempfile
import time

from .harness import arguments, print_table

BASELINE = "import sklearn.base, numba, pandas"
CASES = {
    "help": "--help",
    "archetypes": "archetypes example:iris -k 3 --scale",
    "choose-k": "archetypes example:iris --scale",
    "sparse-pca": "sparse-pca example:iris",
    "fuzzy": "fuzzy example:iris",
    "report": "archetypes example:iris -k 3 --scale --out out --overwrite",
}
ROUNDS = 3


def seconds(words, folder):
    started = time.perf_counter()
    subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    only = arguments(__doc__).only
    runs = {BASELINE: ["-c", BASELINE]} | {
        f"extremal {line}": ["-m", "extremal", *line.split()]
        for name, line in CASES.items()
        if name in only or not only
    }
    # The median sets aside a first round that compiles.
    with tempfile.TemporaryDirectory() as folder:
        rounds = [[seconds(words, folder) for words in runs.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print_table(
        "Whole processes, on iris",
        [
            {"run": f"`{name}`", "seconds": median, "× imports": median / medians[0]}
            for name, median in zip(runs, medians, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
