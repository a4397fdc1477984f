"""The official seller and facilitator on anvil, and a guard in a home of its own. The tests import the wheel."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

ROOT = Path(__file__).parents[3]


class Chain(SimpleNamespace):
    def balance(self, owner):
        call = {"to": self.token, "data": "0x70a08231" + owner[2:].rjust(64, "0")}
        request = {"jsonrpc": "2.0", "id": 1, "method": "eth_call", "params": [call, "latest"]}
        return int(httpx.post(self.rpcUrl, json=request).json()["result"], 16)


@pytest.fixture(scope="session")
def chain():
    with subprocess.Popen(["node", ROOT / "interop/evm/stack.mjs"], stdout=subprocess.PIPE) as stack:
        try:
            yield Chain(**json.loads(stack.stdout.readline()))
        finally:
            stack.terminate()


class User:
    def __init__(self, home):
        self.home = home / ".tab"

    def run(self, *words):
        command = Path(sys.executable).with_name("keeperhub-tab")
        return subprocess.run([command, *words], check=True, stdout=subprocess.PIPE, text=True).stdout

    def spent(self):
        return json.loads(self.run("status", "--json"))["spent"]

    def last_record(self):
        return json.loads(self.run("log", "--json", "-n1"))


@pytest.fixture(autouse=True)
def user(chain, tmp_path, monkeypatch):
    """May pay the chain's seller up to 10 dollars."""
    for name in [name for name in os.environ if name.startswith(("TAB_", "KEEPERHUB_", "CLAUDE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    user = User(tmp_path)
    user.run("init", chain.payTo, "--cap=10", "--for=claude")
    return user
