"""Talking to `keeperhub-tab client`, which makes every decision about one payment."""

import json
import socket
import subprocess
from pathlib import Path
from typing import Any

from pydantic_core import to_json
from x402.schemas import PaymentError

from ._commands import BINARIES

PATIENCE_SECONDS = 30


class PaymentRefused(PaymentError):
    """The guard did not let a payment go to its seller."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        """A code, such as `BUDGET_EXCEEDED`."""
        self.message = message
        """What happened and what to do, in a sentence or two."""

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


def _failure(error: Exception) -> PaymentRefused:
    return PaymentRefused("GUARD_ERROR", f"Tab refused this payment: its guard gave no answer ({error}).")


class Conversation:
    """A process for one payment, so that each one meets the config and the pause as they are then."""

    def __init__(self, home: Path | None) -> None:
        command = [str(BINARIES / "keeperhub-tab"), "client", *([f"--home={home}"] if home else [])]
        # Unlike a pipe, a socket has a timeout.
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(PATIENCE_SECONDS)
        with theirs:
            try:
                self._process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=theirs.fileno())
            except OSError as error:
                self._socket.close()
                raise _failure(error) from error
        self._replies = self._socket.makefile("rb")

    def say(self, **request: object) -> dict[str, Any]:
        """Gives the guard's reply, or raises its refusal. Whatever goes wrong is a refusal too."""
        try:
            self._socket.sendall(to_json(request, by_alias=True, exclude_none=True) + b"\n")
            reply: dict[str, Any] = json.loads(self._replies.readline())
        except (OSError, ValueError) as error:
            raise _failure(error) from error
        if "reason" in reply:
            raise PaymentRefused(reply["reason"], reply["message"])
        return reply

    def close(self) -> None:
        # The guard's files outlast a kill at any step, and an amount that was set aside stays counted.
        self._process.kill()
        self._process.wait()
        self._replies.close()
        self._socket.close()
