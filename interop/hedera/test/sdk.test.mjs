// Hedera's SDK uses the local network as it would use the real one.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { AccountUpdateTransaction, Hbar, PrivateKey, Status, Timestamp, TopicCreateTransaction, TopicInfoQuery, TopicMessageSubmitTransaction, TransactionId } from "@hiero-ledger/sdk";
import { cleanUp } from "./support/cleanup.mjs";
import { Ledger } from "./support/ledger.mjs";
import { dev } from "./support/tab.mjs";

let ledger;

before(async () => {
  ledger = new Ledger(await dev("--no-gateway"));
});
after(cleanUp);

for (const [type, key] of [["ED25519", PrivateKey.generateED25519()], ["ECDSA_SECP256K1", PrivateKey.generateECDSA()]]) {
  test(`it creates an account with an ${type} key, which then signs`, async () => {
    const owner = await ledger.createAccount({ key, hbar: 7 });
    const shown = await ledger.mirror(`accounts/${owner.account}`);
    assert.deepEqual(shown.key, { _type: type, key: key.publicKey.toStringRaw() });
    assert.equal(shown.balance.balance, 700_000_000);

    const { topicId, id } = await ledger.execute(new TopicCreateTransaction().setMaxTransactionFee(2), owner);
    assert.equal((await ledger.record(id)).entity_id, topicId.toString());
  });
}

test("it creates a topic, to which only the submit key can post", async () => {
  const [author, stranger] = [await ledger.createAccount(), await ledger.createAccount()];
  const { topicId } = await ledger.execute(new TopicCreateTransaction().setSubmitKey(author.key.publicKey).setTopicMemo("notes"));
  const post = (message, payer) => ledger.execute(new TopicMessageSubmitTransaction({ topicId, message }), payer);

  await assert.rejects(post("forged", stranger), { status: Status.InvalidSignature });
  const receipt = await post("hello", author);
  await ledger.record(receipt.id);

  const topic = await ledger.mirror(`topics/${topicId}`);
  assert.deepEqual([topic.memo, topic.submit_key.key], ["notes", author.key.publicKey.toStringRaw()]);
  const { messages } = await ledger.mirror(`topics/${topicId}/messages`);
  assert.deepEqual(
    messages.map((row) => [atob(row.message), row.payer_account_id, row.sequence_number, row.running_hash]),
    [["hello", author.account, receipt.topicSequenceNumber.toNumber(), Buffer.from(receipt.topicRunningHash).toString("base64")]],
  );
  const info = await new TopicInfoQuery({ topicId }).setQueryPayment(new Hbar(0.02)).execute(ledger.client(author));
  assert.equal(info.sequenceNumber.toNumber(), 1);
});

test("it replaces an account's key, which takes the signatures of both", async () => {
  const [owner, key] = [await ledger.createAccount({ usdc: 5 }), PrivateKey.generateECDSA()];
  const update = (payer) => new AccountUpdateTransaction().setAccountId(owner.account).setKey(key.publicKey).freezeWith(ledger.client(payer));
  await assert.rejects(ledger.execute(update(owner), owner), { status: Status.InvalidSignature });
  await assert.rejects(ledger.execute(await update().sign(key)), { status: Status.InvalidSignature });

  const { name, entity_id: updated } = await ledger.record((await ledger.execute(await update(owner).sign(key), owner)).id);
  assert.deepEqual([name, updated], ["CRYPTOUPDATEACCOUNT", owner.account]);
  assert.equal((await ledger.mirror(`accounts/${owner.account}`)).key.key, key.publicKey.toStringRaw());
  await assert.rejects(ledger.transfer(owner, ledger.faucet.account, 1), { status: Status.InvalidSignature });
  ledger.client(owner).setOperator(owner.account, key);
  await ledger.transfer(owner, ledger.faucet.account, 1);
  assert.equal((await ledger.balances(owner.account)).usdc, 4);
});

test("it reads the statuses of transfers that fail", async () => {
  const [payer, unassociated] = [await ledger.createAccount({ usdc: 5 }), await ledger.createAccount()];
  await assert.rejects(ledger.transfer(payer, ledger.faucet.account, 6), { status: Status.InsufficientTokenBalance });
  await assert.rejects(ledger.transfer(payer, unassociated.account, 5), { status: Status.TokenNotAssociatedToAccount });
  assert.equal((await ledger.balances(payer.account)).usdc, 5);
});

test("it pays an EVM address, whose account is hollow until it pays a fee", async () => {
  const owner = await ledger.createHollowAccount();
  const shown = () => ledger.mirror(`accounts/${owner.account}`);
  assert.deepEqual([(await shown()).key, (await shown()).evm_address], [null, `0x${owner.key.publicKey.toEvmAddress()}`]);
  await ledger.record((await ledger.execute(new TopicCreateTransaction(), owner)).id);
  assert.equal((await shown()).key.key, owner.key.publicKey.toStringRaw());
});

test("it sends USDC by airdrop, and by a call of the token's contract", async () => {
  const [from, to] = [await ledger.createAccount({ usdc: 10 }), await ledger.createAccount({ usdc: 0 })];
  assert.deepEqual(await ledger.moved((await ledger.airdrop(from, to.account, 3)).id), { [from.account]: -3, [to.account]: 3 });
  const family = await ledger.family((await ledger.transferByContract(from, to.account, 4)).id);
  assert.deepEqual(family.map((row) => [row.name, row.nonce, row.token_transfers.length]), [["CONTRACTCALL", 0, 0], ["CRYPTOTRANSFER", 1, 2]]);
  assert.equal((await ledger.balances(to.account)).usdc, 7);
});

test("it is refused a transaction that is in the last 10 s of its validity", async () => {
  const id = TransactionId.withValidStart(ledger.client().operatorAccountId, Timestamp.fromDate(Date.now() - 111_000));
  const late = new TopicCreateTransaction().setTransactionId(id).setTransactionValidDuration(120).setRegenerateTransactionId(false);
  await assert.rejects(ledger.execute(late), { status: Status.TransactionExpired });
});
