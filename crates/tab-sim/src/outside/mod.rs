//! The people that a gateway deals with.

mod base;
mod buyers;
mod meters;
mod sdk;
mod sellers;

pub(crate) use base::{Base, Way};
pub(crate) use buyers::{Agents, LyingFacilitator};
use http::StatusCode;
pub(crate) use sellers::{Sellers, Witness};
use tab_x402::{Response, TransportError};

type Reply = Result<Response, TransportError>;

fn status(status: StatusCode) -> Reply {
    Ok(Response { status, body: "an answer".into(), ..Response::default() })
}

fn silence() -> Reply {
    Err(TransportError::NoReply("the connection was lost".to_owned()))
}
