"""A headless Chromium, on local files alone."""

import json
import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

from support.needs import lacking


def chromium(folder, *arguments):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    # Ubuntu's chromium-browser only starts a snap, which sees no temporary folder but its own.
    if browser is None or browser.startswith("/snap/") or b"snap install" in Path(browser).read_bytes()[:4096]:
        lacking("there is no Chromium or Chrome that can open a temporary file")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync" + " no-sandbox" * (os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder}/profile"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, check=True, timeout=120).stdout


def seen_by(probe, folder, *flags):
    """Open the page `probe` among the files of `folder`, and return the JSON that it writes into its <pre>."""
    (folder / "probe.html").write_text(probe)
    shown = chromium(folder, *flags, "--allow-file-access-from-files", "--dump-dom", (folder / "probe.html").as_uri())
    return json.loads(unescape(re.search(r"<pre>(.*)</pre>", shown, re.DOTALL)[1]))
