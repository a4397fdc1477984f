//! Which hosts are this machine.

use std::net::IpAddr;

/// Whether a URL's host is this machine, so that a request for it must go through no proxy.
pub fn is_loopback(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| address.to_canonical()) {
        // A server that listens on every address prints 0.0.0.0, and dialling that reaches this machine.
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => {
            host.trim_end_matches('.').rsplit('.').next().is_some_and(|top| top.eq_ignore_ascii_case("localhost"))
        }
    }
}
