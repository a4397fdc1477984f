import { readFileSync } from "node:fs";
import solc from "solc";

/** @typedef {{ abi: import("viem").Abi, evm: Record<"bytecode" | "deployedBytecode", { object: string }> }} Contract */

/**
 * Compiles one Solidity file. The output has no metadata hash, so it changes only when the code does.
 * @param {URL} file
 * @returns {Record<string, Contract>}
 */
export function compile(file) {
  /** @type {{ errors?: { severity: string, formattedMessage: string }[], contracts: { main: Record<string, Contract> } }} */
  const output = JSON.parse(solc.compile(JSON.stringify({
    language: "Solidity",
    sources: { main: { content: readFileSync(file, "utf8") } },
    settings: {
      evmVersion: "cancun",
      viaIR: true,
      optimizer: { enabled: true },
      metadata: { appendCBOR: false },
      outputSelection: { "*": { "*": ["abi", "evm.bytecode.object", "evm.deployedBytecode.object"] } },
    },
  })));
  const errors = (output.errors ?? []).filter((e) => e.severity === "error");
  if (errors.length) throw new Error(errors.map((e) => e.formattedMessage).join("\n"));
  return output.contracts.main;
}
