//! The variables that expressions see. Each is a table of fields, which serves both the check of
//! names and the evaluation.

use std::sync::Arc;

use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelString};
use nodeward_sdk::drain_order::{Demand, LocalTime, Member, Pod};
use nodeward_sdk::{Node, Taint, TaintEffect, node_health};

use crate::lazy_map::{Boxed, LazyMap};

pub const NOW: &str = "now";

pub const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A variable's name and the names of its fields.
pub struct Variable {
    pub name: &'static str,
    pub fields: Vec<&'static str>,
    /// The type of the items of each field that is a list of records.
    pub lists: Vec<(&'static str, Variable)>,
}

/// A field's name, and the function that reads it.
type Field<T> = (&'static str, fn(&Arc<T>) -> Boxed);

/// A type that expressions see as a map with fixed keys.
pub trait Record: Sized + Send + Sync + 'static {
    /// The variable's name, for a type that is bound to one.
    const NAME: &str = "";
    const FIELDS: &[Field<Self>];

    fn lists() -> Vec<(&'static str, Variable)> {
        Vec::new()
    }

    fn variable() -> Variable {
        let fields = Self::FIELDS.iter().map(|(name, _)| *name).collect();
        Variable { name: Self::NAME, fields, lists: Self::lists() }
    }

    fn bind(self, context: &mut cel::Context) {
        context.add_variable_as_val(Self::NAME, self.into_value());
    }

    fn into_value(self) -> Boxed {
        Self::shared_value(&Arc::new(self))
    }

    fn shared_value(this: &Arc<Self>) -> Boxed {
        LazyMap::boxed(
            this,
            |_| Self::FIELDS.iter().map(|(name, _)| (*name).into()).collect(),
            |it, key| Self::FIELDS.iter().find(|(name, _)| *name == key).map(|(_, read)| read(it)),
        )
    }
}

impl Record for Node {
    const NAME: &str = "node";
    const FIELDS: &[Field<Self>] = &[
        ("name", |it| text(it.name())),
        ("labels", |it| text_map(it, Node::labels, Node::label)),
        ("annotations", |it| text_map(it, Node::annotations, Node::annotation)),
        ("capacity", |it| resources(it, Node::capacity)),
        ("allocatable", |it| resources(it, Node::allocatable)),
        ("conditions", conditions),
        ("taints", |it| records(it.taints())),
        ("addresses", addresses),
        ("kubeletVersion", |it| text(it.kubelet_version())),
        ("kernelVersion", |it| text(it.kernel_version())),
        ("containerRuntimeVersion", |it| text(it.container_runtime_version())),
        ("osImage", |it| text(it.os_image())),
        ("providerID", |it| text(it.provider_id().unwrap_or_default())),
        ("uid", |it| text(it.uid())),
        ("created", |it| int(it.created() as i64)),
    ];

    fn lists() -> Vec<(&'static str, Variable)> {
        vec![("taints", Taint::variable())]
    }
}

impl Record for Taint {
    const FIELDS: &[Field<Self>] = &[
        ("key", |it| text(&it.key)),
        ("value", |it| text(&it.value)),
        ("effect", |it| {
            text(match it.effect {
                TaintEffect::NoSchedule => "NoSchedule",
                TaintEffect::PreferNoSchedule => "PreferNoSchedule",
                TaintEffect::NoExecute => "NoExecute",
            })
        }),
    ];
}

/// The drain that a node waits for.
pub struct Drain {
    pub pool: String,
    pub member: Member,
}

impl Record for Drain {
    const NAME: &str = "drain";
    const FIELDS: &[Field<Self>] = &[
        ("pool", |it| text(&it.pool)),
        ("urgent", |it| Box::new(CelBool::from(it.member.demands().iter().any(Demand::is_urgent)))),
        ("reasons", |it| list(it.member.demands().iter().map(|demand| text(demand.reason())))),
        ("attempts", |it| int(it.member.attempts().len() as i64)),
        ("pods", |it| records(it.member.pods())),
        ("podsLeftPending", |it| records(it.member.pods_left_pending(&[]))),
    ];

