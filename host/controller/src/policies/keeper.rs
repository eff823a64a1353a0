//! The loop that keeps one policy loaded. It runs on standbys too, so that they are ready.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use k8s_openapi::api::core::v1::ConfigMap;
use nodeward_api::{PolicyStatus, Section};
use nodeward_cluster::{Cache, Finding, NotSynced, Notice, ObjectRef, Report};
use nodeward_core::policy::Fault;
use nodeward_core::reads::Reads;
use nodeward_sandbox::{Compiled, Guest, LoadError, Loaded};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::board::Post;
use super::library::Reading;
use super::{Choice, Library, PolicyObject, Running, Version, Wanted};
use crate::blocking;
use crate::grace::Grace;

/// After a load that may have failed only because this machine was short of time or memory.
const RETRY_DELAY: Duration = Duration::from_secs(30);

/// Each is an Event.
const MAX_UNKNOWN_KEYS: usize = 8;

pub struct Keeper<H: Guest> {
    choice: Choice,
    library: Library,
    /// A built-in needs none.
    objects: Option<Cache<PolicyObject>>,
    /// The version that decides, and the one that takes over once it has loaded.
    current: Option<Prepared<H>>,
    next: Option<Prepared<H>>,
    has_object: bool,
    /// The current version runs only for want of a ConfigMap.
    is_stand_in: bool,
    /// None until the first attempt to load has ended.
    running: watch::Sender<Option<Running<H>>>,
    status: PolicyStatus,
    post: Post,
    grace: Grace,
    retry_at: Option<Instant>,
}

struct Prepared<H: Guest> {
    version: Version,
    compiled: Arc<Compiled<H>>,
    reading: Reading,
    /// The last load, and what it was given to read.
    loaded: Option<(Reads, Load<H>)>,
}

type Load<H> = Result<Arc<Loaded<H>>, LoadError>;

impl<H: Guest> Keeper<H> {
    pub fn new(library: &Library, choice: Choice) -> Self {
        let (name, hook) = (choice.name().into(), H::NAME.into());
        let (running, grace) = Default::default();
        Self {
            objects: (!matches!(choice, Choice::BuiltIn(_))).then(|| library.config_maps()),
            post: library.board.post(H::NAME, choice.name()),
            status: PolicyStatus { name, hook, ..PolicyStatus::default() },
            library: library.clone(),
            choice,
            current: None,
            next: None,
            has_object: false,
            is_stand_in: false,
            running,
            grace,
            retry_at: None,
        }
    }

    pub fn running(&self) -> watch::Receiver<Option<Running<H>>> {
        self.running.subscribe()
    }

    pub async fn run(mut self) {
        loop {
            if let Err(waiting) = self.pass().await
                && self.grace.should_report(false)
            {
                let degraded = Some(Finding::new("NotSynced", waiting));
                let report = Report { degraded, ..Report::healthy(Section::SamePolicies) };
                self.post.report(report, Vec::new());
            }
            let retry_at = self.retry_at.filter(|at| *at > Instant::now());
            let [current, next] = [&mut self.current, &mut self.next]
                .map(|prepared| OptionFuture::from(prepared.as_mut().map(|p| p.reading.changed())));
            tokio::select! {
                Some(()) = OptionFuture::from(self.objects.as_mut().map(Cache::changed)) => {}
                Some(()) = current => {}
                Some(()) = next => {}
                Some(()) = OptionFuture::from(retry_at.map(sleep_until)) => {}
                () = self.grace.ended() => {}
            }
        }
    }

    async fn pass(&mut self) -> Result<(), NotSynced> {
        let object = self.object();
        if let Ok(object) = &object {
            self.follow(object.as_deref()).await;
        }
        let (swapped, refreshed) = (self.swap().await, self.refresh().await);
        let object = swapped.and(refreshed).and(object)?;
        self.grace.reset();
        self.report(object.as_deref());
        Ok(())
    }

    fn object(&mut self) -> Result<Option<Arc<PolicyObject>>, NotSynced> {
        let Some(objects) = &mut self.objects else { return Ok(None) };
        Ok(objects.snapshot()?.iter().find(|object| self.choice.is::<H>(object)).cloned())
    }

    /// Compiles the version that is wanted, if that is news.
    async fn follow(&mut self, object: Option<&PolicyObject>) {
        self.status.mode =
            if object.is_some_and(PolicyObject::is_off) { "off" } else { "enforce" }.into();
        self.has_object = object.is_some();
        let is_due = self.retry_at.take_if(|at| *at <= Instant::now()).is_some();
        if let Some(current) = self.current.as_mut().filter(|_| is_due) {
            current.loaded.take_if(|(_, loaded)| loaded.is_err());
        }
        let why = match self.choice.wanted::<H>(object) {
            Wanted::Version(version) if version.digest == self.status.wanted && !is_due => {
                self.is_stand_in &= !self.has_object || self.next.is_some();
                return;
            }
            Wanted::Version(version) => return self.prepare(version).await,
            Wanted::Broken(why) => why,
            Wanted::Absent(why) => {
                self.current = None;
                self.status.running.clear();
                why
            }
        };
        self.next = None;
        self.status.wanted.clear();
        self.fail(why);
        if object.is_some_and(PolicyObject::is_off) && self.choice.may_be_off() {
            self.status.error.clear();
        }
    }

