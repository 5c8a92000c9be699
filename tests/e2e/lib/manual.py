"""Reads the examples in the documentation, and runs them."""

import re
import textwrap
from pathlib import Path

from harness import AGENTTRACE, SOURCE

PAGES = {str(page.relative_to(SOURCE)): page for page in [SOURCE / "README.md", *SOURCE.glob("docs/**/*.md")]}


def blocks(page, language):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", PAGES[page].read_text(), re.M | re.S)
    return [textwrap.dedent(block) for block in found]


def transcript(block):
    """Yields each command with a pattern for its output, in which `...` stands for any text."""
    for entry in re.split(r"^\$ ", block, flags=re.M)[1:]:
        first, *rest = entry.splitlines()
        command = [first] + [line[2:] for line in rest if line.startswith("> ")]
        shown = "\n".join(line for line in rest if not line.startswith("> "))
        yield "\n".join(command), ".*".join(re.escape(part.strip()) for part in shown.split("..."))


def check(box, command, pattern):
    path = f"{Path(AGENTTRACE).parent}:{box.env['PATH']}"
    output = box.native("bash", "-c", f"exec 2>&1\n{command}", env={"PATH": path}).stdout
    assert re.fullmatch(pattern, output.strip(), re.S), f"{command}\n{output}"
