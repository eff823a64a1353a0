//! Keeps all of a hook's policies loaded: its built-in, and one more for each ConfigMap.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::select_all;
use nodeward_api::Section;
use nodeward_cluster::{Cache, NotSynced, Report};
use nodeward_core::text::Text;
use nodeward_sandbox::Guest;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Choice, Keeper, Library, PolicyObject, Running, Version};

/// Each of a hook's policies, by name.
pub type Lineup<H> = BTreeMap<Text, Standing<H>>;

pub enum Standing<H: Guest> {
    Off,
    /// It is being compiled for the first time, or what it reads is still being listed.
    Starting,
    Started(Running<H>),
}

type Latest<H> = watch::Receiver<Option<Running<H>>>;

pub struct Roster<H: Guest> {
    library: Library,
    objects: Cache<PolicyObject>,
    built_in: Version,
    /// Dropping the set ends the keeper.
    keepers: BTreeMap<Text, (JoinSet<()>, Latest<H>)>,
    lineup: watch::Sender<Result<Lineup<H>, NotSynced>>,
}

impl<H: Guest> Roster<H> {
    /// The built-in runs unless a ConfigMap takes its place.
    pub fn start(
        library: &Library,
        built_in: Version,
    ) -> watch::Receiver<Result<Lineup<H>, NotSynced>> {
        let mut objects = library.config_maps();
        let first = objects
            .snapshot()
            .map(|_| Lineup::from([(built_in.name().into(), Standing::Starting)]));
        let (lineup, receiver) = watch::channel(first);
        let mut roster =
            Self { library: library.clone(), objects, built_in, keepers: BTreeMap::new(), lineup };
        roster.keep(&BTreeSet::from([roster.built_in.name()]));
        tokio::spawn(roster.run());
        receiver
    }

    async fn run(mut self) {
        // Holds the board back, or a restart would show a list that lacks some of the policies.
        let mut unknown = Some(self.library.board.post(H::NAME, ""));
        loop {
            match self.objects.snapshot() {
                Ok(all) => {
                    self.follow(all.iter().filter(|object| object.hook == H::NAME).collect());
                    unknown = None;
                }
                Err(waiting) => {
                    unknown.iter().for_each(|post| {
                        post.report(Report::healthy(Section::SamePolicies), Vec::new())
                    });
                    self.keepers.values_mut().for_each(|(_, running)| running.mark_unchanged());
                    _ = self.lineup.send_replace(Err(waiting));
                }
            }
            let keepers = self.keepers.values_mut().map(|(_, running)| Box::pin(running.changed()));
            tokio::select! {
                () = self.objects.changed() => {}
                _ = select_all(keepers) => {}
            }
        }
    }

    fn follow(&mut self, objects: Vec<&Arc<PolicyObject>>) {
        self.keep(
            &objects.iter().map(|object| &*object.name).chain([self.built_in.name()]).collect(),
        );
        let lineup = self.keepers.iter_mut().map(|(name, (_, running))| {
            let standing =
                running.borrow_and_update().clone().map_or(Standing::Starting, Standing::Started);
            let is_off = objects.iter().any(|object| *object.name == **name && object.is_off());
            (name.clone(), if is_off { Standing::Off } else { standing })
        });
        _ = self.lineup.send_replace(Ok(lineup.collect()));
    }

    fn keep(&mut self, names: &BTreeSet<&str>) {
        self.keepers.retain(|name, _| names.contains(&**name));
        for name in names {
            self.keepers.entry((*name).into()).or_insert_with(|| {
                let keeper = Keeper::new(&self.library, Choice::found(name, &self.built_in));
                let (running, mut task) = (keeper.running(), JoinSet::new());
                task.spawn(keeper.run());
                (task, running)
            });
        }
    }
}

impl<H: Guest> Clone for Standing<H> {
    fn clone(&self) -> Self {
        match self {
            Self::Off => Self::Off,
            Self::Starting => Self::Starting,
            Self::Started(running) => Self::Started(running.clone()),
        }
    }
}
