"""The five lobes of Just et al. (2010), and grey matter, from the names of an atlas's regions.

It knows the names of AAL, Harvard-Oxford and FreeSurfer's aparc. The first rule that fits decides.
"""

import re

LOBES = ("frontal", "parietal", "temporal", "occipital", "fusiform")

_NOT_GREY = (
    r"whitematter|^wm|ventricle|latvent|csf|vessel|choroid|chiasm|^cc|callosum|brainstem|unknown"
)
_RULES = {
    "": r"cerebel|vermis|cingul|insula|^acc",
    "fusiform": r"fusiform|parahippocampal",
    "parietal": r"parietal|postcentral|supramarginal|angular|precune|paracentral",
    "temporal": r"temporal|heschl|planum|bankssts|entorhinal",
    "occipital": r"occipital|calcarine|cune|lingual",
    "frontal": r"frontal|precentral|supp.*motor|juxtapositional|rolandic|opercul|rectus|olfactory"
    r"|subcallosal|parsorbitalis|parstriangularis|^ofc",
}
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


def lobe_of(name: str) -> str:
    """One of ``LOBES``, or "" for a region in none of them."""
    letters = _letters(name)
    return next((lobe for lobe, rule in _RULES.items() if re.search(rule, letters)), "")


def is_grey(name: str) -> bool:
    return not re.search(_NOT_GREY, _letters(name))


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


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())
