//! A ledger is a lock: one object that is only ever written by compare-and-swap.
//!
//! Whoever takes it makes every earlier holder's next write fail. A holder that records each intent
//! here before acting on it therefore cannot act unknown to its successor.

use nodeward_api::{LedgerKind, SINGLETON};

use crate::{ApiError, Cache, Client, Collection};

/// A ledger that this process has taken, and that nobody else is known to have written since.
pub struct Ledger<K> {
    client: Client,
    stored: K,
    /// A write failed, and may yet land.
    is_in_doubt: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// Drop the ledger and all that was believed, and take it again.
    #[error("lost the ledger, to another controller or to a write whose reply never came: {0}")]
    Lost(ApiError),
    /// Nothing may be done on the strength of this write. The next is conditional on the same
    /// version, so it finds out: either it replaces this one, or the ledger is read afresh.
    #[error(transparent)]
    Failed(ApiError),
}

impl WriteError {
    fn new(error: ApiError, existed: bool) -> Self {
        match error.code() {
            Some(409) => Self::Lost(error),
            Some(404) if existed => Self::Lost(error),
            _ => Self::Failed(error),
        }
    }
}

impl<K: LedgerKind> Ledger<K> {
    /// Raises the epoch, and *then* restarts `guarded` from a fresh list. In that order, whatever an
    /// earlier holder did is in the ledger, or in every later snapshot of the cache.
    pub async fn take<T>(
        client: &Client,
        holder: &str,
        guarded: &Cache<T>,
    ) -> Result<Self, WriteError> {
        let ledgers = Collection::of::<K>();
        let found = client.get::<K>(&ledgers, SINGLETON).await.map_err(WriteError::Failed)?;
        let existed = found.is_some();
        let mut stored = found.unwrap_or_else(K::empty);
        stored.raise_epoch(holder);
        client.put(&ledgers, &mut stored).await.map_err(|error| WriteError::new(error, existed))?;

        guarded.relist();
        client.metrics.count_take(&ledgers);
        Ok(Self { client: client.clone(), stored, is_in_doubt: false })
    }

    pub fn stored(&self) -> &K {
        &self.stored
    }

    /// Writes only if `edit` changes something.
    pub async fn update(&mut self, edit: impl FnOnce(&mut K::Spec)) -> Result<(), WriteError> {
        let mut next = self.stored.clone();
        edit(next.spec_mut());
        if next.spec_mut() == self.stored.spec_mut() && !self.is_in_doubt {
            return Ok(());
        }
        self.is_in_doubt = true;
        let written = self.client.put(&Collection::of::<K>(), &mut next).await;
        written.map_err(|error| WriteError::new(error, true))?;
        (self.stored, self.is_in_doubt) = (next, false);
        Ok(())
    }
}
