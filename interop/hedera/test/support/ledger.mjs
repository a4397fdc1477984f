// The local network, as Hedera's own SDK and a mirror's reader meet it.

import assert from "node:assert/strict";
import * as sdk from "@hiero-ledger/sdk";
import { defer } from "./cleanup.mjs";
import { getJson } from "./tab.mjs";
import { eventually } from "./wait.mjs";

/** `0.0.5@1.2` as the mirror spells it. */
export function mirrorId(id) {
  const [payer, seconds, nanos] = /^(.+)@(\d+)\.(\d+)$/.exec(String(id)).slice(1);
  return `${payer}-${seconds}-${nanos.padStart(9, "0")}`;
}

export class Ledger {
  #net;
  #clients = new Map();

  constructor(net) {
    this.#net = net;
    this.faucet = { account: net.faucet.account, key: sdk.PrivateKey.fromStringDer(net.faucet.key) };
  }

  /** An SDK client that knows the local nodes and no other host. */
  client({ account, key } = this.faucet) {
    if (!this.#clients.has(account)) {
      const client = sdk.Client.forNetwork(this.#net.nodes, { scheduleNetworkUpdate: false });
      assert.deepEqual(client.mirrorNetwork, []);
      defer(() => client.close());
      this.#clients.set(account, client.setOperator(account, key));
    }
    return this.#clients.get(account);
  }

  /** Submits a transaction and gives its receipt, with its id. It rejects unless the result is SUCCESS. */
  async execute(transaction, payer) {
    const client = this.client(payer);
    const response = await transaction.execute(client);
    return { ...(await response.getReceipt(client)), id: response.transactionId.toString() };
  }

  /** A new account with hbar. With `usdc`, in millionths, it is associated and funded too. */
  async createAccount({ key = sdk.PrivateKey.generateED25519(), hbar = 50, usdc } = {}) {
    const create = new sdk.AccountCreateTransaction().setKeyWithoutAlias(key.publicKey).setInitialBalance(hbar);
    const { accountId, id } = await this.execute(create);
    const owner = { account: accountId.toString(), key };
    const ids = [id];
    if (usdc !== undefined) {
      const associate = new sdk.TokenAssociateTransaction().setAccountId(accountId).setTokenIds([this.#net.asset]);
      ids.push((await this.execute(associate, owner)).id);
    }
    if (usdc > 0) ids.push((await this.transfer(this.faucet, owner.account, usdc)).id);
    await this.record(ids.at(-1));
    return owner;
  }

  /** An account that a payment of hbar to an EVM address creates. */
  async createHollowAccount(hbar = 500) {
    const key = sdk.PrivateKey.generateECDSA();
    const address = sdk.AccountId.fromEvmAddress(0, 0, key.publicKey.toEvmAddress());
    const { id } = await this.execute(new sdk.TransferTransaction().addHbarTransfer(this.faucet.account, -hbar).addHbarTransfer(address, hbar));
    return { account: (await this.family(id)).find((row) => row.name === "CRYPTOCREATEACCOUNT").entity_id, key };
  }

  airdrop(from, to, units) {
    const { asset } = this.#net;
    return this.execute(new sdk.TokenAirdropTransaction().addTokenTransfer(asset, from.account, -units).addTokenTransfer(asset, to, units), from);
  }

  transferByContract(from, to, units) {
    const parameters = new sdk.ContractFunctionParameters().addAddress(sdk.AccountId.fromString(to).toEvmAddress()).addUint256(units);
    const call = new sdk.ContractExecuteTransaction().setContractId(this.#net.asset).setGas(1_000_000);
    return this.execute(call.setFunction("transfer", parameters), from);
  }

  transfer(from, to, units, memo = "") {
    const { asset } = this.#net;
    const transfer = new sdk.TransferTransaction().addTokenTransfer(asset, from.account, -units).addTokenTransfer(asset, to, units);
    return this.execute(transfer.setTransactionMemo(memo), from);
  }

  mirror(path) {
    return getJson(new URL(`/api/v1/${path}`, this.#net.mirrorUrl));
  }

  /** All that the mirror has under an id, children included. */
  async family(id) {
    return (await eventually(() => this.mirror(`transactions/${mirrorId(id)}`))).transactions;
  }

  /** The mirror's record of a transaction that reached consensus exactly once, and succeeded. */
  async record(id) {
    const transactions = await this.family(id);
    assert.deepEqual(transactions.map((row) => row.result), ["SUCCESS"]);
    return transactions[0];
  }

  /** What a transaction did to each account's USDC. */
  async moved(id) {
    const { token_transfers: rows } = await this.record(id);
    assert.deepEqual([...new Set(rows.map((row) => row.token_id))], [this.#net.asset]);
    return Object.fromEntries(rows.map((row) => [row.account, row.amount]));
  }

  /** Waits until the mirror has read a transaction sent now, and so everything before it. */
  async catchUp() {
    const marker = new sdk.TransferTransaction()
      .addHbarTransfer(this.faucet.account, sdk.Hbar.fromTinybars(-1))
      .addHbarTransfer(this.#net.nodeAccount, sdk.Hbar.fromTinybars(1));
    await this.record((await this.execute(marker)).id);
  }

  /** An account's tinybars and millionths of USDC. */
  async balances(account) {
    await this.catchUp();
    const { balance } = await this.mirror(`accounts/${account}`);
    const { tokens } = await this.mirror(`accounts/${account}/tokens?token.id=${this.#net.asset}`);
    return { hbar: balance.balance, usdc: tokens[0]?.balance };
  }
}
