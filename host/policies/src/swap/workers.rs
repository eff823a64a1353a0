//! The tasks that do a swap's I/O: keeping a version loaded, following a file, and writing the
//! last good record.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use nodeward_model::reads::Origin;
use nodeward_model::text::Text;
use nodeward_runtime::task::blocking;
use nodeward_runtime::{Backoff, Client, Collection};
use nodeward_sandbox::{Guest, Loaded};
use tokio::time::{Instant, sleep};

use super::step::LoadStatus;
use super::task_set::OutputSender;
use crate::last_good::Encoded;
use crate::module::sha256;
use crate::{Allowlist, NotReady, PolicyStore, Version};

/// The delay after a failure that may have come only from this machine's lack of time or memory.
pub(super) const RETRY_DELAY: Duration = Duration::from_secs(30);

const FILE_PERIOD: Duration = Duration::from_millis(500);

/// Compiles a version, and loads it again whenever what it reads changes, which may also cure a
/// load that failed.
pub(super) async fn keep_loaded<H: Guest>(
    store: PolicyStore,
    name: Text,
    version: Version,
    output: OutputSender<LoadStatus<Arc<Loaded<H>>>>,
) {
    // The watches start first, so that they list while the module compiles.
    let mut read_caches = store.read_caches(&store.loader.reads_of(&version).unwrap_or_default());
    let mut backoff = Backoff::default();
    let prepared = loop {
        let began = Instant::now();
        let stored = version.with_stored_copy(&store.client, &store.namespace).await;
        let not_ready = match store.loader.prepare::<H>(&stored).await {
            Ok(prepared) => break prepared,
            Err(not_ready) => not_ready,
        };
        output.send(LoadStatus {
            result: Err(not_ready.clone()),
            has_loaded: false,
            copy: None,
            proof: None,
            term: None,
        });
        if !matches!(not_ready, NotReady::Waiting(_)) {
            return;
        }
        sleep(backoff.delay().max(began.elapsed())).await;
    };

    let (mut has_loaded, mut last) = (false, None);
    let mut leader = store.leader.subscribe();
    loop {
        let term = leader.borrow_and_update().as_ref().map(|leader| leader.term);
        let began = Instant::now();
        let result = match (read_caches.snapshot(), &last) {
            (Err(waiting), _) => Err(NotReady::Listing {
                why: waiting.to_string(),
                has_failed: waiting.has_failed(),
            }),
            (Ok(reads), Some((last_reads, loaded))) if reads == *last_reads => {
                let loaded = Arc::<Loaded<H>>::clone(loaded);
                // Equal objects may be new allocations, and only the newest should be kept.
                last = Some((reads, loaded.clone()));
                Ok(loaded)
            }
            (Ok(reads), _) => {
                drop(last.take());
                let (prepared, name, input) = (prepared.clone(), name.clone(), reads.clone());
                let origin = Origin { digest: version.digest(), lists: read_caches.versions() };
                let result = blocking(move || prepared.load_from(origin, &name, input)).await;
                last = result.clone().ok().map(|loaded| (reads, loaded));
                result
            }
        };
        if result.is_ok() && !std::mem::replace(&mut has_loaded, true) {
            tracing::info!(policy = &*name, version = version.digest(), "loaded");
        }
        let should_retry = matches!(result, Err(NotReady::Waiting(_)));
        let (copy, proof) = (prepared.copy.clone(), prepared.proof.clone());
        output.send(LoadStatus { result, has_loaded, copy, proof, term });
        // What it reads may change all the time, so loading gets at most half of the time.
        sleep(began.elapsed()).await;
        tokio::select! {
            () = read_caches.changed() => {}
            Ok(()) = leader.changed() => {}
            () = sleep(RETRY_DELAY), if should_retry => {}
        }
    }
}

/// Sends the digest of a file's contents whenever they change.
pub(super) async fn follow_file(
    allowed: Arc<Allowlist>,
    path: PathBuf,
    output: OutputSender<Result<String, NotReady>>,
) {
    let (mut seen, mut failed) = (None, None);
    loop {
        // A failed read is retried even if the file is unchanged, since the cause may have passed.
        if failed.take_if(|at: &mut Instant| at.elapsed() > RETRY_DELAY).is_some() {
            seen = None;
        }
        let (allowed, path) = (allowed.clone(), path.clone());
        let read = blocking(move || {
            let stamp = Some(
                path.metadata()
                    .ok()
                    .map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec())),
            );
            (stamp != seen).then(|| (stamp, allowed.read_file(&path).map(|bytes| sha256(&bytes))))
        });
        if let Some((stamp, digest)) = read.await {
            (seen, failed) = (stamp, digest.is_err().then(Instant::now));
            output.send(digest);
        }
        sleep(FILE_PERIOD).await;
    }
}

/// Writes the last good record, and sends the reason for as long as that fails. Success shows in
/// the watch.
pub(super) async fn write_record(
    client: Client,
    namespace: String,
    Encoded { mut record, overflow }: Encoded,
    output: OutputSender<NotReady>,
) {
    let (config_maps, mut backoff) =
        (Collection::in_namespace::<ConfigMap>(&namespace), Backoff::default());
    if let Some((parts, copy)) = overflow {
        while let Err(error) = parts.write(&client, &namespace, &copy, &record).await {
            let why = format!("its module cannot be stored with the last good version: {error}");
            output.send(NotReady::Waiting(why));
            sleep(backoff.delay().max(error.asked_delay())).await;
        }
    }
    while let Err(error) = client.put(&config_maps, &mut record).await {
        // A first conflict means only that the watch has yet to show the last write.
        if error.code() != Some(409) || backoff.attempts() > 3 {
            let why = format!("it cannot be stored as the last good version: {error}");
            output.send(NotReady::Waiting(why));
        }
        sleep(backoff.delay().max(error.asked_delay())).await;
    }
}
