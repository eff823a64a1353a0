//! Serves the drains of other tools, in place of their own drainers.
//!
//! Each adapter turns a tool's object into a demand, and the state of the node's slot into that tool's
//! status. All of them keep one rule: an object stops asking for its node only after it has stopped
//! saying that the node is drained, if a client could still act on that.

mod counts;
pub mod medik8s;
mod metadata;
pub mod nvidia;
mod rivals;
pub mod sriov_operator;

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::list::List;
use nodeward_model::node::{Node, find_node};
use nodeward_model::text::Text;
use nodeward_runtime::source::{Object, Source};
use nodeward_runtime::{Amendment, ApiError, Client, Collection, Notice};

use self::medik8s::Medik8sObject;
use self::metadata::Metadata;
use self::nvidia::NvidiaObject;
use self::rivals::Rival;
use self::sriov_operator::SriovStateObject;
use super::flags::Config;
use super::input::installed_since;
use super::objects::REFUSED;
use super::planner::{Demand, Ledger, Phase, Plan, Tool, View, Wait, slot_of};
use super::stage::{Holder, Stage};
use super::statuses::Slots;

/// One object of a tool.
trait Adapter: Debug + Send + Sync {
    fn metadata(&self) -> &Metadata;

    fn node(&self) -> &Text;

    /// Returns what the object asks for, if anything.
    fn demand(&self, config: &Config, now: UnixTime) -> Option<Demand>;

    /// Whether its client is done with the node. Its demand then keeps a slot, but gets no new one.
    fn is_leaving(&self) -> bool;

    /// Why nodeward cannot do as the object says. The text names the field.
    fn problem(&self) -> Option<&str>;

    /// Whether its client may be at work on the node although the object asks for nothing, as after the
    /// object was made anew.
    fn may_hide_work(&self, _: &Node) -> bool {
        false
    }

    /// When its demand ends by time alone.
    fn expires(&self) -> Option<UnixTime> {
        None
    }

    /// Returns the next write that brings the object up to date.
    fn answer(&self, answer: &Answer) -> Option<Amendment>;
}

/// All that an adapter makes its tool's status from.
struct Answer<'a> {
    /// None if the object asks for nothing.
    stage: Option<Stage<'a>>,
    /// The slot, while the node is being given back from this tool's maintenance.
    returning: Option<Holder<'a>>,
    node: Option<&'a Arc<Node>>,
    now: UnixTime,
}

/// The objects of the tools in `--serve`.
#[derive(Debug, Default)]
pub struct Tools(BTreeMap<Tool, Served>);

/// One tool's objects.
#[derive(Debug)]
struct Served {
    objects: Vec<Arc<dyn Adapter>>,
    /// The tool's own drainer, if it is active.
    rival: Option<Rival>,
    /// A notice about the nodes that the tool still drains itself.
    unserved: Option<Notice>,
}

fn collection(tool: Tool) -> Collection {
    match tool {
        Tool::Nvidia => NvidiaObject::all(),
        Tool::Medik8s => Medik8sObject::all(),
        Tool::SriovOperator => SriovStateObject::all(),
    }
}

impl Served {
    async fn read<S: Source>(source: &S, tool: Tool) -> Result<Self, S::Error> {
        fn adapters<T: Adapter + 'static>(all: &List<T>) -> Vec<Arc<dyn Adapter>> {
            all.iter().map(|object| object.clone() as _).collect()
        }
        let leases = rivals::leases(source, tool).await;
        let (objects, unserved) = match tool {
            Tool::Nvidia => (adapters::<NvidiaObject>(&source.list(collection(tool)).await?), None),
            Tool::Medik8s => {
                (adapters::<Medik8sObject>(&source.list(collection(tool)).await?), None)
            }
            Tool::SriovOperator => {
                let states = source.list(collection(tool)).await?;
                (adapters(&states), sriov_operator::unserved(&states))
            }
        };
        let rival =
            Rival::find(tool, &leases?, objects.iter().map(|it| it.metadata()), source.now());
        Ok(Self { objects, rival, unserved })
    }
}

impl Tools {
    pub async fn read<S: Source>(source: &S, config: &Config) -> Result<Self, S::Error> {
        let tools = &config.flags.serve;
        let read =
            futures::future::join_all(tools.iter().map(|tool| Served::read(source, *tool))).await;
        let each = tools.iter().zip(read).map(|(tool, served)| Ok((*tool, served?)));
        each.collect::<Result<_, _>>().map(Self)
    }

