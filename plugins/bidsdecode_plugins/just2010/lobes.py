"""The five lobes of Just et al. (2010), in the names of AAL, Harvard-Oxford and FreeSurfer."""

from bidsdecode import Lobes

#: Saved maps number the lobes in this order.
LOBES = ("frontal", "parietal", "temporal", "occipital", "fusiform")
_RULES = {
    "": r"cerebel|vermis|cingul|insula|^acc",
    "fusiform": r"fusiform|parahippocampal",
    "parietal": r"parietal|postcentral|supramarginal|angular|precune|paracentral",
    "temporal": r"temporal|heschl|planum|bankssts|entorhinal",
    "occipital": r"occipital|calcarine|cune|lingual",
    "frontal": r"frontal|precentral|supp.*motor|juxtapositional|rolandic|opercul|rectus|olfactory"
    r"|subcallosal|parsorbitalis|parstriangularis|^ofc",
}


def five_lobes() -> Lobes:
    """The paper's division of the cortex."""
    return Lobes(LOBES, _RULES)
