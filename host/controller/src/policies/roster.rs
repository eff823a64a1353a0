//! The loop that keeps one hook's policies loaded. It runs on standbys too, so that they are ready.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodeward_api::Section;
use nodeward_cluster::{Finding, NotSynced, Report};
use nodeward_core::text::Text;
use nodeward_sandbox::Guest;
use tokio::sync::{Notify, watch};

use super::board::{Entry, Post};
use super::keeper::{Keeper, Stage};
use super::library::Leader;
use super::outlook::Billing;
use super::{Cast, Library, Lineup, PolicyMetrics, PolicyMode, Standing};
use crate::grace::Grace;
use crate::tell;

/// A job's end of its roster.
pub struct Policies<H: Guest> {
    pub(crate) lineup: watch::Receiver<Result<Lineup<H>, NotSynced>>,
    pub(crate) metrics: PolicyMetrics,
    scene: watch::Sender<Option<Arc<H::Scene>>>,
    named: watch::Sender<Option<BTreeSet<Text>>>,
}

pub struct Roster<H: Guest> {
    library: Library,
    cast: Cast,
    keepers: BTreeMap<Text, Keeper<H>>,
    news: Arc<Notify>,
    leader: watch::Receiver<Option<Leader>>,
    lineup: watch::Sender<Result<Lineup<H>, NotSynced>>,
    scene: watch::Sender<Option<Arc<H::Scene>>>,
    /// None if every policy is used, or if that is not known yet.
    named: watch::Receiver<Option<BTreeSet<Text>>>,
    post: Post,
    grace: Grace,
}

/// What the job is told, what is reported, and whether every policy has got as far as it will.
type Pass<H> = (Result<Lineup<H>, NotSynced>, Vec<Entry>, bool);

impl<H: Guest> Policies<H> {
    /// Gives trials and shadows the latest snapshot.
    pub(crate) fn show(&self, scene: H::Scene) {
        self.scene.send_replace(Some(scene.into()));
    }

    /// Says which policies are asked for, so that the others can be reported.
    pub(crate) fn set_named(&self, names: BTreeSet<Text>) {
        tell(&self.named, Some(names));
    }
}

impl<H: Guest> Roster<H> {
    pub fn start(library: &Library, cast: Cast) -> Policies<H> {
        let first = library
            .clone()
            .stored()
            .map(|_| Lineup::from([(cast.name.clone(), Standing::Starting)]));
        let (lineup, (scene, named)) =
            (watch::Sender::new(first), (watch::Sender::new(None), watch::Sender::new(None)));
        let policies = Policies {
            lineup: lineup.subscribe(),
            metrics: library.metrics.clone(),
            scene: scene.clone(),
            named,
        };
        let roster = Self {
            leader: library.leader.subscribe(),
            post: library.board.post(H::NAME),
            library: library.clone(),
            named: policies.named.subscribe(),
            keepers: BTreeMap::new(),
            news: Arc::default(),
            grace: Grace::default(),
            cast,
            lineup,
            scene,
        };
        tokio::spawn(roster.run());
        policies
    }

    async fn run(mut self) {
        loop {
            let (lineup, entries, is_settled) = self.pass().unwrap_or_else(|waiting| {
                let degraded = Some(Finding::new("NotSynced", &waiting));
                (
                    Err(waiting),
                    vec![Report { degraded, ..Report::healthy(Section::SamePolicies) }.into()],
                    false,
                )
            });
            // Calls go to a version before the status says so.
            tell(&self.lineup, lineup);
            if self.grace.should_report(is_settled) {
                self.post.pin(entries);
            }
            tokio::select! {
                () = self.library.changed() => {}
                () = self.news.notified() => {}
                Ok(()) = self.leader.changed() => {}
                Ok(()) = self.named.changed() => {}
                () = self.grace.ended() => {}
            }
        }
    }

    fn pass(&mut self) -> Result<Pass<H>, NotSynced> {
        let (leader, named) =
            (self.leader.borrow_and_update().clone(), self.named.borrow_and_update().clone());
        if leader.is_none() {
            self.scene.send_replace(None);
        }
        let (objects, records) = self.library.stored()?;
        let roles = self.cast.roles::<H>(&objects, &records);
        for (name, _) in self.keepers.extract_if(.., |name, _| !roles.contains_key(&**name)) {
            self.library.metrics.forget::<H>(&name);
        }

        let stage = Stage {
            library: &self.library,
            leader,
            scenes: self.scene.subscribe(),
            lineups: self.lineup.subscribe(),
        };
        let (mut lineup, mut entries, mut is_settled) = (Lineup::new(), Vec::<Entry>::new(), true);
        for (name, role) in roles {
            let keeper =
                self.keepers.entry(name.into()).or_insert_with(|| Keeper::new(name, &self.news));
            let outlook = keeper.pass(role, &stage);
            let is_unused = role.object.is_some()
                && role.mode() == PolicyMode::Enforce
                && named.as_ref().is_some_and(|named| !named.contains(name));
            let is_required = self.cast.is_required && *name == *self.cast.name;
            entries.push(outlook.entry(role, Billing { name, is_required, is_unused }));
            is_settled &= outlook.is_settled(role);
            lineup.insert(name.into(), outlook.standing);
        }
        Ok((Ok(lineup), entries, is_settled))
    }
}
