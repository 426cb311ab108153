"""Writes ``docs/options.md`` from the declarations: ``python -m tests.options_page``."""

from typing import Literal, get_args, get_origin

from bidsdecode.cli.command import default_text
from bidsdecode.config.settings import FIELDS, GROUPS, flag, is_repeated
from bidsdecode.plugin.registry import Registry, options_of
from tests.support import REPOSITORY

PAGE = REPOSITORY / "docs" / "options.md"
MARK = "<!-- The rest is written by python -m tests.options_page -->\n"


def render():
    lines = []
    for group in GROUPS:
        lines += ["", f"## {group}", "", "| Flag | Meaning | Default | Step |", "|---|---|---|---|"]
        for name, declared in FIELDS.items():
            about = declared.metadata
            if about["group"] == group:
                choices = get_args(declared.type) if get_origin(declared.type) is Literal else ()
                value = "{" + ",".join(choices) + "}" if choices else about["metavar"] or ""
                usage = f"{flag(name)} {value}{' ...' * is_repeated(name)}".strip()
                default = default_text(name) and f"`{default_text(name)}`"
                lines.append(
                    f"| `{usage}` | {about['help']} | {default} | {'yes' * about['step']} |"
                )
    lines += [
        "",
        "## Built-in plugins",
        "",
        "| Kind | Name | What it is | Options |",
        "|---|---|---|---|",
    ]
    for kind, plugins in Registry().plugins.items():
        for plugin in plugins.values():
            if str(plugin.factory).startswith("bidsdecode_plugins"):
                options = (
                    f"`{key}`" if one.default in (one.empty, "", ()) else f"`{key}={one.default}`"
                    for key, one in options_of(plugin).items()
                )
                lines.append(
                    f"| {kind} | `{plugin.name}` | {plugin.summary} | {', '.join(options)} |"
                )
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
