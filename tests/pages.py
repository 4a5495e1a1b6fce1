"""Reads a page as a browser builds it."""

import html.parser
import os
import shutil
import subprocess

from conftest import unavailable


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def having(self, name):
        return [attributes for _, attributes in self.tags if attributes.get("class") == name]


def in_chromium(path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        unavailable("Chromium is not installed")
    flags = ["--headless", "--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={path.parent.parent / 'profile'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    line = [browser, *flags, "--dump-dom", path.as_uri()]
    return Page(subprocess.run(line, capture_output=True, text=True, timeout=120, check=True).stdout)
