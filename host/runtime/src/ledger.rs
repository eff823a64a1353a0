//! A ledger is a lock: one object that is only ever written by compare-and-swap.
//!
//! Whoever takes it makes every earlier holder's next write fail. A holder that records each intent
//! here before acting on it therefore cannot act unknown to its successor.

use kube::ResourceExt;
use nodeward_api::{LedgerKind, SINGLETON};

use crate::blocked::Blocked;
use crate::objects::Wire;
use crate::{ApiError, Cache, Client, Collection, HealthCheck, identity};

/// Holds one job's ledger for one term as leader. It takes the ledger again whenever it has been
/// lost, and makes it again if it is deleted.
pub struct LedgerStore<K: LedgerKind> {
    client: Client,
    taken: Option<Taken<K>>,
    /// The ledger as this process last saved it, in case someone deletes it.
    last_saved: Option<K>,
    check: HealthCheck,
}

/// A ledger that this process has taken, and that nobody else is known to have written since.
struct Taken<K> {
    stored: K,
    /// Whether a write has failed that may yet land.
    is_in_doubt: bool,
    existence: Existence,
}

/// What a ledger says.
pub struct Loaded<T> {
    pub contents: T,
    /// What this process last saved, if that ledger has been deleted and this one took its place.
    pub deleted: Option<T>,
    /// Whether the ledger has only just been taken, so that another controller may have acted.
    pub is_newly_taken: bool,
}

/// A ledger says something that this release does not understand. The text names the ledger.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UnreadableLedger(pub String);

/// Why a ledger was not written.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// Someone else has written the ledger, so it must be taken again.
    #[error("lost the ledger, to another controller or to a write whose reply never came: {0}")]
    Lost(ApiError),
    /// Nothing may be done on the strength of this write. The next is conditional on the same
    /// version, so it finds out: either it replaces this one, or the ledger is read afresh.
    #[error(transparent)]
    Failed(ApiError),
}

impl WriteError {
    /// Classifies a failed write. `existed` says whether it was an update, and not a creation.
    pub(crate) fn new(error: ApiError, existed: bool) -> Self {
        match error.code() {
            Some(409) => Self::Lost(error),
            Some(404) if existed => Self::Lost(error),
            _ => Self::Failed(error),
        }
    }
}

impl<K: LedgerKind> LedgerStore<K> {
    /// `name` is for the log and `/readyz`, such as `the drain ledger`.
    pub fn new(client: &Client, name: &str) -> Self {
        Self {
            client: client.clone(),
            taken: None,
            last_saved: None,
            check: client.health().check(name),
        }
    }

    /// Whether the ledger is ours, as far as is known.
    pub fn is_taken(&self) -> bool {
        self.taken.is_some()
    }

    /// Takes the ledger unless it is ours already, and returns its contents.
    ///
    /// Taking it raises its epoch, and *then* calls `relist`, which must make the job's informers
    /// list again. In that order, whatever an earlier holder did is in the ledger, or in all
    /// that the job reads next.
    pub async fn load<T>(
        &mut self,
        relist: impl FnOnce(),
        read: fn(&K::Spec) -> Result<T, UnreadableLedger>,
    ) -> Result<Loaded<T>, Blocked> {
        self.taken.take_if(|taken| taken.existence.is_replaced());
        let is_newly_taken = self.taken.is_none();
        let taken = match self.taken.take() {
            Some(taken) => taken,
            None => self.take().await.map_err(|error| self.failed(error))?,
        };
        let contents = read(taken.stored.spec())
            .map_err(|error| Blocked::by_unreadable_ledger(&error, &mut self.check))?;
        // Other jobs share these informers, so a ledger that cannot be read must not keep restarting them.
        if is_newly_taken {
            relist();
        }
        let deleted = self.last_saved.as_ref().filter(|it| it.uid() != taken.stored.uid());
        if is_newly_taken && deleted.is_some() {
            tracing::warn!("the {} was deleted or replaced; restoring what it had", K::kind(&()));
        }
        let deleted = deleted.and_then(|ledger| read(ledger.spec()).ok());
        self.taken = Some(taken);
        Ok(Loaded { contents, deleted, is_newly_taken })
    }

    /// Writes the ledger if `edit` changes it. It does nothing unless the ledger has been loaded.
    pub async fn save(&mut self, edit: impl FnOnce(&mut K::Spec)) -> Result<(), Blocked> {
        let Some(taken) = &mut self.taken else { return Ok(()) };
        let mut next = taken.stored.clone();
        edit(next.spec_mut());
        if next.spec() != taken.stored.spec() || taken.is_in_doubt {
            taken.is_in_doubt = true;
            if let Err(error) = self.client.put(&Collection::of::<K>(), &mut next).await {
                return Err(self.failed(WriteError::new(error, true)));
            }
            (taken.stored, taken.is_in_doubt) = (next.clone(), false);
        }
        self.last_saved = Some(next);
        self.check.succeeded();
        Ok(())
    }

    /// Waits until the ledger may have been deleted.
    pub async fn changed(&mut self) {
        match &mut self.taken {
            Some(taken) => taken.existence.changed().await,
            None => std::future::pending().await,
        }
    }

    /// Logs a failure, and says when to try again.
    pub fn failed(&mut self, error: WriteError) -> Blocked {
        if matches!(error, WriteError::Lost(_)) {
            self.taken = None;
        }
        Blocked::by_ledger(&error, &mut self.check)
    }

    async fn take(&self) -> Result<Taken<K>, WriteError> {
        let (client, ledgers) = (&self.client, Collection::of::<K>());
        let found = client.get::<K>(&ledgers, SINGLETON).await.map_err(WriteError::Failed)?;
        let existed = found.is_some();
        let mut stored = found.unwrap_or_else(K::empty);
        stored.raise_epoch(identity());
        client.put(&ledgers, &mut stored).await.map_err(|error| WriteError::new(error, existed))?;

        client.metrics.count_take(&ledgers);
        self.check.show(None);
        Ok(Taken { existence: Existence::watch(client, &stored), stored, is_in_doubt: false })
    }
}

/// Converts a struct to the fields of a ledger's unchecked object. Those that are null are left out.
pub fn to_fields(value: &impl serde::Serialize) -> serde_json::Map<String, serde_json::Value> {
    let serde_json::Value::Object(mut fields) = serde_json::json!(value) else {
        return Default::default();
    };
    fields.retain(|_, value| !value.is_null());
    fields
}

/// Watches whether one stored object is still there.
pub(crate) struct Existence {
    uid: String,
    /// The UID of the object that has that name now.
    namesake: Cache<String>,
}

impl Existence {
    pub fn watch<K: kube::Resource<DynamicType = ()>>(client: &Client, object: &K) -> Self {
        let named =
            Collection::of::<K>().optional().with_field("metadata.name", &object.name_any());
        let uid_of = |json: &str| Wire::<serde::de::IgnoredAny>::read(json).metadata.uid;
        Self {
            uid: object.uid().unwrap_or_default(),
            namesake: Cache::start(&client.without_readiness(), named, uid_of),
        }
    }

    /// Whether someone has deleted the object, or put another in its place.
    pub fn is_replaced(&mut self) -> bool {
        self.namesake.snapshot().is_ok_and(|all| !all.iter().any(|uid| **uid == self.uid))
    }

    pub async fn changed(&mut self) {
        self.namesake.changed().await;
    }
}
