"""With a key, behind a real nginx that adds TLS and a path prefix."""

import shutil
import socket

import pytest
import trustme
from playwright.sync_api import expect

from scripts.harness import Process, eventually, free_port
from tests.console.conftest import enter, names, outcome
from tests.web import Web

CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:%d ssl;
    ssl_certificate pem; ssl_certificate_key pem;
    location /tools/recstore/ { proxy_pass %s/; }
  }
}
"""


def behind_nginx(start, folder, web):
    if not (binary := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")):
        pytest.skip("nginx is not on PATH")
    certificate, port = trustme.CA().issue_cert("127.0.0.1"), free_port()
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "pem")
    (folder / "nginx.conf").write_text(CONFIG % (port, web.url))
    command = [binary, "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    start.enter_context(Process(command, folder / "nginx.log"))

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(listens)
    return f"https://127.0.0.1:{port}/tools/recstore/"


def test_a_key_can_be_corrected_and_everything_works_through_a_proxy(store, start, tmp_path, page):
    store.load("u1:A; u2:B,C")
    web = start.enter_context(Web(store.server.url, tmp_path, "one", key="s3cr€t"))
    page.goto(f"{behind_nginx(start, tmp_path, web)}#user=u1")
    enter(page, "API key", "wrong")
    expect(page.get_by_role("alert")).to_have_text("That key is wrong.")
    enter(page, "API key", "“s3cr€t”")
    expect(page.get_by_role("alert")).to_contain_text("It has the character “")
    page.reload()
    enter(page, "API key", " s3cr€t ")
    enter(page, "Item", "B")
    expect(outcome(page)).to_contain_text("Visible")
    expect(names(page, "Recommendations")).to_have_text(["C"])
    web.stop()
    expect(page.locator("#outage")).to_contain_text("status 502")


def test_a_proxy_with_no_key_behind_it_is_named(web, start, tmp_path, page):
    page.goto(behind_nginx(start, tmp_path, web))
    expect(page.locator("#outage")).to_contain_text("behind a proxy, set RECSTORE_API_KEY")
