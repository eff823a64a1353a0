//! Holds the AddressLedger for one term as leader, and makes it again if it is deleted.

use nodeward_api::{AddressLedger, SINGLETON};
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::objects::Meta;
use nodeward_runtime::{Cache, Client, Collection, HealthCheck, Ledger, WriteError};
use serde::Deserialize;

use super::stored::{read_ledger, write_ledger};
use super::{Caches, planner};

pub(super) struct LedgerStore {
    client: Client,
    /// This process, as the ledger's holder.
    identity: String,
    taken: Option<Taken>,
    /// The UID and the contents of the ledger that was last written. If another object takes its
    /// place, these claims may still be in flight.
    written: Option<(String, planner::Ledger)>,
    check: HealthCheck,
}

struct Taken {
    ledger: Ledger<AddressLedger>,
    uid: String,
    /// The UID of the ledger that exists now.
    existing: Cache<String>,
}

impl LedgerStore {
    pub fn new(client: &Client, identity: &str) -> Self {
        Self {
            client: client.clone(),
            identity: identity.into(),
            taken: None,
            written: None,
            check: client.health().check("the address ledger"),
        }
    }

    /// Whether the ledger is ours, as far as is known. If not, no claim may be sent.
    pub fn is_taken(&self) -> bool {
        self.taken.is_some()
    }

    /// Takes the ledger unless it is ours already, and returns its contents.
    pub async fn load(&mut self, caches: &Caches) -> Result<planner::Ledger, Blocked> {
        self.taken.take_if(Taken::is_replaced);
        let taken = match self.taken.take() {
            Some(taken) => taken,
            None => self.take(caches).await.map_err(|error| self.failed(&error))?,
        };
        let mut ledger = read_ledger(&taken.ledger.stored().spec)
            .map_err(|message| Blocked::by_unreadable_ledger(message, &mut self.check))?;
        if let Some((_, deleted)) = self.written.as_ref().filter(|(uid, _)| *uid != taken.uid) {
            ledger.restore(deleted);
        }
        self.taken = Some(taken);
        Ok(ledger)
    }

    /// Writes the ledger if it has changed.
    pub async fn save(&mut self, ledger: &planner::Ledger) -> Result<(), Blocked> {
        let Some(taken) = &mut self.taken else { return Ok(()) };
        if let Err(error) = taken.ledger.update(|spec| write_ledger(ledger, spec)).await {
            return Err(self.failed(&error));
        }
        self.written = Some((taken.uid.clone(), ledger.clone()));
        self.check.succeeded();
        Ok(())
    }

    /// Waits until the ledger may have been deleted.
    pub async fn changed(&mut self) {
        match &mut self.taken {
            Some(taken) => taken.existing.changed().await,
            None => std::future::pending().await,
        }
    }

    async fn take(&mut self, caches: &Caches) -> Result<Taken, WriteError> {
        let ledger: Ledger<AddressLedger> =
            Ledger::take(&self.client, &self.identity, &caches.nodes).await?;
        caches.relist_ranges();
        self.check.show(None);
        let ours = Collection::of::<AddressLedger>().optional().having("metadata.name", SINGLETON);
        Ok(Taken {
            uid: ledger.stored().metadata.uid.clone().unwrap_or_default(),
            existing: Cache::start(&self.client.aside(), ours, uid_of),
            ledger,
        })
    }

    fn failed(&mut self, error: &WriteError) -> Blocked {
        if matches!(error, WriteError::Lost(_)) {
            self.taken = None;
        }
        Blocked::by_ledger(error, &mut self.check)
    }
}

impl Taken {
    fn is_replaced(&mut self) -> bool {
        self.existing.snapshot().is_ok_and(|all| !all.iter().any(|uid| **uid == self.uid))
    }
}

fn uid_of(json: &str) -> String {
    #[derive(Deserialize)]
    struct Wire {
        metadata: Meta,
    }
    serde_json::from_str::<Wire>(json).map(|it| it.metadata.uid).unwrap_or_default()
}
