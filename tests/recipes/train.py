"""The train.py of the recipes. With TRAIN_FAILS, rank 1 fails in the first attempt."""

import json
import os
import sys
import time
from pathlib import Path

from work import work


def rank_0_has_reported():
    reports = (json.loads(path.read_text()) for path in Path().glob("job-0*.json"))
    return any(pool["allocations"] == 11 for report in reports for pool in report["pools"])


rank = int(os.environ["RANK"])
work(rank + 1)

if "TRAIN_FAILS" in os.environ and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    # Rank 0 runs until torchrun stops it. Rank 1 fails once that can't cut rank 0's work short.
    while rank == 0 or not rank_0_has_reported():
        time.sleep(0.05)
    sys.exit(1)
