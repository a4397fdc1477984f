"""Tab's commands. `x402_tab.guard` has the guard for the official x402 client."""
