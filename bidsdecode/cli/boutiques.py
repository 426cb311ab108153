"""``--bids-exec-spec``: a Boutiques descriptor, made from the declared settings."""

from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from bidsdecode import __version__, errors
from bidsdecode.config.settings import FIELDS, flag, is_repeated

#: The ids that the BIDS execution draft reserves.
_RESERVED = {
    "participant_label": "SubjectLabel",
    "session_label": "SessionLabel",
    "task_id": "TaskLabel",
}


def descriptor() -> dict[str, Any]:
    inputs = [
        _input(
            "InputDataset",
            "File",
            "The top of the BIDS dataset.",
            list=True,
            **{"max-list-entries": 1},
        ),
        _input("OutputLocation", "String", "Where derivatives are written."),
        _input(
            "AnalysisLevel", "String", "The level.", **{"value-choices": ["participant", "group"]}
        ),
        _input("Help", "Flag", "Show the help, and exit.", "--help"),
        _input("ToolVersion", "Flag", "Show the version, and exit.", "--version"),
        _input("Demo", "String", "Simulate a small study in this folder, and decode it.", "--demo"),
        *map(_setting, FIELDS),
    ]
    kinds: tuple[Any, ...] = (errors.BidsdecodeError, *errors.BidsdecodeError.__subclasses__())
    results = {
        "id": "Results",
        "name": "Results",
        "path-template": "[OutputLocation]",
        "optional": True,
    }
    return {
        "name": "bidsdecode",
        "tool-version": __version__,
        "schema-version": "0.5",
        "description": "fMRI decoding of a BIDS dataset, with permutation tests and group inference.",
        "command-line": " ".join(["bidsdecode", *(one["value-key"] for one in inputs)]),
        "inputs": inputs,
        "output-files": [results],
        "error-codes": [{"code": kind.exit_code, "description": kind.__doc__} for kind in kinds],
        "suggested-resources": {"cpu-cores": 2, "ram": 4, "walltime-estimate": 1800},
        "tags": {"domain": ["neuroinformatics", "fmri"], "bids-app": True},
        "custom": {"BIDSAppSpecVersion": "0.1.0", "OutputDataSpecification": ["bids"]},
    }


def _input(name: str, kind: str, text: str, option: str = "", /, **more: Any) -> dict[str, Any]:
    """All are optional, since ``--help`` and ``--demo`` take no dataset."""
    entry = {"id": name, "name": name, "type": kind, "description": text, "value-key": f"[{name}]"}
    return entry | {"optional": True} | ({"command-line-flag": option} if option else {}) | more


def _setting(name: str) -> dict[str, Any]:
    declared = FIELDS[name]
    about, types = declared.metadata, {declared.type, *get_args(declared.type)}
    kind, more = "String", dict[str, Any]({"list": True} if is_repeated(name) else {})
    if declared.type is bool:
        kind = "Flag"
    elif Path in types or (about["path"] and name != "mask" and name != "atlas"):
        # A mask's or an atlas's path may be a template, which a platform could not stage.
        kind = "String" if name == "work_dir" else "File"
    elif get_origin(declared.type) is Literal:
        more["value-choices"] = list(get_args(declared.type))
    elif about["bounds"] and declared.default != "auto":
        kind = "Number"
        more |= {
            "integer": int in types,
            "minimum": about["bounds"][0],
            "maximum": about["bounds"][1],
        }
    text = about["help"].replace("`", "")
    identifier = _RESERVED.get(name, name.title().replace("_", ""))
    return _input(identifier, kind, f"{text[0].upper()}{text[1:]}.", flag(name), **more)
