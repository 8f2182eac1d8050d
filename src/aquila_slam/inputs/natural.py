"""Files in the order in which people number them."""

import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path


def in_natural_order(files: Iterable[Path]) -> list[Path]:
    """So that scan10 follows scan9."""

    def key(file: Path) -> list[str | Decimal]:
        parts = re.split(r"(\d+(?:\.\d+)?)", file.stem)
        return [Decimal(part) if place % 2 else part for place, part in enumerate(parts)]

    return sorted(files, key=key)