    /// Returns the demands of the objects. While a tool's own drainer is active, only the objects that
    /// nodeward has begun to serve count.
    pub fn demands(
        &self,
        config: &Config,
        nodes: &List<Node>,
        ledger: &Ledger,
        now: UnixTime,
    ) -> Vec<Demand> {
        let is_out_for =
            |tool, node: &str| match ledger.slots.iter().find(|slot| *slot.node == *node) {
                Some(slot) => slot.origin.tool == Some(tool) && slot.is_wanted(),
                None => find_node(nodes, node).is_some_and(|node| slot_of(node).is_some()),
            };
        let mut demands = Vec::new();
        for (&tool, served) in &self.0 {
            for object in &served.objects {
                let demand = object.demand(config, now).filter(|demand| {
                    let may_ask = served.rival.is_none() && !object.is_leaving();
                    may_ask || (demand.has_turn && is_out_for(tool, &demand.node))
                });
                demands.extend(demand.map(|it| Demand {
                    tool: Some(tool),
                    is_exclusive: true,
                    ..it
                }));
            }
        }
        demands
    }

    /// Returns the value for [`View::lost_to_tools`]. A tool's object is lost, and not withdrawn, if the
    /// tool has left `--serve`, if it went with its CRD, or if it is a node's SriovNetworkNodeState.
    pub async fn lost_nodes(
        &self,
        client: Option<&Client>,
        view: &View,
        ledger: &Ledger,
    ) -> Result<HashSet<Text>, ApiError> {
        let mut lost = HashSet::new();
        for slot in ledger.slots.iter().filter(|slot| slot.is_out() && !slot.is_abandoned) {
            let Some((tool, node)) = slot.origin.tool.zip(view.node(&slot.node)) else {
                continue;
            };
            let is_lost = match (self.0.get(&tool), client) {
                _ if view.demands_on(&slot.node).iter().any(|it| it.tool == Some(tool)) => false,
                (None, _) => true,
                (Some(served), _) if tool == Tool::SriovOperator => served
                    .objects
                    .iter()
                    .all(|it| *it.node() != slot.node || it.may_hide_work(node)),
                (_, Some(client)) => {
                    slot.origin.requested_at
                        < Some(installed_since(client, &collection(tool)).await?)
                }
                (_, None) => false,
            };
            lost.extend(is_lost.then(|| slot.node.clone()));
        }
        Ok(lost)
    }

    /// Returns the writes that are due. A tool whose own drainer is active gets none.
    pub(super) fn answers(
        &self,
        config: &Config,
        nodes: &List<Node>,
        plan: &Plan,
        slots: &Slots,
        now: UnixTime,
    ) -> Vec<Amendment> {
        let mut amendments = Vec::new();
        for (&tool, served) in self.0.iter().filter(|(_, served)| served.rival.is_none()) {
            amendments.extend(served.objects.iter().filter_map(|object| {
                let returning =
                    Holder::of(object.node(), plan, slots).filter(|Holder { slot, .. }| {
                        slot.phase == Phase::Releasing
                            && slot.origin.tool == Some(tool)
                            && !slot.is_abandoned
                    });
                let stage = object.demand(config, now).map(|it| Stage::of(&it, plan, slots));
                object.answer(&Answer {
                    stage,
                    returning,
                    node: find_node(nodes, object.node()),
                    now,
                })
            }));
        }
        amendments
    }

    /// Returns a notice for each tool whose own drainer is active.
    pub fn rivals(&self) -> impl Iterator<Item = Notice> {
        self.0.values().filter_map(|served| Some(served.rival.as_ref()?.notice.clone()))
    }

    /// Returns a notice for each object that is refused, is left to its tool, or names no Node.
    pub fn problems(&self, nodes: &List<Node>) -> impl Iterator<Item = Notice> {
        let objects = self.0.values().flat_map(|served| &served.objects);
        let refused = objects.filter_map(|it| match it.problem() {
            Some(problem) => Some(it.metadata().notice(REFUSED, problem.into())),
            None if find_node(nodes, it.node()).is_some() => None,
            None => Some(it.metadata().notice(Wait::NoNode.reason(), Wait::NoNode.to_string())),
        });
        self.0.values().filter_map(|served| served.unserved.clone()).chain(refused)
    }

    /// Returns a notice for each object that still asks for a node which a person has taken from it.
    pub fn overridden(&self, config: &Config, ledger: &Ledger, now: UnixTime) -> Vec<Notice> {
        let objects = self.0.values().flat_map(|served| &served.objects);
        let candidates =
            objects.filter(|it| ledger.overrides.iter().any(|each| each.node == *it.node()));
        let notices = candidates.filter_map(|object| {
            let Demand { node, token, .. } = object.demand(config, now)?;
            let notice = object.metadata().notice(Stage::OVERRIDDEN, Stage::how_to_retry(&node));
            ledger.is_overridden(&node, &token).then_some(notice)
        });
        notices.collect()
    }

    /// Returns the times at which what the tools ask for changes by time alone.
    pub fn deadlines(&self) -> impl Iterator<Item = UnixTime> {
        self.0.values().flat_map(|served| {
            let objects = served.objects.iter().filter_map(|it| it.expires());
            objects.chain(served.rival.as_ref().map(|rival| rival.until))
        })
    }
}
