"""The two compiled commands, each of which takes this process's place."""

import os
import sys
from pathlib import Path
from typing import NoReturn

BINARIES = Path(__file__).with_name("bin")


def tab() -> NoReturn:
    os.execv(BINARIES / "tab", ["tab", *sys.argv[1:]])


def keeperhub_tab() -> NoReturn:
    os.execv(BINARIES / "keeperhub-tab", ["keeperhub-tab", *sys.argv[1:]])
