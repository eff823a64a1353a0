//! What the proxy sees, and what it can be told to do about it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use http::Method;
use tokio::sync::watch;

/// What a 429 asks for.
pub const RETRY_AFTER: Duration = Duration::from_secs(1);

/// One request.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: Method,
    pub path: String,
    pub query: String,
    pub at: Instant,
    /// What the API server answered, if it has.
    pub status: Option<u16>,
}

impl Seen {
    pub fn is_write(&self) -> bool {
        self.method != Method::GET
    }

    /// A write to this object, or to one in this collection.
    pub fn writes(&self, path: &str) -> bool {
        self.is_write()
            && self
                .path
                .strip_prefix(path)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub fn watches(&self, path: &str) -> bool {
        self.path == path && self.query.contains("watch=true")
    }

    pub fn lists(&self, path: &str) -> bool {
        !self.is_write() && self.path == path && !self.watches(path)
    }

    pub fn is_later_page(&self) -> bool {
        self.query.contains("continue=")
    }
}

/// Healing a fault ends its delays early.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Forwards the request after a while, even if its sender has given up.
    Delay(Duration),
    /// Answers with this status, and never forwards.
    Fail(u16),
    /// Forwards the request, and closes the connection in place of the reply.
    DropReply,
    /// Answers 504 at once, and forwards the request after a while.
    DeliverLate(Duration),
    /// Answers a watch with a 410 event.
    Expire,
}

impl Fault {
    pub const STALL: Self = Self::Delay(Duration::MAX);
    pub const DELIVER_ON_HEAL: Self = Self::DeliverLate(Duration::MAX);
}

pub(super) type Matcher = Box<dyn Fn(&Seen) -> bool + Send + Sync>;

pub(super) struct Rule {
    matches: Matcher,
    pub fault: Fault,
    hits: AtomicUsize,
    limit: usize,
    healed: watch::Receiver<()>,
}

/// A fault in force. Dropping it heals it.
#[must_use]
pub struct Injected {
    rule: Arc<Rule>,
    _heal: watch::Sender<()>,
}

impl Rule {
    pub fn new(matches: Matcher, fault: Fault, limit: usize) -> (Arc<Self>, Injected) {
        let (heal, healed) = watch::channel(());
        let rule = Arc::new(Self { matches, fault, hits: AtomicUsize::new(0), limit, healed });
        (rule.clone(), Injected { rule, _heal: heal })
    }

    pub fn catches(&self, request: &Seen) -> bool {
        let is_live = self.healed.has_changed().is_ok();
        is_live && (self.matches)(request) && self.hits.fetch_add(1, Ordering::SeqCst) < self.limit
    }

    pub async fn wait(&self, delay: Duration) {
        let _ = tokio::time::timeout(delay, self.healed.clone().changed()).await;
    }
}

impl Injected {
    /// Waits until it has caught this many requests.
    pub async fn caught(&self, count: usize) {
        let what = format!("{:?} has caught {count} requests", self.rule.fault);
        crate::until(&what, async || self.rule.hits.load(Ordering::SeqCst) >= count).await;
    }

    pub fn heal(self) {}
}
