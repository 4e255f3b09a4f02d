//! What the proxy puts on the record of the agent's traffic.

use hyper::{Method, StatusCode};

use super::{
    answer::{self, Answer},
    failure::Failure,
    mask::Mask,
    metered,
    state::ProxyState,
    stream::Stream,
};
use crate::{events::Meter, policy::network::Destination};

/// Begins the entry for a request that the proxy reads.
pub fn request(
    state: &ProxyState,
    destination: &Destination,
    method: &Method,
    path: &str,
) -> Meter {
    let Some(traffic) = &state.traffic else {
        return Meter::default();
    };
    // The agent holds the tokens that were issued to it, and may have found a real value in a file.
    let mask = Mask::new(state.credentials.clone());
    let hide = |text: &str| state.issued.hidden_in(mask.text(text));
    traffic.begin(
        destination.to_string(),
        &hide(method.as_str()),
        Some(&hide(path)),
    )
}

/// Begins the entry for an allowed connection.
pub fn connection(state: &ProxyState, destination: impl ToString) -> Meter {
    match &state.traffic {
        Some(traffic) => traffic.begin(destination.to_string(), Method::CONNECT.as_str(), None),
        None => Meter::default(),
    }
}

/// Waits for the far end of an allowed tunnel, and records the tunnel whether or not that answers.
pub async fn tunnel(
    state: &ProxyState,
    destination: impl ToString,
    connecting: impl Future<Output = Result<Stream, Failure>>,
) -> Result<Stream, Failure> {
    let meter = connection(state, destination);
    let host = connecting
        .await
        .inspect_err(|cause| failure(&meter, cause))?;
    meter.set_status(StatusCode::OK.as_u16());
    Ok(metered::stream(host, meter))
}

/// Records the status that the agent gets for a request.
pub fn outcome(meter: &Meter, outcome: &Result<Answer, Failure>) {
    match outcome {
        Ok(answer) => meter.set_status(answer.status().as_u16()),
        Err(cause) => failure(meter, cause),
    }
}

/// Records the status with which the proxy answers a failure.
fn failure(meter: &Meter, failure: &Failure) {
    meter.set_status(answer::status(failure).as_u16());
}
