"""The HTML report, in headless Chromium."""

import html
import json
import re
import shutil

import pytest
from harness import IS_ROOT
from reading import AWKWARD_NAMES, touch_all

OFFLINE = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]

# Runs after the page's own script, uses the page as a person would, and leaves what it saw in the document.
PROBE = """<script>
const $ = (selector) => document.querySelector(selector);
const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
const search = (words) => {
  $("#search").value = words;
  $("#search").dispatchEvent(new Event("input"));
  return texts("#window .event");
};
const seen = { title: document.title, headline: $("#headline").textContent, tree: texts("#tree code") };
seen.foreign = document.querySelectorAll("img, a, iframe, link, [src], [href]").length;
seen.hints = texts("#denials .remedy code");
seen.created = search("create");
seen.key = search("CAT .ssh/id");
seen.none = search("no-such-word");
search("");
seen.rows = texts("#window .event").length;
$("#viewport").scrollTop = 1e9;
$("#viewport").dispatchEvent(new Event("scroll"));
seen.last = Number($("#window").lastChild.firstChild.textContent);
$("#denials .link").click();
seen.selected = $("#selected").textContent;
[...document.querySelectorAll("#tree code")].find((node) => node.textContent.startsWith("cat")).click();
seen.programs = [...new Set(texts("#window .event :nth-child(3)"))];
const { width, height } = $("#timeline");
seen.painted = $("#timeline").getContext("2d").getImageData(0, 0, width, height).data.some(Boolean);
document.body.append(Object.assign(document.createElement("output"), { textContent: JSON.stringify(seen) }));
</script>"""


def browse(box, page, probe=PROBE):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not installed")
    path = box.root / "report.html"
    path.write_text(page.replace("</body>", probe + "</body>"))
    flags = [*OFFLINE, f"--user-data-dir={box.root}/browser", *(["--no-sandbox"] if IS_ROOT else [])]
    result = box.native(browser, *flags, "--dump-dom", path.as_uri())
    if "sandbox" in result.stderr and not result.stdout:
        pytest.skip("Chromium's own sandbox cannot start for this user")
    seen = re.search("<output>(.*)</output>", result.stdout)
    assert seen, result.stderr
    return json.loads(html.unescape(seen[1]))


def test_the_page_works_and_names_stay_text(box):
    refused = "true >>../outside/a; true >>../outside/b"
    box.sh(f"{touch_all(box.work, AWKWARD_NAMES)}; cat ~/.ssh/id; {refused}; ls # </script><img src=x>")
    seen = browse(box, box.cli("report", "--format", "html").stdout)

    assert seen["foreign"] == 0 and seen["title"].startswith("agenttrace")
    assert "tried to access credentials" in seen["headline"]
    assert len(seen["created"]) == len(AWKWARD_NAMES) + 2
    assert seen["hints"] == ["", f"--rw {box.outside}"]
    for shown in ("<img src=x onerror", "two\\nlines", "\\u001b[31m", "bad\\xff", "\\u202egnp"):
        assert any(shown in row for row in seen["created"]), shown
    assert any("denied" in row for row in seen["key"]) and seen["none"] == []
    assert seen["rows"] == 20 and seen["last"] == len(box.events())
    assert seen["selected"].endswith(f" {box.events(decision='deny')[0]['seq']}")
    assert seen["tree"][1:] == [f"cat {box.key}", "ls"] and seen["programs"] == ["cat"]
    assert seen["painted"]


OPEN_DIFFS = """<script>
for (const node of document.querySelectorAll(".diff")) node.dispatchEvent(new Event("toggle"));
const seen = [...document.querySelectorAll(".diff .added, img")].map((node) => node.textContent);
document.body.append(Object.assign(document.createElement("output"), { textContent: JSON.stringify(seen) }));
</script>"""


def test_steps_have_their_diffs_only_when_asked(box):
    (box.outside / "text").write_text("</script><img src=x> private words\nAPI_TOKEN=abcdefghijklmnop\n")
    box.sh(f"cp {box.outside}/text f; true")
    assert "private words" not in box.cli("report", "--format", "html").stdout
    seen = browse(box, box.cli("report", "--format", "html", "--contents").stdout, OPEN_DIFFS)
    assert seen == ["+++ b/f", "+</script><img src=x> private words", "+API_TOKEN=<masked>"]
    assert box.cli("report", "--contents").returncode == 64
