"""Puts the binaries in TAB_BINARIES into the wheel, and tags it with the oldest system that runs them."""

import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def newest(pattern: str, command: list[str | Path]) -> str:
    """The highest version that a command's output names, as a tag spells it."""
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    versions = [(int(major), int(minor)) for major, minor in re.findall(pattern, printed)]
    if not versions:
        raise RuntimeError(f"{command[0]} shows no {pattern}: a wheel needs binaries for glibc or for macOS")
    return "{}_{}".format(*max(versions))


def system_of(binaries: list[Path]) -> str:
    if platform.system() == "Darwin":
        return "macosx_" + newest(r"minos (\d+)\.(\d+)", ["otool", "-l", *binaries])
    return "manylinux_" + newest(r"GLIBC_(\d+)\.(\d+)", ["readelf", "--version-info", *binaries])


class Binaries(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if "TAB_BINARIES" not in os.environ:
            raise RuntimeError("TAB_BINARIES names no folder of binaries; build the wheel with scripts/release.sh")
        binaries = [Path(os.environ["TAB_BINARIES"], name) for name in ("tab", "keeperhub-tab")]
        build_data["force_include"] = {str(path): f"x402_tab/bin/{path.name}" for path in binaries}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{system_of(binaries)}_{platform.machine()}"
