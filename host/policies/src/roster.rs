//! The loop that keeps one hook's policies loaded. It runs on standbys too, so that they are ready.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::OptionFuture;
use nodeward_api::{Mode, Section};
use nodeward_model::brake::Hold;
use nodeward_model::text::Text;
use nodeward_runtime::grace::Grace;
use nodeward_runtime::task::tell;
use nodeward_runtime::{Finding, NotSynced, Report};
use nodeward_sandbox::Guest;
use tokio::sync::{Notify, watch};

use crate::board::{Entry, Post};
use crate::guard::Guard;
use crate::keeper::{Keeper, Stage};
use crate::library::Leader;
use crate::outlook::{Billing, Outlook};
use crate::{Cast, Guarded, KindsRead, Library, Lineup, PolicyMetrics, PolicyMode, Role, Standing};

/// A job's end of its roster.
pub struct Policies<H: Guest> {
    pub lineup: watch::Receiver<Result<Lineup<H>, NotSynced>>,
    pub metrics: PolicyMetrics,
    scene: watch::Sender<Option<Arc<H::Scene>>>,
    named: watch::Sender<Option<BTreeSet<Text>>>,
}

pub struct Roster<H: Guarded> {
    library: Library,
    cast: Cast,
    /// That of the hook's job. One that only observes writes no BrakeLedger.
    mode: Mode,
    /// None on a standby, which decides nothing.
    guard: Option<Guard>,
    /// The holds of the last pass. Their dependents come from the job's scene.
    has_holds: bool,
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
    pub fn show(&self, scene: H::Scene) {
        self.scene.send_replace(Some(scene.into()));
    }

    /// Says which policies are asked for, so that the others can be reported.
    pub fn set_named(&self, names: BTreeSet<Text>) {
        tell(&self.named, Some(names));
    }
}

impl<H: Guarded> Roster<H> {
    pub fn start(library: &Library, cast: Cast, mode: Mode) -> Policies<H> {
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
            guard: None,
            has_holds: false,
            mode,
            cast,
            lineup,
            scene,
        };
        library.terms_seen.send_modify(|all| _ = all.insert(H::NAME, None));
        tokio::spawn(roster.run());
        policies
    }

    async fn run(mut self) {
        let mut scenes = self.scene.subscribe();
        loop {
            scenes.mark_unchanged();
            let leader = self.leader.borrow_and_update().clone();
            let term = leader.as_ref().map(|leader| leader.term);
            let (lineup, entries, is_settled) = self.pass(leader).await.unwrap_or_else(|waiting| {
                let degraded = Some(Finding::new("NotSynced", &waiting));
                (
                    Err(waiting),
                    vec![Report { degraded, ..Report::healthy(Section::SamePolicies) }.into()],
                    false,
                )
            });
            // Calls go to a version before the status says so.
            tell(&self.lineup, lineup);
            self.library.terms_seen.send_if_modified(|all| all.insert(H::NAME, term) != Some(term));
            if self.grace.should_report(is_settled) {
                self.post.pin(entries);
            }
            tokio::select! {
                () = self.library.changed() => {}
                () = self.news.notified() => {}
                Ok(()) = self.leader.changed() => {}
                Ok(()) = self.named.changed() => {}
                () = self.grace.ended() => {}
                Some(()) = OptionFuture::from(self.guard.as_mut().map(Guard::changed)) => {}
                Ok(()) = scenes.changed(), if self.has_holds => {}
            }
        }
    }

    async fn pass(&mut self, leader: Option<Leader>) -> Result<Pass<H>, NotSynced> {
        let named = self.named.borrow_and_update().clone();
        if leader.is_none() {
            self.scene.send_replace(None);
        }
        self.has_holds = false;
        if self.guard.as_ref().map(|guard| guard.term) != leader.as_ref().map(|leader| leader.term)
        {
            self.guard = leader.as_ref().map(|it| Guard::new::<H>(it, self.mode == Mode::Enforce));
        }
        let (objects, records) = self.library.stored()?;
        let mut roles = self.cast.roles::<H>(&objects, &records);
        let is_built_in_withheld = match &mut self.guard {
            Some(guard) => guard.begin(&self.cast, &mut roles).await,
            None => false,
        };
        for (name, _) in self.keepers.extract_if(.., |name, _| !roles.contains_key(&**name)) {
            self.library.metrics.forget::<H>(&name);
        }

        let stage = Stage {
            library: &self.library,
            leader,
            scenes: self.scene.subscribe(),
            lineups: self.lineup.subscribe(),
        };
        let (mut outlooks, mut kinds) = (BTreeMap::new(), KindsRead::default());
        for (name, role) in &roles {
            let keeper =
                self.keepers.entry((*name).into()).or_insert_with(|| Keeper::new(name, &self.news));
            let outlook = keeper.pass(*role, &stage);
            if let (Some(version), Ok(loaded)) = (keeper.deciding(), outlook.standing.running(name))
            {
                kinds.add(name, version, loaded);
            }
            outlooks.insert(*name, outlook);
        }
        if let Some(guard) = &mut self.guard {
            let is_complete =
                outlooks.values().all(|it| !matches!(it.standing, Standing::Starting));
            let (holds, unchecked) =
                guard.review::<H>(&self.cast, &roles, &kinds, is_complete).await;
            self.has_holds = !holds.is_empty();
            let scene = self.scene.borrow().clone();
            for (name, outlook) in &mut outlooks {
                if unchecked.contains(*name) || (is_built_in_withheld && **name == *self.cast.name)
                {
                    // With no failure, it is either held below or has just been approved.
                    outlook.standing = match &guard.failure {
                        Some(why) => Standing::not_loaded(name, why),
                        None => Standing::Starting,
                    };
                }
                for hold in holds.iter().filter(|hold| *hold.policy == **name) {
                    outlook.hold(Hold {
                        dependents: H::dependents(name, scene.as_deref()),
                        ..hold.clone()
                    });
                }
            }
        }
        Ok(self.sum_up(&roles, outlooks, named.as_ref()))
    }

    fn sum_up(
        &self,
        roles: &BTreeMap<&str, Role>,
        outlooks: BTreeMap<&str, Outlook<H>>,
        named: Option<&BTreeSet<Text>>,
    ) -> Pass<H> {
        let (mut lineup, mut entries, mut is_settled) = (Lineup::new(), Vec::<Entry>::new(), true);
        for (name, outlook) in outlooks {
            let role = roles[name];
            let is_unused = role.object.is_some()
                && role.mode() == PolicyMode::Enforce
                && named.is_some_and(|named| !named.contains(name));
            let is_required = self.cast.is_required && *name == *self.cast.name;
            entries.push(outlook.entry(role, Billing { name, is_required, is_unused }));
            is_settled &= outlook.is_settled(role);
            lineup.insert(name.into(), outlook.standing);
        }
        if let Some(why) = self.guard.as_ref().and_then(|guard| guard.failure.as_ref()) {
            let degraded = Some(Finding::new("LedgerUnavailable", why));
            entries
                .push(Report { degraded, ..Report::healthy(Section::Policies(Vec::new())) }.into());
            is_settled = false;
        }
        (Ok(lineup), entries, is_settled)
    }
}
