//! The loop: look, have `core` set a course, hand the work to threads, and report.

mod knowledge;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::OptionFuture;
use jiff::Timestamp;
use knowledge::{Done, Knowledge, Task};
use nodeward_model::text::printable;
use nodeward_nodestate::planner;
use nodeward_nodestate::planner::{Course, PluginConfig, Record, Situation};
use nodeward_nodestate::{Disruption, Need, Orders, Report, SyncStatus};
use nodeward_runtime::{Cache, Client, HealthCheck};
use tokio::time::{Instant, sleep_until};

use crate::crew::Crew;
use crate::node_state::{self, Own};
use crate::tasks::{RebootOutcome, Tasks};
use crate::{Config, Machine, boot, device_plugin, look_at_pf};

/// How long a decision waits for a look.
const GLANCE: Duration = Duration::from_secs(2);

/// A host that is still up this long after the command is told again.
const REBOOT_AGAIN: Duration = Duration::from_secs(300);

const MAX_TEXT_BYTES: usize = 1000;

struct Loop<'a> {
    client: &'a Client,
    tasks: Tasks,
    state: Cache<Own>,
    crew: Crew<Task, Done>,
    known: Knowledge,
    /// The NodeState that the last look was for.
    seen: Option<Own>,
    /// What the status should say, and whether that has been sent since the NodeState last changed.
    report: Report,
    is_sent: bool,
    /// Of the last report that landed, which the watch may not show yet.
    serial: i64,
    /// The token of the last need under which work began.
    begun: Option<String>,
    wants_look: bool,
    may_retry: bool,
    rebooted: Option<Instant>,
    /// What the device plugin has been restarted for, should the record not show it yet.
    plugin_has: Option<Option<String>>,
    trouble: HealthCheck,
}

pub(crate) async fn run(client: &Client, config: Arc<Config>, machine: Arc<dyn Machine>) {
    let mut work = Loop {
        state: node_state::watch(client, &config.node),
        trouble: client.health().check("the NodeState"),
        tasks: Tasks { config, machine, records: Arc::default(), is_drained: Arc::default() },
        client,
        crew: Crew::new(),
        known: Knowledge::default(),
        seen: None,
        report: Report::default(),
        is_sent: false,
        serial: 0,
        begun: None,
        wants_look: true,
        may_retry: true,
        rebooted: None,
        plugin_has: None,
    };
    let mut resync = tokio::time::interval(work.tasks.config.resync);
    resync.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    resync.tick().await;
    work.look_for_sentinel();
    loop {
        let retry_at = match work.pass().await {
            Ok(()) => None,
            Err(error) => Some(Instant::now() + work.trouble.failed(&error)),
        };
        let overdue =
            [GLANCE, work.tasks.config.patience].map(|limit| work.crew.next_overdue(limit));
        let alarm = overdue.into_iter().chain([retry_at]).flatten().min();
        tokio::select! {
            () = work.state.changed() => {}
            (task, done) = work.crew.next() => work.learn(task, done),
            _ = resync.tick() => {
                (work.wants_look, work.may_retry, work.is_sent) = (true, true, false);
                work.look_for_sentinel();
            }
            Some(()) = OptionFuture::from(alarm.map(sleep_until)) => {}
        }
    }
}

