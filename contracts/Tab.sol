// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// @title Anchors for Tab's decision logs
/// @notice Keeps every head that a sender has committed for each of its logs. Nobody owns the contract,
/// and nothing in it can be changed or removed, so one deployment can serve everyone on a chain.
contract Tab {
    struct Anchor {
        bytes32 head;
        uint64 count;
        uint64 blockNumber;
    }

    mapping(address sender => mapping(bytes32 log => Anchor[])) private anchors;

    event Anchored(address indexed sender, bytes32 indexed log, bytes32 head, uint64 count);

    /// @notice Commits that record number `count` of the caller's `log` has the hash `head`.
    function anchor(bytes32 log, bytes32 head, uint64 count) external {
        Anchor[] storage held = anchors[msg.sender][log];
        require(count > (held.length == 0 ? 0 : held[held.length - 1].count), "Tab: count must rise");
        held.push(Anchor(head, count, uint64(block.number)));
        emit Anchored(msg.sender, log, head, count);
    }

    /// @notice How many anchors a log has.
    function total(address sender, bytes32 log) external view returns (uint256) {
        return anchors[sender][log].length;
    }

    /// @notice Up to `limit` of a log's anchors, oldest first, from index `start`.
    function page(address sender, bytes32 log, uint256 start, uint256 limit)
        external
        view
        returns (Anchor[] memory found)
    {
        Anchor[] storage held = anchors[sender][log];
        uint256 left = start < held.length ? held.length - start : 0;
        found = new Anchor[](left < limit ? left : limit);
        for (uint256 i; i < found.length; i++) {
            found[i] = held[start + i];
        }
    }
}
