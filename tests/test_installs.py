"""Both distributions and the examples, installed and run outside the checkout."""

import json
import shutil
import signal
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from scripts.harness import Process, environment, free_port
from tests.conftest import ROOT, Store

BOTH_CLIENTS = """
import asyncio, importlib.util, redis, recstore

async def main():
    async with recstore.AsyncClient(timeout=30) as client:
        await client.wait(await client.push("u2", "A"))
        return await client.recommend("u2", include_seen=True, where={"price": {"lt": 5}})

with recstore.Client(timeout=30) as client:
    client.set_item("B", attrs={"price": 3})
    client.push_many({"user": "u1", "item": item} for item in "AB")
    client.wait(client.configure({"neighbours": 5}))
    print(redis.VERSION[0], importlib.util.find_spec("numpy"), asyncio.run(main())[0].item)
"""


def installed(*requirements):
    if not shutil.which("uv"):
        pytest.skip("uv is not on PATH; scripts/run brings it")
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, "venv"], check=True)
    command = ["uv", "pip", "install", "-q", "--python", "venv", "--refresh-package"]
    for name in ("recstore", "recstore-client"):
        command += [name, "--refresh-package"]
    subprocess.run([*command[:-1], *map(str, requirements)], check=True)
    return Path("venv").resolve()


@pytest.mark.parametrize(("beside", "major"), [("redis==5.0.0", 5), ("redis>=8", 8)])
def test_the_client_alone_is_small_and_takes_an_old_redis_py(store, beside, major):
    venv = installed(ROOT / "client", beside)
    packages = next(venv.glob("lib/*/site-packages"))
    subprocess.run([venv / "bin/python", "-m", "compileall", "-q", packages], check=True)
    assert sum(path.stat().st_size for path in packages.rglob("*")) < 25e6
    command = [venv / "bin/python", "-W", "error", "-c", BOTH_CLIENTS]
    output = subprocess.check_output(command, env=environment(store.server.url, "one"), text=True)
    assert output.split() == [str(major), "None", "B"]


def test_the_whole_has_its_command_scripts_and_console(store):
    venv = installed(ROOT)
    store.load("u:A")
    command = [venv / "bin/recstore", "popular", "--json"]
    output = subprocess.check_output(command, env=environment(store.server.url, "one"))
    assert json.loads(output)[0]["item"] == "A"
    imports = "import recstore.http.app as a, recstore_worker.process; print(a._STATIC)"
    static = Path(subprocess.check_output([venv / "bin/python", "-c", imports], text=True).strip())
    assert static.is_relative_to(venv)
    assert (static / "index.html").exists()


def test_both_have_one_version_and_the_same_floors():
    whole, light = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "client")
    )
    assert whole["version"] == light["version"]
    assert set(light["dependencies"]) - set(whole["dependencies"]) == {"redis>=5.0"}


def test_the_fastapi_example_goes_on_while_redis_is_paused(start, tmp_path):
    store, port = Store(start.server(), "default"), free_port()
    store.push("u1", "A")
    store.stand_in()

    def ask(path, method="GET"):
        with urlopen(Request(f"http://127.0.0.1:{port}{path}", method=method), timeout=4) as answer:
            return json.loads(answer.read() or "null")

    command = [sys.executable, "-m", "uvicorn", "examples.shop:app", "--port", str(port)]
    with Process(command, tmp_path / "log", env=environment(store.server.url), cwd=ROOT) as app:
        app.await_log("running on")
        assert ask("/for-you?user=u2") == [{"item": "A", "score": 1, "source": "popular"}]
        ask("/clicks?user=u2&item=A", "POST")
        store.stand_in()
        assert store.status()["via"] == {"for-you": {"impression": 1, "view": 1}}
        store.server.child.send_signal(signal.SIGSTOP)
        with ThreadPoolExecutor() as pool:
            widget = pool.submit(ask, "/for-you?user=u3")
            assert "/for-you" in ask("/openapi.json")["paths"]
            assert widget.result() == []
        store.server.child.send_signal(signal.SIGCONT)


def test_the_node_example(store):
    if not shutil.which("npm"):
        pytest.skip("npm is not on PATH")
    shutil.copy(ROOT / "examples/shop.mjs", ".")
    subprocess.run(["npm", "install", "--silent", "--prefix", ".", "redis@5"], check=True)
    store.load("u1:A,B; u2:A")
    variables = environment(store.server.url, "one")
    output = subprocess.check_output(["node", "shop.mjs", "u2", "A"], env=variables)
    assert json.loads(output) == {"forYou": ["B"], "next": ["B"]}
    store.wait()
    assert store.status()["via"] == {"for-you": {"view": 1}}
