//! Matches the ledger's records to the runs that exist.

use std::cmp::Reverse;

use nodeward_model::UnixTime;
use nodeward_nodestate::planner::is_later_retry;

use super::{Progress, Reboot, Record, Run, View, short_hash};

/// How many deleted runs are remembered. One that was not finished has its set of nodes, and so is large.
const MAX_DELETED_FINISHED: usize = 100;
const MAX_DELETED_UNFINISHED: usize = 3;

impl Progress {
    pub fn record(&self, run: &Run) -> Option<&Record> {
        self.runs.iter().find(|record| record.uid == run.uid && record.name == run.name)
    }

    /// Gives every run that selects nodes a record, and forgets the runs that were deleted longest ago.
    pub(super) fn sync_records(&mut self, view: &View, now: UnixTime) {
        for run in view.runs.iter().filter(|run| run.selector.is_some()) {
            // A run with other work, or with other nodes than a finished one, is new whatever its name.
            self.runs
                .retain(|it| it.name != run.name || it.uid == run.uid || it.is_continued_by(run));
            match self.runs.iter_mut().find(|record| record.name == run.name) {
                Some(record) => record.follow(run),
                None => self.runs.push_mut(Record::new(run, now)).follow(run),
            }
        }
        for record in &mut self.runs {
            let is_there = view.run(&record.name).is_some_and(|run| run.uid == record.uid);
            record.deleted = (!is_there).then(|| record.deleted.unwrap_or(now));
        }
        self.runs.sort_by_key(|record| record.deleted.map(Reverse));
        let (mut finished, mut unfinished) = (0..MAX_DELETED_FINISHED, 0..MAX_DELETED_UNFINISHED);
        self.runs.retain(|record| match record.deleted {
            None => true,
            Some(_) if record.is_finished => finished.next().is_some(),
            Some(_) => record.attempts > 0 && unfinished.next().is_some(),
        });
    }
}

impl Record {
    fn new(run: &Run, now: UnixTime) -> Self {
        let id = short_hash(&format!("{} {} {now}", run.name, run.uid)).into();
        let mut record =
            Self { name: run.name.clone(), uid: run.uid.clone(), id, ..Self::default() };
        record.token = record.new_token();
        record
    }

    /// Whether the run has the same work as this record and, if that is finished, the same selector.
    pub(super) fn is_continued_by(&self, run: &Run) -> bool {
        self.digest == run.digest
            && (!self.is_finished || self.selector_digest == run.selector_digest)
    }

    fn follow(&mut self, run: &Run) {
        if self.uid != run.uid {
            (self.uid, self.is_inherited) = (run.uid.clone(), self.is_finished);
            self.token = self.new_token();
        }
        if !self.is_finished {
            (self.digest, self.selector_digest) = (run.digest.clone(), run.selector_digest.clone());
        }
        self.is_work_only = run.reboot == Reboot::Never && !run.has_verify;
        // The status is written after the ledger, so it is ahead only of a ledger that was lost.
        if let Some(succeeded) = run.reported_successes.filter(|_| !self.is_finished) {
            (self.is_finished, self.succeeded) = (true, succeeded);
            self.renew_id(run);
        } else if run.reported_attempts > self.attempts && !self.is_finished {
            self.retry_at_halt = Some(run.retry.clone());
            self.renew_id(run);
        } else if !self.interrupted.is_empty() {
            self.retry_at_halt.get_or_insert_with(|| run.retry.clone());
        }
        self.attempts = self.attempts.max(run.reported_attempts);
        if self.retry_at_halt.take_if(|retry| is_later_retry(&run.retry, retry)).is_some() {
            self.interrupted.clear();
        }
    }

    /// Takes a new id after the ledger was lost or restored. That orphans the record's old tasks,
    /// and avoids tokens that may already have been used.
    fn renew_id(&mut self, run: &Run) {
        self.id = short_hash(&format!("{} {}", self.id, run.reported_attempts)).into();
        self.token = self.new_token();
    }
}