impl Loop<'_> {
    async fn pass(&mut self) -> Result<(), String> {
        let (Ok(all), node) = (self.state.snapshot(), &self.tasks.config.node.clone()) else {
            return Ok(());
        };
        let Some(own) = all.iter().next() else {
            self.tasks.is_drained.store(false, Ordering::Relaxed);
            if self.seen.take().is_some() {
                self.is_sent = false;
            }
            // The watch will show it.
            if !self.is_sent {
                node_state::create(self.client, node).await?;
                self.is_sent = true;
            }
            return Ok(());
        };
        self.follow(own);
        let mut decided = Ok(());
        match &own.orders {
            Err(why) => {
                (self.report.sync_status, self.report.last_sync_error) =
                    (Some(SyncStatus::Failed), why.clone())
            }
            Ok(orders) if self.look(orders) => return Ok(()),
            Ok(orders) => {
                let earlier = self.report.clone();
                decided = self.decide(orders).await;
                self.is_sent &= self.report == earlier;
            }
        }
        self.report.observed_generation = own.generation;
        if self.report != own.report && !self.is_sent {
            // After a failure only the watch can say what has landed.
            let last = std::mem::take(&mut self.serial).max(own.serial);
            self.serial = node_state::publish(self.client, node, own, last, &self.report).await?;
            self.is_sent = true;
        }
        decided.map(|()| self.trouble.succeeded())
    }

    fn follow(&mut self, own: &Own) {
        let earlier = self.seen.replace(own.clone());
        // A need outlives the agent, in the status, and not the NodeState.
        if earlier.as_ref().is_none_or(|earlier| earlier.uid != own.uid) {
            (self.report, self.serial) = (own.report.clone(), 0);
        }
        // Our own report is no news, even if admission has rewritten it. That waits for the resync.
        let is_echo = |earlier: &Own| {
            (&earlier.uid, earlier.generation) == (&own.uid, own.generation)
                && (earlier == own || own.serial == self.serial)
        };
        self.is_sent &= earlier.as_ref().is_some_and(is_echo);
        let answer = own.orders.as_ref().ok().and_then(|orders| orders.drained.as_ref());
        let is_drained = self
            .report
            .need
            .as_ref()
            .zip(answer)
            .is_some_and(|(need, answer)| need.token == answer.token);
        self.tasks.is_drained.store(is_drained, Ordering::Relaxed);
        let attempt =
            |own: &Own| own.orders.clone().ok().map(|it| (it.configuration.digest, it.retry));
        if earlier.as_ref().and_then(attempt) != attempt(own) {
            self.known.failure = None;
        }
        self.wants_look |= earlier.is_none_or(|earlier| earlier.orders != own.orders);
    }

    fn look_for_sentinel(&mut self) {
        let Tasks { config, machine, .. } = self.tasks.clone();
        let look = move |_: &_| Done::Sentinel(boot::is_sentinel_set(&*machine, &config));
        self.crew.start(Task::Sentinel, "look for the reboot sentinel".into(), look);
    }

    /// Returns whether a decision had better wait.
    fn look(&mut self, orders: &Orders) -> bool {
        if self.wants_look && !self.crew.busy().any(|task| *task == Task::Host) {
            let (tasks, orders) = (self.tasks.clone(), orders.clone());
            let is_sentinel_clear = self.known.is_sentinel_clear();
            let has_reboot_failed =
                self.may_retry && self.rebooted.is_none() && self.known.reboot_error.is_some();
            let survey = move |_: &_| {
                Done::Host(tasks.survey(&orders, is_sentinel_clear, has_reboot_failed))
            };
            self.crew.start(Task::Host, "look at the host".into(), survey);
            self.wants_look = false;
        }
        let slow: Vec<_> = self.crew.hung(GLANCE).map(|(task, _)| task).collect();
        self.crew.busy().any(|task| self.known.is_look(task) && !slow.contains(&task))
    }

    fn learn(&mut self, task: Task, done: Done) {
        if let Done::Host(Ok(survey)) = &done {
            for address in &survey.pfs {
                let (machine, routes, earlier) = (
                    self.tasks.machine.clone(),
                    survey.routes.clone(),
                    self.known.pfs.get(address).cloned(),
                );
                let at = address.clone();
                let look = move |_: &_| {
                    Done::Looked(look_at_pf(&*machine, &at, &routes, earlier.as_ref()))
                };
                self.crew.start(Task::Pf(address.clone()), "read it".into(), look);
            }
        }
        if matches!(&done, Done::Rebooted(outcome) if !matches!(outcome, RebootOutcome::Ran(Ok(()))))
        {
            self.rebooted = None;
        }
        if matches!(done, Done::Changed { is_restored: true, .. }) {
            self.report.restored = Some(this_second());
        }
        self.wants_look |= self.known.learn(task, done);
    }

    async fn decide(&mut self, orders: &Orders) -> Result<(), String> {
        let (config, records) = (self.tasks.config.clone(), self.tasks.records.get());
        let mut record = records.map(|it| it.get()).unwrap_or_default();
        // A change that began under an earlier spec may fail under this one.
        let mut failures = record.failure.take().into_iter().chain(self.known.failure.clone());
        record.failure = failures.find(|it| it.digest == orders.configuration.digest);
        let hung: Vec<_> =
            self.crew.hung(config.patience).map(|(task, words)| (task.clone(), words)).collect();
        let (troubles, mut warnings) = self.known.troubles(orders, &record, &hung);
        warnings.extend(records.and_then(|it| it.warning.clone()));
        let Some(survey) = self.known.survey.clone() else {
            if !troubles.is_empty() {
                self.tell(
                    orders,
                    Course {
                        keeps_need: true,
                        sync: Some(SyncStatus::Failed),
                        errors: troubles,
                        ..Course::default()
                    },
                    warnings,
                );
            }
            return Ok(());
        };

        let plugin =
            PluginConfig::new(&record, &survey.boot_id, &config.resource_prefix).fingerprint;
        let is_plugin_stale = plugin != *self.plugin_has.get_or_insert(record.plugin_has.clone());
        let is_changing = self.known.is_changing(&hung);
        let is_rebooting = self.crew.busy().any(|task| *task == Task::Reboot);
        let pfs = self.known.plannable(&hung);
        let situation = |is_plugin_stale| Situation {
            facts: &survey.facts,
            boot_id: &survey.boot_id,
            pfs: &pfs,
            is_busy: is_plugin_stale || is_rebooting || self.known.is_incomplete(&hung),
            is_changing,
            troubles: troubles.clone(),
            record: &record,
            is_sentinel_set: self.known.is_sentinel_set == Some(true),
            need: self.report.need.as_ref(),
            has_begun: self
                .report
                .need
                .as_ref()
                .is_some_and(|need| self.begun.as_ref() == Some(&need.token)),
            may_retry: self.may_retry,
            orders,
        };
        let (mut course, mut restarted) = (planner::course(situation(is_plugin_stale)), Ok(()));
        if is_plugin_stale && !is_changing && course.start.is_empty() {
            restarted = device_plugin::restart(self.client, &config)
                .await
                .map_err(|it| format!("cannot restart the device plugin: {it}"));
            if restarted.is_ok() {
                (course, self.plugin_has) = (planner::course(situation(false)), Some(plugin));
            }
        }
        warnings.extend(restarted.clone().err());
        let mut result = restarted;

        // What is known of the host may be out of date.
        if !self.wants_look
            && !self.crew.busy().any(|task| *task == Task::Host)
            && self.known.is_host_readable()
        {
            match self.confirm_drain(&course).await {
                Ok(true) => self.start(orders, &course, &record, &survey.boot_id),
                // The watch will show why.
                Ok(false) => {}
                Err(why) => result = Err(why),
            }
        }
        (self.report.boot_id, self.report.host) = (survey.boot_id, survey.facts);
        self.report.interfaces = self.known.inventory(&record);
        self.tell(orders, course, warnings);
        result
    }

    /// Whether the course may start. One that disturbs pods needs an answer that still stands.
    async fn confirm_drain(&mut self, course: &Course) -> Result<bool, String> {
        let disturbs = self.is_reboot_due(course)
            || course.start.iter().any(|plan| plan.disruption > Disruption::None);
        let Some(Need { token, .. }) = self.report.need.as_ref().filter(|_| disturbs) else {
            return Ok(true);
        };
        let is_answered =
            node_state::is_answered(self.client, &self.tasks.config.node, token).await?;
        if is_answered {
            self.begun = Some(token.clone());
        }
        Ok(is_answered)
    }

    fn is_reboot_due(&self, course: &Course) -> bool {
        match self.rebooted {
            _ if course.reboot.is_empty() => false,
            Some(at) => at.elapsed() > REBOOT_AGAIN,
            None => self.may_retry || self.known.reboot_error.is_none(),
        }
    }

    fn start(&mut self, orders: &Orders, course: &Course, record: &Record, boot_id: &str) {
        let is_reboot_due = self.is_reboot_due(course);
        let may_retry = std::mem::take(&mut self.may_retry);
        for plan in course.start.iter().cloned() {
            let task = Task::Pf(plan.address.clone());
            if self.crew.busy().all(|other| *other != task) {
                let (tasks, wanted, boot_id) =
                    (self.tasks.clone(), orders.configuration.clone(), boot_id.to_owned());
                self.known.changing.insert(plan.address.clone());
                self.crew.start(task, "change it".into(), move |activity| {
                    let (pf, failure) = tasks.change(&plan, &wanted, &boot_id, activity);
                    Done::Changed {
                        is_restored: plan.is_restoring
                            && !plan.policies.is_empty()
                            && failure.is_none(),
                        pf,
                        failure,
                    }
                });
            }
        }

        if is_reboot_due {
            let (tasks, causes, wanted, boot_id) = (
                self.tasks.clone(),
                course.reboot.clone(),
                orders.configuration.clone(),
                boot_id.to_owned(),
            );
            self.rebooted = Some(Instant::now());
            self.crew.start(Task::Reboot, "reboot".into(), move |_| {
                Done::Rebooted(tasks.reboot(causes, &wanted, &boot_id))
            });
        }

        let (is_mended, plugin_has) =
            (course.is_settled && record.failure.is_some(), self.plugin_has.clone().flatten());
        self.known.failure.take_if(|_| is_mended);
        if (is_mended || plugin_has != record.plugin_has)
            && (may_retry || self.known.is_record_writable())
        {
            let tasks = self.tasks.clone();
            let edit = move |record: &mut Record| {
                record.plugin_has = plugin_has;
                record.failure.take_if(|_| is_mended);
            };
            self.crew.start(Task::Record, "write the record".into(), move |_| {
                Done::Noted(tasks.note(edit))
            });
        }
    }

    fn tell(&mut self, orders: &Orders, course: Course, warnings: Vec<String>) {
        let report = &mut self.report;
        let new = course.asks.map(|(scope, reason)| {
            tracing::info!(scope = scope.name(), "asking for a drain, for {reason}");
            Need {
                token: format!("{:032x}", fastrand::u128(..)),
                scope,
                reason,
                for_spec: !course.is_for_sentinel,
                since: this_second(),
            }
        });
        report.need = report.need.take().filter(|_| course.keeps_need).or(new);
        (report.digest, report.retry) = (orders.configuration.digest.clone(), orders.retry.clone());
        if course.sync == Some(SyncStatus::Succeeded) {
            report.applied_digest.clone_from(&report.digest);
        }
        (report.sync_status, report.last_sync_error) =
            (course.sync, printable(&course.errors.join("; "), MAX_TEXT_BYTES));
        report.warnings = warnings
            .iter()
            .chain(&course.warnings)
            .map(|it| printable(it, MAX_TEXT_BYTES))
            .collect();
        report.resource_prefix.clone_from(&self.tasks.config.resource_prefix);
    }
}

fn this_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
