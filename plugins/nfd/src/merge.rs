//! Settles the claims of all sources: who wins each key, what it refers to, and what is held.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::backrefs;
use crate::keys::{Claim, Key, Kind};
use crate::node::Node;
use crate::text::{Excerpt, Text, excerpt};
use crate::verdict::{Entry, QuotaExceeded, Room, Section, Source};

const MAX_REPORTED_CONFLICTS: usize = 512;

/// The reason why a value such as `@cpu.model.id` could not be resolved.
#[derive(Debug, thiserror::Error)]
enum ReferenceError {
    #[error("it is not of the form @domain.feature.element")]
    Malformed,
    #[error("the node has no attribute feature \"{0}\"")]
    NoFeature(Excerpt),
    #[error("the feature has no attribute \"{0}\"")]
    NoAttribute(Excerpt),
    #[error(transparent)]
    Quota(#[from] QuotaExceeded),
}

/// What one source wants.
pub struct Draft<'r> {
    pub source: &'r Source,
    pub standing: Standing,
    /// For a failed rule, those that it would have made for certain.
    pub claims: Vec<Claim>,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Sound,
    /// It may have depended on a rule that failed.
    Doubtful,
    Failed,
}

/// A draft, and a claim in it.
type Place = (usize, usize);

pub struct Merger<'a> {
    pub node: &'a Node<'a>,
    pub room: &'a mut Room,
    pub is_explaining: bool,
}

impl Merger<'_> {
    /// Later drafts win. Gives one section for each.
    pub fn merge<'r>(&mut self, mut drafts: Vec<Draft<'r>>) -> Vec<Section<'r>> {
        hold_keys_of_failed(&mut drafts);
        let mut losers = BTreeSet::new();
        let mut reported = 0;
        for (key, loser, winner) in overrides(&drafts) {
            losers.insert(loser);
            let is_conflict = drafts[loser.0].source.object.is_some();
            reported += usize::from(is_conflict);
            if reported <= MAX_REPORTED_CONFLICTS {
                self.report_override(&key, loser.0, winner, &mut drafts);
            }
        }

        let settle = |(at, mut draft): (usize, Draft<'r>)| {
            for (index, claim) in std::mem::take(&mut draft.claims).into_iter().enumerate() {
                if !losers.contains(&(at, index)) {
                    self.grant(claim, &mut draft);
                }
            }
            let reason = match draft.standing {
                Standing::Sound => None,
                Standing::Doubtful => Some("it refers to a rule that failed"),
                Standing::Failed => Some("it failed"),
            };
            draft.entries.extend(reason.map(|reason| Entry::PartialSource { reason }));
            Section { source: draft.source, entries: draft.entries }
        };
        drafts.into_iter().enumerate().map(settle).collect()
    }

    fn report_override(&self, key: &Key, loser: usize, winner: usize, drafts: &mut [Draft]) {
        let conflict = |message: String| Entry::warning("KeyConflict", &message);
        if loser == winner {
            return drafts[loser].entries.push(conflict(format!("it sets {key} more than once")));
        }
        let (earlier, later) = (drafts[loser].source, drafts[winner].source);
        // Overriding `spec.labels` is what rules are for.
        if earlier.object.is_some() {
            drafts[loser].entries.push(conflict(format!("{key} is also set by the later {later}")));
            let message = format!("{key} is also set by the earlier {earlier}");
            drafts[winner].entries.push(conflict(message));
        }
        if self.is_explaining {
            drafts[loser].entries.push(Entry::note(&format!("{key} lost to {later}")));
        }
    }

    fn grant(&mut self, Claim { key, value, reason }: Claim, draft: &mut Draft) {
        let may_refer = matches!(key.kind, Kind::Label | Kind::Resource);
        let Some(path) = value.strip_prefix('@').filter(|_| may_refer) else {
            let reason = if self.is_explaining { reason } else { "" };
            return draft.entries.push(Entry::Set { key, value, reason: reason.into() });
        };
        match self.resolve(path, &mut draft.standing) {
            Ok(resolved) => {
                let reason = self.is_explaining.then(|| format!("from {}", excerpt(&value)));
                let reason = reason.unwrap_or_default().into();
                draft.entries.push(Entry::Set { key, value: resolved, reason });
            }
            Err(cause) => draft.entries.extend([
                Entry::warning("ReferenceFailed", &format!("{key}: {}: {cause}", excerpt(&value))),
                Entry::PartialKey { key: key.name, reason: "its reference failed" },
            ]),
        }
    }

    /// Reads the attribute `domain.feature.element`, whose last part may hold dots.
    fn resolve(&mut self, path: &str, standing: &mut Standing) -> Result<Text, ReferenceError> {
        let Some((dot, _)) = path.match_indices('.').nth(1) else {
            return Err(ReferenceError::Malformed);
        };
        let (feature, element) = (&path[..dot], &path[dot + 1..]);
        if feature == backrefs::FEATURE && !self.node.backrefs.is_value_sure(element) {
            *standing = Standing::Doubtful;
        }
        let value = self.node.attribute(feature, element).ok_or_else(|| {
            if self.node.kinds(feature).attributes {
                ReferenceError::NoAttribute(Excerpt::of(element))
            } else {
                ReferenceError::NoFeature(Excerpt::of(feature))
            }
        })?;
        self.room.take(0, value.len())?;
        Ok(value)
    }
}

/// Replaces the claims of failed rules with holds, except where a later sound rule would win.
fn hold_keys_of_failed(drafts: &mut [Draft]) {
    let Some(first) = drafts.iter().position(|it| it.standing == Standing::Failed) else { return };
    let mut settled = HashSet::new();
    for Draft { standing, claims, entries, .. } in drafts[first..].iter_mut().rev() {
        match standing {
            Standing::Sound => settled.extend(claims.iter().map(|claim| claim.key.clone())),
            Standing::Doubtful => {}
            Standing::Failed => {
                let open = claims.drain(..).filter(|claim| !settled.contains(&claim.key));
                let hold =
                    |claim: Claim| Entry::PartialKey { key: claim.key.name, reason: "it failed" };
                entries.extend(open.map(hold));
            }
        }
    }
}

/// Each claim that loses, with the draft that claims its key next.
fn overrides(drafts: &[Draft]) -> Vec<(Key, Place, usize)> {
    // Keys share long prefixes, which a tree would compare over and over.
    let mut holders = HashMap::with_capacity(drafts.iter().map(|it| it.claims.len()).sum());
    let mut overrides = Vec::new();
    for (at, draft) in drafts.iter().enumerate() {
        for (index, Claim { key, .. }) in draft.claims.iter().enumerate() {
            overrides
                .extend(holders.insert(key, (at, index)).map(|loser| (key.clone(), loser, at)));
        }
    }
    overrides
}
