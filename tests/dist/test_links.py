"""Whatever points into the manual finds its page and its heading."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
README = SOURCE / "README.md"
PAGES = sorted(SOURCE.glob("docs/**/*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall("^#+ (.*)", prose(page).lower(), re.M)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (page, page.parent / target if target else page, anchor)
        for page in (README, *PAGES)
        for target, anchor in re.findall(r"\]\(([^#:)]*)(?:#([^)]+))?\)", prose(page))
    ]
    assert len(links) > len(PAGES)
    assert [
        f"{page}: {target}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_readme_lists_every_page():
    assert PAGES
    assert [page for page in PAGES if f"({page.relative_to(SOURCE)})" not in README.read_text()] == []


def test_the_pages_that_comments_and_messages_name_exist():
    named = [
        (file, page)
        for folder in ("audit", "bench", "cli", "policy", "tracer")
        for file in (SOURCE / folder).rglob("*")
        if file.is_file()
        for page in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(errors="replace"))
    ]
    assert named
    assert [f"{file}: {page}" for file, page in named if not (SOURCE / page).exists()] == []
