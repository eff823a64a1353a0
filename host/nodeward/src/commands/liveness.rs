//! Tells from the Lease whether a controller is running.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use nodeward_api::{HostState, HostStatus, SINGLETON};
use nodeward_output as output;
use nodeward_runtime::{
    ApiError, Client, Collection, LEASE_NAME, MANAGER, enforced_only_by_standby,
};

use crate::flags::Connection;

/// The tolerance of the expiry check, which compares two times that are both cut to whole seconds.
const ROUNDING_SECONDS: i64 = 2;

/// What the Lease says of the controller.
pub enum Liveness {
    /// A controller holds the Lease.
    Leading(Leader),
    /// No controller holds the Lease, for this reason.
    Lapsed(&'static str),
    /// The Lease cannot be read.
    Unknown(ApiError),
    /// The controller runs with `--leader-elect=false`, so no Lease shows whether it is alive.
    NoElection,
}

/// The holder of a Lease that has not lapsed.
pub struct Leader {
    pub identity: String,
    /// The time of the last renewal. It comes from the leader's clock, so use it only to tell one
    /// renewal from another.
    pub renewal: Option<Timestamp>,
    pub lease_duration: Duration,
    /// A warning, if a standby would enforce a job that the leader does not.
    pub mismatch: Option<String>,
}

impl Liveness {
    /// Reads the controller's Lease. `host` is the stored status, which is empty if no controller
    /// has reported.
    pub async fn read(client: &Client, connection: &Connection, host: &HostState) -> Self {
        let namespace = match &host.controller {
            Some(controller) if !controller.leader_election => return Self::NoElection,
            Some(controller) => &controller.namespace,
            None => connection.namespace(None),
        };
        match client.get(&Collection::in_namespace::<Lease>(namespace), LEASE_NAME).await {
            Ok(Some(lease)) => {
                Self::of(&lease, client.server_time().unwrap_or_else(Timestamp::now))
            }
            Ok(None) => Self::Lapsed("it does not exist"),
            Err(error) => Self::Unknown(error),
        }
    }

    /// Judges whether the Lease has expired. `now` comes from the API server's clock, which also
    /// dates each write in managedFields, so neither this machine's clock nor the leader's has to
    /// be right.
    fn of(lease: &Lease, now: Timestamp) -> Self {
        let spec = lease.spec.clone().unwrap_or_default();
        let Some(identity) = spec.holder_identity.filter(|holder| !holder.is_empty()) else {
            return Self::Lapsed("it was given up");
        };
        let renewal = spec.renew_time.map(|time| time.0);
        let mut writes = lease.metadata.managed_fields.iter().flatten();
        let ours = writes.find(|write| write.manager.as_deref() == Some(MANAGER));
        let written = ours.and_then(|write| Some(write.time.as_ref()?.0)).or(renewal);
        let seconds = spec.lease_duration_seconds.unwrap_or(0).unsigned_abs();
        let end = written.map(|at| at.as_second() + i64::from(seconds) + ROUNDING_SECONDS);
        if end.is_none_or(|end| end < now.as_second()) {
            return Self::Lapsed("it has lapsed");
        }
        let mismatch = enforced_only_by_standby(lease).map(|jobs| {
            format!("a standby would enforce {jobs}, but the leader does not; restart every replica with the same flags")
        });
        let lease_duration = Duration::from_secs(seconds.into());
        Self::Leading(Leader { identity, renewal, lease_duration, mismatch })
    }

    /// Returns a message if the Lease shows that no controller is running.
    pub fn absence(&self) -> Option<String> {
        let Self::Lapsed(why) = self else { return None };
        Some(format!("no controller holds the Lease ({why})"))
    }

    /// Returns a warning for a user who expects the controller to act, if there is cause for one.
    pub fn warning(&self) -> Option<String> {
        match self {
            Self::Leading(leader) => leader.mismatch.clone(),
            Self::Lapsed(_) => self.absence().map(|absence| {
                format!("{absence}, so nothing is being done and statuses may be out of date")
            }),
            Self::Unknown(error) => {
                Some(format!("cannot tell whether a controller is running: {error}"))
            }
            Self::NoElection => None,
        }
    }

    pub fn warn(&self) {
        if let Some(warning) = self.warning() {
            output::warn(&warning);
        }
    }
}

/// Returns the status of HostStatus, which is empty if no controller has written one.
pub async fn host_state(client: &Client) -> Result<HostState, ApiError> {
    let object = client.get::<HostStatus>(&Collection::of::<HostStatus>(), SINGLETON).await?;
    Ok(object.and_then(|object| object.status).unwrap_or_default())
}

/// Warns if no controller will act on what a command writes, and returns the stored status. The
/// status is empty if it cannot be read, because a user may be allowed to drain nodes without being
/// allowed to read HostStatus.
pub async fn warn_if_absent(client: &Client, connection: &Connection) -> HostState {
    let host = host_state(client).await.unwrap_or_default();
    Liveness::read(client, connection, &host).await.warn();
    host
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lease_lapses_by_the_api_servers_clock_whatever_the_leaders_says() {
        for renewal in ["1999-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"] {
            let lease = serde_json::from_value(json!({
                "metadata": {"managedFields": [{"manager": MANAGER, "time": "1970-01-01T00:01:40Z"}]},
                "spec": {"holderIdentity": "a", "leaseDurationSeconds": 15, "renewTime": renewal},
            }));
            let lease = lease.unwrap();
            let absence =
                |now| Liveness::of(&lease, Timestamp::from_second(now).unwrap()).absence();
            assert_eq!(absence(115), None);
            assert_eq!(absence(118).unwrap(), "no controller holds the Lease (it has lapsed)");
        }
    }
}
