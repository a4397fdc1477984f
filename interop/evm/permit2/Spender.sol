// SPDX-License-Identifier: MIT
// A stand-in for x402's upto contract, written from the ABI in @x402/evm, since no package has its bytecode.
pragma solidity ^0.8.20;

struct Permitted { address token; uint256 amount; }
struct Permit { Permitted permitted; uint256 nonce; uint256 deadline; }
struct Draw { address to; uint256 amount; }
struct Witness { address to; address facilitator; uint256 validAfter; }

interface Permit2 {
    function permitWitnessTransferFrom(Permit calldata, Draw calldata, address, bytes32, string calldata, bytes calldata) external;
}

contract Spender {
    Permit2 public constant PERMIT2 = Permit2(0x000000000022D473030F116dDEE9F6B43aC78BA3);
    string constant WITNESS = "Witness(address to,address facilitator,uint256 validAfter)";

    function settle(Permit calldata permit, uint256 amount, address owner, Witness calldata witness, bytes calldata signature) external {
        require(msg.sender == witness.facilitator, "not its facilitator");
        require(amount > 0 && amount <= permit.permitted.amount, "not within the permit");
        require(block.timestamp >= witness.validAfter, "too early");
        string memory types = string.concat("Witness witness)TokenPermissions(address token,uint256 amount)", WITNESS);
        bytes32 hash = keccak256(abi.encode(keccak256(bytes(WITNESS)), witness));
        PERMIT2.permitWitnessTransferFrom(permit, Draw(witness.to, amount), owner, hash, types, signature);
    }
}
