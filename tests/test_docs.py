"""The guide's examples run, and the manual keeps up with the product."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from recstore import Settings
from recstore.domain.meanings import BUILT_IN, folded
from recstore.store.keys import Keys
from scripts.harness import environment
from tests.conftest import ROOT

DOCS = ROOT / "docs"


def test_the_guide(start, monkeypatch):
    server = start.server()
    start.worker(server.url).await_log("ready")
    monkeypatch.setenv("RECSTORE_URL", server.url)
    outcome = doctest.testfile(str(DOCS / "guide.md"), module_relative=False)
    assert (outcome.failed, outcome.attempted > 10) == (0, True)

    if not shutil.which("redis-cli"):
        pytest.skip("redis-cli is not on PATH")
    (script,) = re.findall(r"```sh\n(.*?)```", (DOCS / "guide.md").read_text(), re.S)
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    output = subprocess.check_output(["sh", "-ec", script], env=environment(server.url) | path)
    assert f"# {output.decode().splitlines()[-1]}" == script.splitlines()[-1]


def test_the_recipes(store, monkeypatch):
    monkeypatch.setenv("RECSTORE_URL", store.server.url)
    monkeypatch.setenv("RECSTORE_NAMESPACE", store.keys.namespace)
    outcome = doctest.testfile(str(DOCS / "recipes.md"), module_relative=False)
    assert (outcome.failed, outcome.attempted > 30) == (0, True)
    counts = [each["counts"] for each in store.json("via", "--days", 14).values()]
    assert [sum(each[name] for each in counts) for name in ("impression", "view")] == [200, 10]


def test_every_built_in_type_is_documented():
    page = (DOCS / "types.md").read_text()
    for meaning, names in BUILT_IN.items():
        (row,) = re.findall(rf"^\| `{meaning}` \|(.*)", page, re.M)
        assert sorted(map(folded, re.findall(r"`(.*?)`", row))) == sorted(
            map(folded, names.split())
        )


def test_every_setting_and_key_is_documented():
    settings, layout = ((DOCS / name).read_text() for name in ("settings.md", "redis.md"))
    assert [
        name for name in Settings.model_fields.keys() - {"chosen"} if f"`{name}" not in settings
    ] == []
    assert [key for key in Keys("n").all() if f"{key.split(':')[-1]}`" not in layout] == []


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            plain = (re.sub(r"[^\w -]", "", heading.lower()) for heading in headings)
            assert anchor in [heading.replace(" ", "-") for heading in plain]
