//! Challenges and the HTTP exchange.
#![cfg(test)]

mod challenges;
mod transport;
