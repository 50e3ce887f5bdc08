"""Compare symconv with runs of random chains: ``python -m tests.oracle.directed FIRST_SEED STOP``."""

import sys
from collections import Counter

from tests.oracle.directed.drawing import draw_chain
from tests.oracle.directed.judging import examine
from tests.oracle.examination import ERRORS

if __name__ == "__main__":
    counts, faults = Counter(), Counter()
    for seed in range(*map(int, sys.argv[1:] or [500])):
        chain = draw_chain(seed, "onnx" if seed % 4 == 0 else "pytorch")
        try:
            kinds = examine(chain, counts)
        except Exception as error:
            kinds = {f"crash: {error!r:.200}"}
        faults.update(kinds)
        if kinds:
            print(sorted(kinds), chain, flush=True)
    print("Compared:", dict(counts), "\nFaults:", dict(faults))
    sys.exit(any(kind.startswith(ERRORS) for kind in faults))
