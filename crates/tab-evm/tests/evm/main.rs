//! Offers, and a node that limits what it is asked, on a virtual clock.
#![cfg(test)]

mod failover;
mod limits;
mod offers;
mod upto;
