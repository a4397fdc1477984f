import asyncio
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from eth_account import Account
from x402 import x402Client, x402ClientSync
from x402.http import x402HTTPClient
from x402.http.clients import x402_requests, x402HttpxClient
from x402.mechanisms.evm import EthAccountSigner
from x402.mechanisms.evm.exact import register_exact_evm_client
from x402.mechanisms.evm.upto import UptoEvmScheme
from x402.schemas import AbortResult, PaymentAbortedError, PaymentRequired, PaymentRequiredV1, RecoveredPayloadResult

from x402_tab.guard import PaymentRefused, guard_client

STRANGER = "0x" + "22" * 20
PERMIT2 = {"extra": {"assetTransferMethod": "permit2"}}
UPTO = {"scheme": "upto", "extra": {"facilitatorAddress": STRANGER}}


class Signer(EthAccountSigner):
    signed = 0

    def sign_typed_data(self, *args, **kwargs):
        self.signed += 1
        return super().sign_typed_data(*args, **kwargs)


class Buyer:
    """An official client for both versions of x402, which counts what it signs."""

    def __init__(self, kind, chain):
        self.chain, self.signer = chain, Signer(Account.from_key(chain.buyerKey))
        self.client = kind().set_spend_controls(False).register("eip155:*", UptoEvmScheme(self.signer))
        register_exact_evm_client(self.client, self.signer)

    def offer(self, terms):
        usual = {"scheme": "exact", "network": self.chain.network, "asset": self.chain.token, "payTo": self.chain.payTo}
        return {**usual, "amount": "1000", "maxTimeoutSeconds": 60, "extra": {"name": "USDC", "version": "2"}, **terms}

    def challenge(self, *offers):
        return PaymentRequired(accepts=[self.offer(terms) for terms in offers or [{}]])

    def pay(self, *offers):
        return finish(self.client.create_payment_payload(self.challenge(*offers)))

    def refusal(self, *offers):
        with pytest.raises(PaymentRefused) as raised:
            self.pay(*offers)
        return raised.value


def finish(result):
    return asyncio.run(result) if inspect.isawaitable(result) else result


@pytest.fixture(params=[x402ClientSync, x402Client])
def unguarded(request, chain):
    return Buyer(request.param, chain)


@pytest.fixture
def buyer(unguarded):
    assert guard_client(unguarded.client) is unguarded.client
    return unguarded


