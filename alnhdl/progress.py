"""Notes and progress bars. The command line turns them on; in Python, set the `alnhdl` logger to INFO."""

import logging
from typing import Any

log = logging.getLogger("alnhdl")


def progress_bar(description: str, total: float | None, unit: str = "step") -> Any:
    """Return a tqdm bar on standard error, which shows only on a terminal."""
    from tqdm import tqdm

    hidden = None if log.isEnabledFor(logging.INFO) else True
    return tqdm(desc=description, total=total, unit=unit, disable=hidden, leave=False, delay=0.3)
