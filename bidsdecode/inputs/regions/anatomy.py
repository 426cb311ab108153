"""Which of an atlas's regions are grey matter, and FreeSurfer's names for them."""

import re

from bidsdecode.data.lobes import letters_of

_NOT_GREY = (
    r"whitematter|^wm|ventricle|latvent|csf|vessel|choroid|chiasm|^cc|callosum|brainstem|unknown"
)
_APARC = """bankssts caudalanteriorcingulate caudalmiddlefrontal corpuscallosum cuneus entorhinal
fusiform inferiorparietal inferiortemporal isthmuscingulate lateraloccipital lateralorbitofrontal
lingual medialorbitofrontal middletemporal parahippocampal paracentral parsopercularis parsorbitalis
parstriangularis pericalcarine postcentral posteriorcingulate precentral precuneus
rostralanteriorcingulate rostralmiddlefrontal superiorfrontal superiorparietal superiortemporal
supramarginal frontalpole temporalpole transversetemporal insula"""
_NUCLEI = {
    "Cerebellum-Cortex": (8, 47),
    "Thalamus": (10, 49),
    "Caudate": (11, 50),
    "Putamen": (12, 51),
    "Pallidum": (13, 52),
    "Hippocampus": (17, 53),
    "Amygdala": (18, 54),
    "Accumbens-area": (26, 58),
}


def is_grey(name: str) -> bool:
    return not re.search(_NOT_GREY, letters_of(name))


def freesurfer_names() -> dict[int, str]:
    """The grey-matter labels of ``aparc+aseg``."""
    cortex = {
        first + number: f"ctx-{side}-{name}"
        for side, first in (("lh", 1000), ("rh", 2000))
        for number, name in enumerate(_APARC.split(), 1)
    }
    return cortex | {
        index: f"{side}-{name}"
        for name, indices in _NUCLEI.items()
        for side, index in zip(("Left", "Right"), indices)
    }
