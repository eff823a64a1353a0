//! Digests and approvals. An approval lets through the changes that its digest covers, once.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use super::Brake;
use crate::text::Text;

/// The approved digests, each with a token that tells a repeated approval from the first.
pub type Approvals = BTreeMap<String, String>;

/// The job whose digests have no prefix.
const UNPREFIXED_JOB: &str = "labels";

/// Matches one pass's held changes against the approvals. Submit every group of held changes, and
/// then call [`Self::finish`] or [`Self::finish_partly`].
pub struct Review<'a> {
    brake: &'a mut Brake,
    job: &'a str,
    approvals: &'a Approvals,
    /// The approved changes that are still wanted, by digest.
    outstanding: BTreeMap<String, BTreeSet<String>>,
}

/// The changes of one group that no approval covers.
#[derive(Debug, PartialEq, Eq)]
pub struct Held<T> {
    /// What a person approves to let these changes through.
    pub digest: String,
    pub changes: Vec<T>,
}

/// The job whose brake a digest comes from, such as `sriov` for `sriov-3fa1c09b7d2e4a55`.
pub fn job_of(digest: &str) -> &str {
    digest.rsplit_once('-').map_or(UNPREFIXED_JOB, |(job, _)| job)
}

impl Brake {
    /// Begins a review. `approvals` may include those of other jobs. An approval that a person has
    /// removed lets nothing more through, and neither does a used one that has come back.
    pub fn review<'a>(&'a mut self, job: &'a str, approvals: &'a Approvals) -> Review<'a> {
        self.spent.retain(|digest, token| approvals.get(digest) == Some(token));
        let restored = self.used.iter().filter(|(digest, token)| {
            approvals.get(digest) == Some(token) && !self.approved.contains_key(digest)
        });
        self.spent.extend(restored.cloned());
        // After a failed write, a merge with the ledger can bring back what a spent approval covered.
        self.approved.retain(|it, _| approvals.contains_key(it) && !self.spent.contains_key(it));
        self.origins.retain(|digest, _| self.approved.contains_key(digest));
        Review { brake: self, job, approvals, outstanding: BTreeMap::new() }
    }
}

impl Review<'_> {
    /// Returns the changes to `subject` that stay held, or None if all may go ahead.
    ///
    /// Each change comes with a text that says exactly what one write would do, such as a node's
    /// UID with the old value and the new one. They must be in the same order in every pass.
    pub fn submit<T>(
        &mut self,
        subject: &str,
        changes: impl IntoIterator<Item = (String, T)>,
    ) -> Option<Held<T>> {
        self.submit_from(BTreeSet::new(), subject, changes)
    }

    /// Like [`Self::submit`], but records what wants the changes, for [`Self::finish_partly`].
    pub fn submit_from<T>(
        &mut self,
        origins: BTreeSet<Text>,
        subject: &str,
        changes: impl IntoIterator<Item = (String, T)>,
    ) -> Option<Held<T>> {
        let (mut digest, mut fingerprints, mut held) = (Sha256::new(), BTreeSet::new(), Vec::new());
        for (text, change) in changes {
            let fingerprint = short_hex(Sha256::new_with_prefix(&text));
            match self.brake.approved.iter().find(|(_, all)| all.contains(&fingerprint)) {
                Some((digest, _)) => {
                    self.outstanding.entry(digest.clone()).or_default().insert(fingerprint);
                }
                None => {
                    digest.update(&text);
                    fingerprints.insert(fingerprint);
                    held.push(change);
                }
            }
        }
        if held.is_empty() {
            return None;
        }
        let digest = match self.job {
            UNPREFIXED_JOB => short_hex(digest),
            job => format!("{job}-{}", short_hex(digest)),
        };
        if !self.approvals.contains_key(&digest) || self.brake.spent.contains_key(&digest) {
            return Some(Held { digest, changes: held });
        }
        self.brake.reset_count(subject);
        self.brake.approved.insert(digest.clone(), fingerprints.clone());
        if !origins.is_empty() {
            self.brake.origins.insert(digest.clone(), origins);
        }
        self.outstanding.insert(digest, fingerprints);
        None
    }

    /// Ends a pass that has seen every wanted change. The approvals that have been carried out or
    /// match no hold are spent.
    pub fn finish(self) {
        self.finish_partly(|_| false, |_| false);
    }

    /// Like [`Self::finish`], for a pass that may not have seen every wanted change, as while a
    /// policy loads. An approval that is in use is kept if one of its origins `is_unseen`. One that
    /// has matched no hold is kept if its digest `may_match` later.
    ///
    /// The others are spent. Otherwise one broken policy would let every approval be used again.
    pub fn finish_partly(
        mut self,
        is_unseen: impl Fn(&Text) -> bool,
        may_match: impl Fn(&str) -> bool,
    ) {
        for (digest, token) in self.approvals.iter().filter(|(it, _)| job_of(it) == self.job) {
            let Brake { approved, origins, spent, .. } = self.brake;
            let is_kept = match (approved.get_mut(digest), self.outstanding.remove(digest)) {
                (None, _) if may_match(digest) => continue,
                (None, _) => false,
                _ if origins.get(digest).into_iter().flatten().any(&is_unseen) => true,
                (Some(all), Some(left)) => {
                    // The set is replaced only once it has halved. Otherwise each change would
                    // rewrite a large ledger.
                    if left.len() <= all.len() / 2 {
                        *all = left;
                    }
                    true
                }
                (Some(_), None) => false,
            };
            if !is_kept {
                approved.remove(digest);
                origins.remove(digest);
                spent.insert(digest.clone(), token.clone());
            }
            self.brake.remember_use((digest.clone(), token.clone()));
        }
    }
}

fn short_hex(hash: Sha256) -> String {
    format!("{:x}", hash.finalize())[..16].into()
}
