"""Holds the official x402 client to the list, budget and record that `keeperhub-tab init` set up."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

from x402 import x402Client, x402ClientSync
from x402.schemas import PaymentAbortedError, PaymentCreationContext, PaymentRequired, PaymentRequiredV1

from ._conversation import Conversation, PaymentRefused

__all__ = ["Ask", "PaymentRefused", "guard_client"]


@dataclass(frozen=True)
class Ask:
    """A payment that may go ahead only if a person approves."""

    pay_to: str
    amount: int
    """In micro-USDC."""
    network: str
    message: str


_Approver = Callable[[Ask], bool | Awaitable[bool]]
_Challenge = PaymentRequired | PaymentRequiredV1
_Client = TypeVar("_Client", bound=x402Client | x402ClientSync)
_Offer = TypeVar("_Offer")

_guarded: WeakSet[object] = WeakSet()


class _Attempt:
    """The making of one payment. Each method but `prefer_payable` and `close` waits for the guard."""

    def __init__(self, home: Path | None, challenge: _Challenge) -> None:
        self._guard = Conversation(home)
        self._version = challenge.x402_version
        self._offers: list[object] = list(challenge.accepts)
        self._chosen: object = None
        self.may_be_signed = False

    def find_payable(self) -> None:
        payable = self._guard.say(payable={"version": self._version, "offers": self._offers})["payable"]
        self._offers = [offer for offer, is_payable in zip(self._offers, payable, strict=True) if is_payable]

    def prefer_payable(self, offers: list[_Offer]) -> list[_Offer]:
        # With none, one goes on to be refused by name, and recorded.
        return [offer for offer in offers if offer in self._offers] or offers

    def rule(self, offer: object, can_ask: bool) -> Ask | None:
        self._chosen = offer
        return _ask_in(self._guard.say(rule={"version": self._version, "offer": offer, "can_ask": can_ask}))

    def answer(self, answer: object) -> Ask | None:
        """A yes that came after the guard's terms changed gets a new ruling, which may ask again."""
        return _ask_in(self._guard.say(approved=answer is True))

    def aborted(self) -> None:
        """Gives the budget back if a later hook stopped the client. A signer that fails may still have signed."""
        # If this fails the amount stays counted, and the hook's reason is still the one to give.
        with suppress(PaymentRefused):
            if not self.may_be_signed:
                self._guard.say(release={})

    def check(self, payment: object) -> None:
        self._guard.say(check={"offer": self._chosen or {}, "payment": payment or {}})

    def close(self) -> None:
        self._guard.close()


def _ask_in(reply: dict[str, Any]) -> Ask | None:
    if "ask" not in reply:
        return None
    intent = reply["ask"]["intent"]
    return Ask(intent["payTo"], int(intent["amount"]), intent["network"], reply["ask"]["message"])


class _Guard:
    """One client's hooks. They find their payment by the thread or task that runs them."""

    def __init__(self, home: Path | None, approve: _Approver | None) -> None:
        self._home = home
        self._approve = approve
        self._current: ContextVar[_Attempt | None] = ContextVar("attempt", default=None)

    def prefer_payable(self, _version: int, offers: list[_Offer]) -> list[_Offer]:
        attempt = self._current.get()
        return attempt.prefer_payable(offers) if attempt else offers

    def reached_signer(self, _context: object) -> None:
        if attempt := self._current.get():
            attempt.may_be_signed = True

    def rule(self, context: PaymentCreationContext) -> None:
        attempt, ask = self._first_ruling(context)
        while ask and self._approve:
            ask = attempt.answer(self._approve(ask))

    async def rule_async(self, context: PaymentCreationContext) -> None:
        attempt, ask = await asyncio.to_thread(self._first_ruling, context)
        while ask and self._approve:
            answer = self._approve(ask)
            ask = await asyncio.to_thread(attempt.answer, await answer if inspect.isawaitable(answer) else answer)

    def _first_ruling(self, context: PaymentCreationContext) -> tuple[_Attempt, Ask | None]:
        if attempt := self._current.get():
            return attempt, attempt.rule(context.selected_requirements, self._approve is not None)
        with closing(Conversation(self._home)) as guard:
            guard.say(withhold="it was not made through the guarded client's own create_payment_payload")
        raise AssertionError("the guard refuses whatever it withholds")

    @contextmanager
    def _attempt(self, challenge: _Challenge) -> Iterator[_Attempt]:
        with closing(_Attempt(self._home, challenge)) as attempt:
            outer = self._current.set(attempt)
            try:
                yield attempt
            finally:
                self._current.reset(outer)

    def around(self, create: Callable[..., object]) -> Callable[..., object]:
        def create_payment_payload(payment_required: _Challenge, *args: object, **kwargs: object) -> object:
            with self._attempt(payment_required) as attempt:
                attempt.find_payable()
                try:
                    payment = create(payment_required, *args, **kwargs)
                except PaymentAbortedError:
                    attempt.aborted()
                    raise
                attempt.check(payment)
                return payment

        return create_payment_payload

    def around_async(self, create: Callable[..., Awaitable[object]]) -> Callable[..., object]:
        async def create_payment_payload(payment_required: _Challenge, *args: object, **kwargs: object) -> object:
            with self._attempt(payment_required) as attempt:
                await asyncio.to_thread(attempt.find_payable)
                try:
                    payment = await create(payment_required, *args, **kwargs)
                except PaymentAbortedError:
                    await asyncio.to_thread(attempt.aborted)
                    raise
                await asyncio.to_thread(attempt.check, payment)
                return payment

        return create_payment_payload


def guard_client(
    client: _Client, *, home: str | os.PathLike[str] | None = None, approve: _Approver | None = None
) -> _Client:
    """Puts the guard on an official `x402Client` or `x402ClientSync`, and returns that client.

    Each offer is ruled on before it is signed, and each payment is checked against that ruling before the client
    hands it out. From then on `create_payment_payload` raises `PaymentRefused` if the guard refuses.

    Args:
        home: The folder that `keeperhub-tab init` set up. The default is `TAB_HOME`, or else `~/.tab`.
        approve: Puts an ask to a person. Anything but `True` refuses it, as does leaving this out.
    """
    if not isinstance(client, x402Client | x402ClientSync):
        raise TypeError(f"client must be an x402Client or an x402ClientSync, not {type(client).__name__}")
    if approve is not None and not callable(approve):
        raise TypeError(f"approve must be a function, not {approve!r}")
    if isinstance(client, x402ClientSync) and inspect.iscoroutinefunction(approve):
        raise TypeError("approve is async, which an x402ClientSync cannot wait for")
    if client in _guarded:
        raise TypeError("this client is guarded already, and would count each payment twice")
    guard = _Guard(None if home is None else Path(home).expanduser().absolute(), approve)
    _guarded.add(client)

    client.register_policy(guard.prefer_payable)
    client.on_after_payment_creation(guard.reached_signer)
    client.on_payment_creation_failure(guard.reached_signer)
    if isinstance(client, x402Client):
        client.on_before_payment_creation(guard.rule_async)
        create = guard.around_async(client.create_payment_payload)
    else:
        client.on_before_payment_creation(guard.rule)
        create = guard.around(client.create_payment_payload)
    # No hook has the last word: a later one can change a payment, and one for failures can put another in its place.
    vars(client)["create_payment_payload"] = create
    return client
