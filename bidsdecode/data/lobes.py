"""A way to group an atlas's regions. Which lobes there are is for a plugin to say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Lobes:
    """A division of the brain into lobes, which are told from the names of an atlas's regions.

    names: the lobes, in the order in which saved maps number them.
    rules: for each lobe, or for "" which is none, a regular expression. It is looked for in the
        lower-case letters of a region's name, and the first that is found decides.
    """

    names: tuple[str, ...] = ()
    rules: Mapping[str, str] = field(default_factory=dict)

    def of(self, region: str) -> str:
        """The lobe of the region with this name; "" if it is in none."""
        letters = letters_of(region)
        return next((lobe for lobe, rule in self.rules.items() if re.search(rule, letters)), "")


def letters_of(name: str) -> str:
    """``Frontal_Sup_L`` as ``frontalsupl``, since atlases differ in case and punctuation."""
    return re.sub("[^a-z]", "", name.lower())
