"""What the documentation shows is true: its sessions run, its commands parse, its policies load."""

import re
import shlex
import sqlite3
import textwrap
from pathlib import Path

import pytest
from harness import AGENTTRACE, SOURCE

PAGES = {str(page.relative_to(SOURCE)): page for page in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]}
POLICY_KEYS = re.compile(r"^(version|extends|\w+_rules|\w+_redirects|env_policy|resource_limits):", re.M)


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


@pytest.mark.parametrize("page", ["README.md", "docs/getting-started.md"])
def test_sessions_print_what_is_shown(box, page):
    box.key.rename(box.home / ".ssh/id_ed25519")
    path = f"{Path(AGENTTRACE).parent}:{box.env['PATH']}"
    steps = [step for block in blocks(page, "console") for step in transcript(block)]
    assert len(steps) >= 2
    for command, pattern in steps:
        output = box.native("bash", "-c", f"exec 2>&1\n{command}", env={"PATH": path}).stdout
        assert re.fullmatch(pattern, output.strip(), re.S), f"{command}\n{output}"


def test_commands_use_options_that_exist(box):
    text = "\n".join(page.read_text() for page in PAGES.values()).replace("\\\n", " ")
    shown = re.findall(r"^(?: {4}|\$ )?agenttrace ([a-z].*?)(?:\s+#.*)?$", text, re.M)
    shown += re.findall(r"`agenttrace ([a-z][^`]*)`", text)
    commands = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  +\S", box.cli("--help").stdout, re.M)
    helps = {command: box.cli(*command.split(), "--help").stdout for command in commands}
    checked = 0
    for line in shown:
        command = max((name for name in commands if f"{line} ".startswith(f"{name} ")), key=len, default=None)
        options = re.findall(r"(?<![\w-])--[a-z][a-z-]*", re.sub(r"'.*?'|\".*?\"| -- .*", "", line))
        assert command or not options, line
        for option in options:
            assert option == "--help" or re.search(rf"{option}\b(?!-)", helps[command]), line
            checked += 1
    assert checked > 30


def test_policies_load(box):
    # The administrator's file has keys of its own; test_administrator.py loads that example.
    pages = [page for page in PAGES if page != "docs/administrator.md"]
    policies = [block for page in pages for block in blocks(page, "yaml") if POLICY_KEYS.search(block)]
    assert len(policies) >= 3
    for text in policies:
        result = box.cli("policy", "show", *box.policy(text))
        assert result.returncode == 0, f"{text}\n{result.stderr}"


def test_queries_run(box):
    box.sh(f"cat {shlex.quote(str(box.key))}")
    queries = [q for page in PAGES for block in blocks(page, "sql") for q in block.split(";\n") if q.strip()]
    assert queries
    for query in queries:
        assert sqlite3.complete_statement(query + ";")
        box.query(query)


def test_links_lead_somewhere_and_every_page_is_listed():
    for name, page in PAGES.items():
        for target in re.findall(r"\]\(([\w./-]+\.md)(?:#[\w-]+)?\)", page.read_text()):
            assert (page.parent / target).exists(), f"{name}: {target}"
        assert name == "README.md" or f"({name})" in PAGES["README.md"].read_text()
