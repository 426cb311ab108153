"""``--demo``: a small simulated study to try the program on."""

from pathlib import Path

from bidsdecode.inputs.bids.layout import Layout
from bidsdecode.runtime.progress import announce
from bidsdecode.simulate.study import GENERATOR, simulate


def prepare_demo(folder: Path) -> tuple[Path, Path]:
    """The demo's BIDS folder and its output folder. An earlier demo there is used again."""
    if Layout(folder).pipeline != GENERATOR:
        announce(f"Simulating seven participants who look at faces, houses and tools in {folder}")
        # The fewest with whom the test over participants can reach p < 0.01.
        simulate(folder, participants=7, runs=4)
    return folder, folder / "derivatives" / "bidsdecode"