    async fn prepare(&mut self, version: Version) {
        self.status.wanted.clone_from(&version.digest);
        self.status.error.clear();
        self.next = None;
        if self.status.wanted == self.status.running {
            return;
        }
        let reading = self.library.reading(&version);
        let (sandbox, source) = (self.library.sandbox.clone(), version.clone());
        match self.patiently(move || source.compile(&sandbox)).await {
            Ok(compiled) => {
                self.next =
                    Some(Prepared { version, compiled: compiled.into(), reading, loaded: None });
            }
            Err(error) => self.fail(error.to_string()),
        }
    }

    /// A version that will not load stays next, since a change to what it reads may cure it.
    async fn swap(&mut self) -> Result<(), NotSynced> {
        let Some(mut next) = self.next.take() else { return Ok(()) };
        let loaded = self.load(&mut next).await;
        if let Ok(Ok(_)) = loaded {
            let PolicyStatus { name, wanted, running, error, .. } = &mut self.status;
            tracing::info!(policy = name, hook = H::NAME, digest = wanted, "loaded");
            running.clone_from(wanted);
            error.clear();
            (self.current, self.is_stand_in) = (Some(next), !self.has_object);
            return Ok(());
        }
        self.next = Some(next);
        if let Err(error) = loaded? {
            self.fail(error.to_string());
        }
        Ok(())
    }

    /// Decisions wait while what the policy reads is not to be had, or is more than it can take.
    async fn refresh(&mut self) -> Result<(), NotSynced> {
        let Some(mut current) = self.current.take() else { return Ok(()) };
        let loaded = self.load(&mut current).await;
        self.current = Some(current);
        self.publish(match &loaded {
            Ok(Ok(loaded)) => Ok(loaded.clone()),
            Ok(Err(error)) => Err(self.choice.not_loaded(&error.to_string())),
            Err(waiting) => Err(self.choice.not_loaded(&waiting.to_string())),
        });
        loaded.map(drop)
    }

    async fn load(&mut self, prepared: &mut Prepared<H>) -> Result<Load<H>, NotSynced> {
        let reads = prepared.reading.snapshot()?;
        if let Some((_, loaded)) = prepared.loaded.as_ref().filter(|(read, _)| *read == reads) {
            return Ok(loaded.clone());
        }
        let (compiled, name) = (prepared.compiled.clone(), self.status.name.clone());
        let (settings, given) = (prepared.version.settings.clone(), reads.clone());
        let loaded =
            self.patiently(move || compiled.load(&name, &settings, given).map(Arc::new)).await;
        if matches!(loaded, Err(LoadError::Fault(Fault::TimedOut(_) | Fault::Trapped(_)))) {
            self.retry_at = Some(Instant::now() + RETRY_DELAY);
        }
        prepared.loaded = Some((reads, loaded.clone()));
        Ok(loaded)
    }

    /// Does work that blocks, and says so if it lasts.
    async fn patiently<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let mut work = std::pin::pin!(blocking(work));
        loop {
            if self.grace.should_report(false) {
                let progressing =
                    Some(Finding::new("Loading", format!("loading policy {}", self.status.name)));
                self.post.report(
                    Report { progressing, is_tentative: true, ..self.healthy() },
                    Vec::new(),
                );
            }
            tokio::select! {
                done = &mut work => return done,
                () = self.grace.ended() => {}
            }
        }
    }

    fn fail(&mut self, why: String) {
        // A default is nobody's last good version: it would do what the ConfigMap was meant to stop.
        if self.is_stand_in && self.has_object {
            self.current = None;
            self.status.running.clear();
        }
        if self.current.is_none() {
            self.publish(Err(self.choice.not_loaded(&why)));
        }
        self.status.error = why;
    }

    fn publish(&self, now: Running<H>) {
        self.running.send_if_modified(|running| {
            let address =
                |running: &Running<H>| running.as_ref().map(Arc::as_ptr).map_err(Clone::clone);
            let is_news = running.as_ref().map(address) != Some(address(&now));
            *running = Some(now);
            is_news
        });
    }

    fn report(&self, object: Option<&PolicyObject>) {
        let PolicyStatus { name, error, .. } = &self.status;
        let is_off = object.is_some_and(PolicyObject::is_off) && self.choice.may_be_off();
        let degraded = match &*self.running.borrow() {
            Some(Err(why)) => (!is_off).then(|| Finding::new("PolicyNotLoaded", why)),
            _ => (!error.is_empty()).then(|| Finding::new(
                "PolicyRejected",
                format!("the new version of policy {name} is refused, and the last one still runs: {error}"),
            )),
        };

        // With no ConfigMap, there is nothing for an Event to be about.
        if let (None, Some(found)) = (object, &degraded) {
            tracing::warn!("{}", found.message);
        }
        let notices = object.map(|object| self.notices(object, degraded.clone()));
        self.post.report(Report { degraded, ..self.healthy() }, notices.unwrap_or_default());
    }

    fn healthy(&self) -> Report {
        Report::healthy(Section::Policies(vec![self.status.clone()]))
    }

    fn notices(&self, object: &PolicyObject, failure: Option<Finding>) -> Vec<Notice> {
        let running = self.running.borrow();
        let warnings = running.iter().flatten().flat_map(|loaded| loaded.warnings());
        let warnings = warnings.map(|warning| Finding::new("PolicyWarning", warning));
        let unknown = object.unknown_keys.iter().take(MAX_UNKNOWN_KEYS);
        let unknown = unknown
            .map(|key| Finding::new("UnknownKey", format!("the key {key} means nothing here")));

        let about = ObjectRef::new::<ConfigMap>(Some(&object.namespace), &object.name, &object.uid);
        let all = failure.into_iter().chain(unknown).chain(warnings);
        all.map(|Finding { reason, message }| Notice { object: about.clone(), reason, message })
            .collect()
    }
}