    fn lists() -> Vec<(&'static str, Variable)> {
        vec![("pods", Pod::variable()), ("podsLeftPending", Pod::variable())]
    }
}

impl Record for Pod {
    const FIELDS: &[Field<Self>] = &[
        ("namespace", |it| text(it.namespace())),
        ("name", |it| text(it.name())),
        ("labels", |it| text_map(it, Pod::labels, Pod::label)),
        ("ownerKind", |it| text(it.owner().unwrap_or_default().0)),
        ("priority", |it| int(it.priority())),
        ("phase", |it| text(it.phase())),
    ];
}

/// What a health check sees besides the node.
pub struct Health {
    pub pool: String,
    pub pods: Vec<Arc<node_health::Pod>>,
}

impl Record for Health {
    const NAME: &str = "health";
    const FIELDS: &[Field<Self>] = &[
        ("pool", |it| text(&it.pool)),
        ("pods", |it| list(it.pods.iter().map(Record::shared_value))),
    ];

    fn lists() -> Vec<(&'static str, Variable)> {
        vec![("pods", node_health::Pod::variable())]
    }
}

impl Record for node_health::Pod {
    const FIELDS: &[Field<Self>] = &[
        ("namespace", |it| text(it.namespace())),
        ("name", |it| text(it.name())),
        ("labels", |it| text_map(it, Self::labels, Self::label)),
        ("ownerKind", |it| text(it.owner().unwrap_or_default().0)),
        ("phase", |it| text(it.phase())),
        ("ready", |it| Box::new(CelBool::from(it.is_ready()))),
    ];
}

impl Record for LocalTime {
    const NAME: &str = NOW;
    const FIELDS: &[Field<Self>] = &[
        ("weekday", |it| text(WEEKDAYS[it.weekday as usize])),
        ("hour", |it| int(it.hour)),
        ("minute", |it| int(it.minute)),
        ("date", |it| text(format!("{:04}-{:02}-{:02}", it.year, it.month, it.day))),
        ("year", |it| int(it.year)),
        ("month", |it| int(it.month)),
        ("day", |it| int(it.day)),
    ];
}

type Pairs = Vec<(String, String)>;

fn text_map<T: Send + Sync + 'static>(
    of: &Arc<T>,
    all: fn(&T) -> Pairs,
    one: fn(&T, &str) -> Option<String>,
) -> Boxed {
    let keys = move |it: &T| all(it).into_iter().map(|(key, _)| key).collect();
    LazyMap::boxed(of, keys, move |it, key| one(it, key).map(text))
}

fn resources(node: &Arc<Node>, amount: fn(&Node, &str) -> Option<f64>) -> Boxed {
    let names = move |node: &Node| {
        node.resource_names().into_iter().filter(|name| amount(node, name).is_some()).collect()
    };
    LazyMap::boxed(node, names, move |node, name| {
        Some(Box::new(CelDouble::from(amount(node, name)?)))
    })
}

/// Each condition's status, by its type.
fn conditions(node: &Arc<Node>) -> Boxed {
    text_map(
        node,
        |node| node.conditions().into_iter().map(|it| (it.kind, it.status)).collect(),
        |node, kind| node.condition(kind).map(|it| it.status),
    )
}

/// The first address of each type.
fn addresses(node: &Arc<Node>) -> Boxed {
    let all = |node: &Node| {
        let mut addresses = node.addresses();
        addresses.sort_by(|a, b| a.0.cmp(&b.0));
        addresses.dedup_by(|a, b| a.0 == b.0);
        addresses
    };
    text_map(node, all, |node, kind| Some(node.addresses().into_iter().find(|it| it.0 == kind)?.1))
}

fn records(items: Vec<impl Record>) -> Boxed {
    list(items.into_iter().map(Record::into_value))
}

fn list(items: impl Iterator<Item = Boxed>) -> Boxed {
    Box::new(CelList::from(items.collect::<Vec<_>>()))
}

fn text(text: impl Into<String>) -> Boxed {
    Box::new(CelString::from(text.into()))
}

fn int(number: impl Into<i64>) -> Boxed {
    Box::new(CelInt::from(number.into()))
}
