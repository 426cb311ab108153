"""Sizes past which input is refused at once. All are far above what real studies need."""

from bidsdecode.errors import DataError

TABLE_BYTES = 256 * 2**20
TABLE_CELLS = 10_000_000
EVENTS_PER_RUN = 5_000
VOLUMES_PER_RUN = 20_000
FEATURES_PER_VOLUME = 100_000_000
TRIALS = 200_000
CLASSES = 2_000
REGIONS = 10_000
PERMUTATIONS = 100_000


def check(count: int, limit: int, what: str, where: object) -> None:
    """Refuse ``count`` of ``what`` when it passes ``limit``."""
    if count > limit:
        raise DataError(
            f"{where} has {count:,} {what}; the limit is {limit:,}. "
            "Check that it is what you meant, or analyse it in parts."
        )
