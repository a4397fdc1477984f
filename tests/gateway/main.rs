//! The gateway as a real process, over HTTP, on a local network that the tests hold and can break.
#![cfg(test)]

mod allowances;
mod bounds;
mod charging;
mod connections;
mod crashes;
mod credit;
mod description;
mod dev;
mod doctor;
mod earning;
mod goods;
mod handles;
mod health;
mod mirror;
mod networks;
mod operator;
mod outages;
mod paying;
mod proxies;
mod rebuilding;
mod requests;
mod rig;
mod rules;
mod setup;
mod spending;
mod verifying;
