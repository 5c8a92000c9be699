"""What the documentation shows is true: its sessions run, its commands parse, its policies load."""

import re
import shlex
import sqlite3

import pytest
from harness import SOURCE
from manual import PAGES, blocks, check, transcript

POLICY_KEYS = re.compile(r"^(version|extends|\w+_rules|\w+_redirects|env_policy|resource_limits):", re.M)


@pytest.mark.parametrize("page", ["docs/guides/getting-started.md", "docs/reference/policy.md"])
def test_sessions_print_what_is_shown(box, page):
    steps = [step for block in blocks(page, "console") for step in transcript(block)]
    assert len(steps) >= 2
    for command, pattern in steps:
        check(box, command, pattern)


def test_the_tests_that_pages_name_exist():
    files = {path.name: path for path in (SOURCE / "tests").rglob("test_*.py")}
    for name, page in PAGES.items():
        for file, function in re.findall(r"\b(test_\w+\.py)(?:::(\w+))?", page.read_text()):
            assert file in files, f"{name}: {file}"
            assert not function or f"def {function}(" in files[file].read_text(), f"{name}: {function}"


@pytest.mark.parametrize(
    "page, heading", [("README.md", "Claim"), ("docs/reference/threat-model.md", "Threat")]
)
def test_each_claim_names_a_test(page, heading):
    rows = re.search(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", PAGES[page].read_text(), re.M)[1].splitlines()
    assert [row for row in rows if not re.search(r"test_\w+\.py", row.split("|")[-2])] == []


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
    pages = [page for page in PAGES if page != "docs/reference/administrator.md"]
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
