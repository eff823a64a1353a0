//! The tasks that a keeper leaves I/O to: keeping one version loaded, following a file, and storing.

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

use crate::last_good::Encoded;
use crate::source::sha256;
use crate::tasks::Voice;
use crate::{PolicyStore, Setback, Version, read_file};

/// After a load that may have failed only because this machine was short of time or memory.
pub(crate) const RETRY_DELAY: Duration = Duration::from_secs(30);

const FILE_PERIOD: Duration = Duration::from_millis(500);

pub(crate) struct Progress<H: Guest> {
    pub state: Result<Arc<Loaded<H>>, Setback>,
    /// It has been ready at some time.
    pub has_loaded: bool,
    pub copy: Option<Arc<[u8]>>,
    /// The term as leader that had begun when it last looked at what it reads.
    pub term: Option<u64>,
}

impl<H: Guest> Clone for Progress<H> {
    fn clone(&self) -> Self {
        Self {
            state: self.state.clone(),
            has_loaded: self.has_loaded,
            copy: self.copy.clone(),
            term: self.term,
        }
    }
}

/// Loads it again whenever what it reads changes, which may also cure a load that failed.
pub(crate) async fn keep_loaded<H: Guest>(
    store: PolicyStore,
    name: Text,
    version: Version,
    voice: Voice<Progress<H>>,
) {
    // Listing goes on beside the compiler.
    let mut reading = store.reading(&store.loader.reads_of(&version).unwrap_or_default());
    let mut backoff = Backoff::default();
    let prepared = loop {
        let began = Instant::now();
        let stored = version.with_stored_copy(&store.client, &store.namespace).await;
        let setback = match store.loader.prepare::<H>(&stored).await {
            Ok(prepared) => break prepared,
            Err(setback) => setback,
        };
        voice.say(Progress {
            state: Err(setback.clone()),
            has_loaded: false,
            copy: None,
            term: None,
        });
        if !matches!(setback, Setback::Waiting(_)) {
            return;
        }
        sleep(backoff.delay().max(began.elapsed())).await;
    };

    let (mut has_loaded, mut last) = (false, None);
    let mut leader = store.leader.subscribe();
    loop {
        let term = leader.borrow_and_update().as_ref().map(|leader| leader.term);
        let began = Instant::now();
        let state = match (reading.snapshot(), last.take()) {
            (Err(waiting), earlier) => {
                last = earlier;
                Err(Setback::Listing { why: waiting.to_string(), has_failed: waiting.has_failed() })
            }
            (Ok(reads), earlier) => {
                let state = match earlier.filter(|(read, _)| *read == reads) {
                    Some((_, loaded)) => Ok(loaded),
                    None => {
                        let (prepared, name, reads) =
                            (prepared.clone(), name.clone(), reads.clone());
                        let origin = Origin { digest: version.digest(), lists: reading.versions() };
                        blocking(move || prepared.load_from(origin, &name, reads)).await
                    }
                };
                last = state.clone().ok().map(|loaded| (reads, loaded));
                state
            }
        };
        if state.is_ok() && !std::mem::replace(&mut has_loaded, true) {
            tracing::info!(policy = &*name, version = version.digest(), "loaded");
        }
        let may_pass = matches!(state, Err(Setback::Waiting(_)));
        voice.say(Progress { state, has_loaded, copy: prepared.copy.clone(), term });
        // What it reads may never keep still.
        sleep(began.elapsed()).await;
        tokio::select! {
            () = reading.changed() => {}
            Ok(()) = leader.changed() => {}
            () = sleep(RETRY_DELAY), if may_pass => {}
        }
    }
}

/// Says the digest of a file's contents, whenever they change.
pub(crate) async fn follow_file(path: PathBuf, voice: Voice<Result<String, String>>) {
    let (mut seen, mut failed) = (None, None);
    loop {
        // The fault may not have been the file's.
        if failed.take_if(|at: &mut Instant| at.elapsed() > RETRY_DELAY).is_some() {
            seen = None;
        }
        let path = path.clone();
        let read = blocking(move || {
            let stamp = Some(
                path.metadata()
                    .ok()
                    .map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec())),
            );
            (stamp != seen).then(|| (stamp, read_file(&path).map(|bytes| sha256(&bytes))))
        });
        if let Some((stamp, digest)) = read.await {
            (seen, failed) = (stamp, digest.is_err().then(Instant::now));
            voice.say(digest);
        }
        sleep(FILE_PERIOD).await;
    }
}

/// Says why, for as long as it fails. Success shows in the watch.
pub(crate) async fn store(
    client: Client,
    namespace: String,
    Encoded { mut record, overflow }: Encoded,
    voice: Voice<String>,
) {
    let (config_maps, mut backoff) =
        (Collection::in_namespace::<ConfigMap>(&namespace), Backoff::default());
    if let Some((parts, copy)) = overflow {
        while let Err(error) = parts.write(&client, &namespace, &copy, &record).await {
            voice.say(format!("its module cannot be stored with the last good version: {error}"));
            sleep(backoff.delay().max(error.asked_delay())).await;
        }
    }
    while let Err(error) = client.put(&config_maps, &mut record).await {
        // A first conflict means only that the watch has yet to show the last write.
        if error.code() != Some(409) || backoff.attempts() > 3 {
            voice.say(format!("it cannot be stored as the last good version: {error}"));
        }
        sleep(backoff.delay().max(error.asked_delay())).await;
    }
}
