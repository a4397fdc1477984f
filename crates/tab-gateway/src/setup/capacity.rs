//! Fitting the limits on connections to the process's open files, and to each other.

use super::{Doing, SetupError};
use crate::Limits;

/// For the database, the nodes, the mirror, the webhook and the agents' idle connections.
const OTHER_FILES: u32 = 384;
const FEWEST_FILES: u32 = 32;

/// The connections that leave a fifth free when one tab has `in_flight` spends and as many sales.
pub(super) fn connections_for(in_flight: u32) -> u32 {
    in_flight.saturating_mul(5).div_ceil(2)
}

/// Raises the limit on open files as far as it goes, and lowers whichever of `limits` still does not fit.
pub(super) fn fitted(limits: &Limits) -> Result<Limits, SetupError> {
    let files = rlimit::increase_nofile_limit(u64::MAX).doing("cannot raise the limit on open files")?;
    let fitted = fit(limits, files.try_into().unwrap_or(u32::MAX));
    let Limits { connections, in_flight, event_readers, .. } = fitted;
    if connections < limits.connections {
        tracing::warn!(files, connections, in_flight, event_readers, "few files may be open, so limits are lowered");
    } else if (in_flight, event_readers) != (limits.in_flight, limits.event_readers) {
        tracing::warn!(connections, in_flight, event_readers, "limits are lowered to fit in limits.connections");
    }
    Ok(fitted)
}

fn fit(limits: &Limits, files: u32) -> Limits {
    let files = files.max(FEWEST_FILES);
    let sockets = files - OTHER_FILES.min(files / 2);
    let idle_connections = limits.idle_connections.min(sockets / 8);
    // A request opens a socket of its own, to a seller or an agent.
    let connections = limits.connections.min((sockets - idle_connections) / 2);
    Limits {
        connections,
        idle_connections,
        in_flight: limits.in_flight.min(connections.saturating_mul(2) / 5).max(1),
        event_readers: limits.event_readers.min(connections / 8),
        ..limits.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limits_fit_the_files_and_one_tab_and_the_readers_leave_room() {
        for files in [64, 256, 1024, 4096, 10_640, u32::MAX] {
            let Limits { connections, idle_connections, in_flight, event_readers, .. } = fit(&Limits::default(), files);
            assert!(2 * connections + idle_connections + OTHER_FILES.min(files / 2) <= files, "{files}");
            assert!(2 * in_flight + event_readers < connections, "{files}");
            assert_eq!((connections, in_flight, event_readers) == (5000, 2000, 256), files >= 10_640, "{files}");
        }
    }
}