def test_the_readme_example_pays_until_the_cap_that_the_hook_shares(user, chain, tmp_path):
    example = re.search(r"```python\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text(), re.S)[1]
    user.run("init", "--cap=1.05")
    call = {"tool_name": "wallet_pay", "tool_input": {"payTo": chain.payTo, "amount": 1, "unit": "usd"}}
    subprocess.run([user.home / "bin/keeperhub-tab", "hook"], input=json.dumps(call), text=True, check=True)
    env = {**os.environ, "EVM_KEY": chain.buyerKey, "SELLER_URL": f"{chain.sellerUrl}/feed/25"}
    before = chain.balance(chain.payTo)

    ran = subprocess.run([sys.executable, "-c", example * 2], env=env, cwd=tmp_path, capture_output=True, text=True)

    assert (ran.stdout, chain.balance(chain.payTo) - before, user.spent()) == ("200\n", 50_000, "1.050000")
    assert "Failed to handle payment: BUDGET_EXCEEDED: " in ran.stderr


def test_threads_and_tasks_stop_together_at_the_cap(user, chain):
    user.run("init", "--cap=0.25")
    url, before = f"{chain.sellerUrl}/feed/25", chain.balance(chain.buyer)
    threaded, awaited = (guard_client(Buyer(kind, chain).client) for kind in (x402ClientSync, x402Client))

    async def buy_at_once(threads):
        async with x402HttpxClient(awaited, timeout=120) as http:
            calls = [asyncio.wrap_future(threads.submit(x402_requests(threaded).get, url)) for _ in range(6)]
            return await asyncio.gather(*calls, *(http.get(url) for _ in range(6)), return_exceptions=True)

    with ThreadPoolExecutor(6) as threads:
        results = asyncio.run(buy_at_once(threads))

    outcomes = [result.__cause__.reason if isinstance(result, Exception) else result.status_code for result in results]
    assert (outcomes.count(200), outcomes.count("BUDGET_EXCEEDED")) == (5, 7)
    assert (before - chain.balance(chain.buyer), user.spent()) == (250_000, "0.250000")
    report = json.loads(user.run("verify", "--json"))
    assert (report["allowed"], report["denied"]) == (5, 7)


def test_a_pause_reaches_a_client_that_is_running(user, buyer):
    user.run("pause")
    assert (buyer.refusal().reason, buyer.signer.signed) == ("GUARD_PAUSED", 0)
    user.run("resume")
    assert buyer.pay().payload["authorization"]["value"] == "1000"


def test_an_offer_that_cannot_be_allowed_is_refused_unsigned_or_passed_over(user, buyer):
    for terms, reason in [
        ({"payTo": STRANGER}, "COUNTERPARTY_NOT_ALLOWLISTED"),
        ({"asset": STRANGER}, "ASSET_NOT_SUPPORTED"),
        ({"amount": "6000000"}, "ASK_REQUIRED"),
        ({"amount": "1_000"}, "CHALLENGE_UNEVALUABLE"),
        ({"network": "eip155:137"}, "CHALLENGE_UNEVALUABLE"),
        (UPTO, "CHALLENGE_UNEVALUABLE"),
    ]:
        assert (buyer.refusal(terms).reason, user.last_record()["reason"]) == (reason, reason)
    assert buyer.refusal({"extra": {"padding": "x" * 2_000_000}}).reason == "GUARD_ERROR"
    assert buyer.signer.signed == 0

    accepted = buyer.pay(UPTO, {"network": "eip155:137"}, {"amount": "7"}).accepted
    assert (accepted.amount, user.spent()) == ("7", "0.000007")


def test_version_1_and_permit2_are_counted(user, chain, buyer):
    offer = buyer.offer({"network": "base-sepolia", "maxAmountRequired": "20000", "resource": chain.sellerUrl})
    payment = finish(buyer.client.create_payment_payload(PaymentRequiredV1(accepts=[offer])))
    sale = {"paymentPayload": payment.model_dump(), "paymentRequirements": offer}
    assert httpx.post(f"{chain.facilitatorUrl}/settle", json=sale, timeout=60).json()["success"]

    permit = buyer.pay({"amount": "300000", **PERMIT2}).payload["permit2Authorization"]
    assert (permit["permitted"]["amount"], user.spent()) == ("300000", "0.320000")


@pytest.mark.parametrize(
    ("field", "name", "value"),
    [
        ("amount", "amount", "900000"),
        ("payTo", "pay_to", STRANGER),
        ("asset", "asset", STRANGER),
        ("network", "network", "eip155:8453"),
    ],
)
def test_a_payment_whose_offer_a_later_hook_changes_is_withheld(user, buyer, field, name, value):
    buyer.client.on_before_payment_creation(lambda context: setattr(context.selected_requirements, name, value))
    assert f"its {field} is not" in buyer.refusal().message
    assert (user.last_record()["reason"], user.spent()) == ("CHALLENGE_UNEVALUABLE", "0.001000")


def test_a_payment_that_a_later_hook_replaces_is_withheld(chain, buyer):
    dear = Buyer(x402ClientSync, chain).pay({"amount": "900000"})
    buyer.client.on_after_payment_creation(lambda context: setattr(context.payment_payload, "payload", dear.payload))
    assert "its payload.authorization.value is not" in buyer.refusal().message

    buyer.client.on_after_payment_creation(lambda _: 1 / 0)
    buyer.client.on_payment_creation_failure(lambda _: RecoveredPayloadResult(dear))
    assert "its payload.authorization.value is not" in buyer.refusal().message


def test_an_amount_comes_back_only_if_a_hook_aborts_before_the_signer(user, buyer):
    def fail(*_, **__):
        raise PaymentAbortedError("or so the signer says")

    buyer.signer.sign_typed_data = fail
    with pytest.raises(PaymentAbortedError, match="or so"):
        buyer.pay()
    assert user.spent() == "0.001000"

    buyer.client.on_before_payment_creation(lambda _: AbortResult("not today"))
    with pytest.raises(PaymentAbortedError, match="not today"):
        buyer.pay()
    assert user.spent() == "0.001000"


def test_only_a_yes_under_todays_terms_approves_an_ask(user, chain, unguarded):
    asks, answers = [], [lambda: "yes", lambda: bool(user.run("pause")), lambda: True]
    guard_client(unguarded.client, approve=lambda ask: asks.append(ask) or answers.pop(0)())
    dear = {"amount": "6000000"}

    assert [unguarded.refusal(dear).reason for _ in range(2)] == ["ASK_REQUIRED", "GUARD_PAUSED"]
    user.run("resume")
    assert unguarded.pay(dear).payload["authorization"]["value"] == "6000000"
    assert unguarded.refusal(dear).reason == "BUDGET_EXCEEDED"
    assert [(ask.amount, ask.pay_to, ask.network) for ask in asks] == [
        (6_000_000, chain.payTo.lower(), chain.network)
    ] * 3


def test_an_async_approver_is_awaited_and_a_cancelled_one_pays_nothing(user, chain):
    async def approve(ask):
        if ask.amount == 7_000_000:
            asyncio.current_task().cancel()
        return await asyncio.sleep(0, True)

    buyer = Buyer(x402Client, chain)
    guard_client(buyer.client, approve=approve)
    with pytest.raises(asyncio.CancelledError):
        buyer.pay({"amount": "7000000"})
    buyer.pay({"amount": "6000000"})
    assert (buyer.signer.signed, user.spent()) == (1, "6.000000")


def test_nothing_is_signed_while_the_guard_cannot_rule(user, buyer, monkeypatch, tmp_path):
    def assert_fails(why):
        refusal = buyer.refusal()
        assert (refusal.reason, buyer.signer.signed) == ("GUARD_ERROR", 0)
        assert why in refusal.message

    (user.home / "decisions.ndjson").unlink()
    assert_fails("decisions.ndjson is missing")
    shutil.rmtree(user.home)
    assert_fails("keeperhub-tab init")

    monkeypatch.setattr("x402_tab._conversation.BINARIES", tmp_path)
    monkeypatch.setattr("x402_tab._conversation.PATIENCE_SECONDS", 0.2)
    assert_fails("No such file")
    for script in ["exit 1", "echo not json", "exec sleep 600"]:
        (tmp_path / "keeperhub-tab").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "keeperhub-tab").chmod(0o755)
        assert_fails("no answer")


def test_home_names_another_guard(user, chain, unguarded, tmp_path):
    user.run("init", chain.payTo, "--cap=0", "--home", tmp_path / "other")
    guard_client(unguarded.client, home="~/other")
    assert unguarded.refusal().reason == "BUDGET_EXCEEDED"


def test_a_misuse_is_an_error(unguarded):
    from_before = unguarded.client.create_payment_payload
    with pytest.raises(TypeError, match="not x402HTTPClient"):
        guard_client(x402HTTPClient(x402Client()))
    with pytest.raises(TypeError, match="must be a function"):
        guard_client(unguarded.client, approve=True)
    with pytest.raises(TypeError, match="is async"):
        guard_client(x402ClientSync(), approve=asyncio.sleep)
    guard_client(unguarded.client)
    with pytest.raises(TypeError, match="guarded already"):
        guard_client(unguarded.client)
    with pytest.raises(PaymentRefused, match="own create_payment_payload"):
        finish(from_before(unguarded.challenge()))
    assert unguarded.signer.signed == 0
