//! The loop that keeps a hook's policy loaded. It runs on standbys too, so that they are ready.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use k8s_openapi::api::core::v1::ConfigMap;
use nodeward_api::{PolicyStatus, Section};
use nodeward_cluster::{Cache, Client, Finding, NotSynced, Notice, ObjectRef, Report, Reporter};
use nodeward_core::policy::Fault;
use nodeward_sandbox::{Guest, LoadError, Sandbox};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::{Choice, PolicyObject, Running, Version, Wanted, config_maps};
use crate::blocking;
use crate::grace::Grace;

/// After a load that may have failed only because this machine was short of time or memory.
const RETRY_DELAY: Duration = Duration::from_secs(30);

/// Each is an Event.
const MAX_UNKNOWN_KEYS: usize = 8;

pub struct Keeper<H: Guest> {
    choice: Choice,
    sandbox: Sandbox,
    /// A built-in needs none.
    objects: Option<Cache<PolicyObject>>,
    /// None until the first attempt to load has ended.
    running: watch::Sender<Option<Running<H>>>,
    status: PolicyStatus,
    reporter: Reporter,
    grace: Grace,
    retry_at: Option<Instant>,
}

impl<H: Guest> Keeper<H> {
    pub fn new(client: &Client, sandbox: &Sandbox, choice: Choice, reporter: Reporter) -> Self {
        let objects = match &choice {
            Choice::BuiltIn(_) => None,
            Choice::ConfigMap { namespace, .. } => {
                Some(Cache::start(client, config_maps(namespace), PolicyObject::decode))
            }
        };
        let status = PolicyStatus {
            name: choice.name().into(),
            hook: H::NAME.into(),
            ..PolicyStatus::default()
        };
        let (running, grace) = Default::default();
        Self {
            choice,
            sandbox: sandbox.clone(),
            objects,
            running,
            status,
            reporter,
            grace,
            retry_at: None,
        }
    }

    pub fn running(&self) -> watch::Receiver<Option<Running<H>>> {
        self.running.subscribe()
    }

    pub async fn run(mut self) {
        loop {
            match self.object() {
                Ok(object) => self.follow(object.as_deref()).await,
                Err(waiting) if self.grace.should_report(false) => {
                    let degraded =
                        Some(Finding { reason: "NotSynced", message: waiting.to_string() });
                    self.reporter
                        .report(Report { degraded, ..Report::healthy(Section::SamePolicies) });
                }
                Err(_) => {}
            }
            let retry_at = self.retry_at.filter(|at| *at > Instant::now());
            tokio::select! {
                Some(()) = OptionFuture::from(self.objects.as_mut().map(Cache::changed)) => {}
                Some(()) = OptionFuture::from(retry_at.map(sleep_until)) => {}
                () = self.grace.ended() => {}
            }
        }
    }

    fn object(&mut self) -> Result<Option<Arc<PolicyObject>>, NotSynced> {
        let Some(objects) = &mut self.objects else { return Ok(None) };
        Ok(objects.snapshot()?.iter().find(|object| object.name == self.choice.name()).cloned())
    }

    async fn follow(&mut self, object: Option<&PolicyObject>) {
        let is_off = object
            .is_some_and(|object| object.version.as_ref().is_ok_and(|version| version.is_off));
        self.status.mode = if is_off { "off" } else { "enforce" }.into();
        let is_due = self.retry_at.take_if(|at| *at <= Instant::now()).is_some();
        match self.choice.wanted::<H>(object) {
            Wanted::Version(version) if version.digest == self.status.wanted && !is_due => {}
            Wanted::Version(version) => self.load(version).await,
            Wanted::Broken(why) => {
                self.status.wanted.clear();
                self.fail(why);
            }
            Wanted::Absent(why) => {
                self.status.wanted.clear();
                self.status.running.clear();
                self.fail(why);
            }
        }
        self.grace.reset();
        self.report(object);
    }

    async fn load(&mut self, version: Version) {
        self.status.wanted.clone_from(&version.digest);
        self.status.error.clear();
        if self.status.wanted == self.status.running {
            return;
        }
        let (sandbox, name) = (self.sandbox.clone(), self.status.name.clone());
        let mut loading = std::pin::pin!(blocking(move || version.load::<H>(&sandbox, &name)));
        let loaded = loop {
            if self.grace.should_report(false) {
                let message = format!("loading policy {}", self.status.name);

                self.reporter.report(Report {
                    progressing: Some(Finding { reason: "Loading", message }),
                    is_tentative: true,
                    ..self.healthy()
                });
            }
            tokio::select! {
                loaded = &mut loading => break loaded,
                () = self.grace.ended() => {}
            }
        };
        match loaded {
            Ok(loaded) => {
                tracing::info!(
                    policy = self.status.name,
                    hook = H::NAME,
                    digest = self.status.wanted,
                    "loaded"
                );
                self.status.running.clone_from(&self.status.wanted);
                self.running.send_replace(Some(Ok(Arc::new(loaded))));
            }
            Err(error) => {
                if matches!(error, LoadError::Fault(Fault::TimedOut(_) | Fault::Trapped(_))) {
                    self.retry_at = Some(Instant::now() + RETRY_DELAY);
                }
                self.fail(error.to_string());
            }
        }
    }

    fn fail(&mut self, why: String) {
        if self.status.running.is_empty() {
            self.running.send_replace(Some(Err(self.choice.not_loaded(&why))));
        }
        self.status.error = why;
    }

    fn report(&self, object: Option<&PolicyObject>) {
        let PolicyStatus { name, running, error, .. } = &self.status;
        let degraded = (!error.is_empty()).then(|| match running.as_str() {
            "" => Finding { reason: "PolicyNotLoaded", message: self.choice.not_loaded(error) },
            _ => Finding {
                reason: "PolicyRejected",
                message: format!("the new version of policy {name} is refused, and the last one still runs: {error}"),
            },
        });

        // With no ConfigMap, there is nothing for an Event to be about.
        if let (None, Some(found)) = (object, &degraded) {
            tracing::warn!("{}", found.message);
        }
        self.reporter.notice(
            object.map(|object| self.notices(object, degraded.as_ref())).unwrap_or_default(),
        );
        self.reporter.report(Report { degraded, ..self.healthy() });
    }

    fn healthy(&self) -> Report {
        Report::healthy(Section::Policies(vec![self.status.clone()]))
    }

    fn notices(&self, object: &PolicyObject, degraded: Option<&Finding>) -> Vec<Notice> {
        let running = self.running.borrow();
        let warnings = running.iter().flatten().flat_map(|loaded| loaded.warnings());
        let warnings = warnings.map(|warning| ("PolicyWarning", warning.clone()));
        let unknown = object.unknown_keys.iter().take(MAX_UNKNOWN_KEYS);
        let unknown =
            unknown.map(|key| ("UnknownKey", format!("the key {key} means nothing here")));
        let failure = degraded.map(|found| (found.reason, found.message.clone()));

        let about = ObjectRef::new::<ConfigMap>(Some(&object.namespace), &object.name, &object.uid);
        let all = failure.into_iter().chain(unknown).chain(warnings);
        all.map(|(reason, message)| Notice { object: about.clone(), reason, message }).collect()
    }
}
