"""The search of `syncproof fuzz --device`, for a fixed number of graphs and on several processes."""

import functools
import math
import multiprocessing
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from syncproof_conformance.suite.judges import DEVICE, FAMILIES, LazyDevice, device_target
from syncproof_fuzz.campaign import Campaign
from syncproof_fuzz.implementation import Reference
from syncproof_fuzz.targets import smallest
from syncproof_fuzz.trial import save_failure

from .settings import Settings, print_header, print_row

_SEEDS, _GRAPHS = 8, 1600
_FAILED = "failed"
_KINDS = "graphics", "compute", "transfer"
_FAMILIES = {f"the {kind} family": {kind} for kind in _KINDS} | {"all three": set(_KINDS)}


def measure_campaign(settings: Settings) -> bool:
    seeds, graphs = (1, 10) if settings.smoke else (_SEEDS, _GRAPHS)
    search = functools.partial(_search, settings.device, math.ceil(graphs / seeds))
    # A driver does not survive a fork.
    with ProcessPoolExecutor(settings.jobs, multiprocessing.get_context("spawn")) as pool:
        tallies = list(pool.map(search, range(seeds)))
    print_header("Generated graphs", "Count")
    for label in tallies[0]:
        print_row(label, sum(tally[label] for tally in tallies))
    return not any(tally[_FAILED] for tally in tallies)


def _search(choice: str, graphs: int, seed: int) -> Counter[str]:
    """Stops at its first failure, which it shrinks and writes into the current folder."""
    with closing(LazyDevice(choice)) as device:
        targets = {DEVICE: device_target(device)}
        campaign = Campaign(Reference(), [DEVICE], seed, known=targets)
        for failure in campaign.trials():
            if failure:
                small = smallest(failure, Reference(), targets)
                print(f"{save_failure(small, Path(), f'syncproof fuzz, seed {seed}')}: {small.why}", flush=True)
            if failure or campaign.judged[DEVICE] == graphs:
                break
    hits = campaign.corpora[DEVICE].hits
    families = {combination[1:]: times for combination, times in hits.items() if combination[0] == FAMILIES}
    used = {
        f"... with tasks on {label}": sum(times for working, times in families.items() if wanted <= set(working))
        for label, wanted in _FAMILIES.items()
    }
    ending = {_FAILED: int(bool(failure)), "not runnable on this device": campaign.unsupported[DEVICE]}
    return Counter({"run": campaign.judged[DEVICE], **used, **ending})
