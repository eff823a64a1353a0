//! The `labels` hook's imports and exports.

use std::collections::BTreeSet;

use nodeward_model::node::TaintEffect;
use nodeward_model::policy::Fault;
use nodeward_model::table::Table;
use nodeward_model::text::Text;
use nodeward_policies::{BrakedHook, GROUPS, RULES};
use nodeward_sandbox::bindings::host::{Context, ObjectRef};
use nodeward_sandbox::bindings::nodes::{self, Node, Taint};
use nodeward_sandbox::{Guest, State};
use wasmtime::component::{HasSelf, Instance, Linker, Resource, ResourceAny};
use wasmtime::{Result, Store};

use self::bindings::LabelsPolicy;
use self::bindings::nodeward::policy::labels::{self, Answer, FeatureKinds, Features, Request};
use super::planner::{self, FeatureRead, Kind, Labels};

type Entries = Vec<(String, String)>;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "labels-policy",
        imports: { default: trappable },
        with: {
            "nodeward:policy/host": nodeward_sandbox::bindings::host,
            "nodeward:policy/nodes": nodeward_sandbox::bindings::nodes,
        },
    });
}

impl BrakedHook for Labels {
    const GUARDED_BY_JOB: &[&str] = &[RULES, GROUPS];

    fn dependents(policy: &str, _: Option<&Self::Snapshot>) -> BTreeSet<Text> {
        [format!("Every key that policy {policy} sets on Nodes").into()].into()
    }
}

impl Guest for Labels {
    const IMPORTS: &'static [&'static str] = &["host", "nodes", "labels"];
    type Exports = LabelsPolicy;

    fn link(linker: &mut Linker<State<Self>>) -> Result<()> {
        LabelsPolicy::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
    }

    fn exports(store: &mut Store<State<Self>>, instance: &Instance) -> Result<LabelsPolicy> {
        LabelsPolicy::new(store, instance)
    }

    fn load(
        exports: &LabelsPolicy,
        store: &mut Store<State<Self>>,
        settings: &str,
        context: Resource<Context>,
    ) -> Result<Result<ResourceAny, String>> {
        exports.nodeward_policy_labels_hook().policy().call_load(store, settings, context)
    }

    fn decide(
        exports: &LabelsPolicy,
        store: &mut Store<State<Self>>,
        policy: ResourceAny,
    ) -> Result<Result<(), String>> {
        let handles = &mut store.data_mut().handles;
        let (request, answer) = (handles.lend()?, handles.lend()?);
        exports.nodeward_policy_labels_hook().policy().call_decide(store, policy, request, answer)
    }

    fn node(request: &planner::Request, _: usize) -> Option<&nodeward_model::node::Node> {
        Some(&request.node)
    }
}

/// Records a read and returns the features. It is the only way to them, so no read goes unrecorded.
fn read_features(
    state: &mut State<Labels>,
    handle: Resource<Features>,
    read: FeatureRead,
) -> Result<&planner::Features, Fault> {
    state.enter(&handle)?;
    state.answer()?.reads.add(read);
    Ok(&state.request()?.features)
}

fn answer_of(
    state: &mut State<Labels>,
    handle: Resource<Answer>,
) -> Result<&mut planner::Answer, Fault> {
    state.enter(&handle)?;
    state.answer()
}

fn entries<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Entries {
    entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

fn keys(entries: Vec<(&str, &str)>) -> Vec<String> {
    entries.into_iter().map(|(key, _)| key.into()).collect()
}

impl labels::Host for State<Labels> {}

impl labels::HostRequest for State<Labels> {
    fn node(&mut self, request: Resource<Request>) -> Result<Resource<Node>> {
        self.enter(&request)?;
        self.answer()?.has_read_node = true;
        Ok(self.handles.give(0)?)
    }

    fn features(&mut self, request: Resource<Request>) -> Result<Resource<Features>> {
        self.enter(&request)?;
        self.answer()?.has_read_features = true;
        Ok(self.handles.give(0)?)
    }

    fn drop(&mut self, request: Resource<Request>) -> Result<()> {
        self.handles.release(request)
    }
}

impl labels::HostFeatures for State<Labels> {
    fn names(&mut self, this: Resource<Features>) -> Result<Vec<String>> {
        let names = read_features(self, this, FeatureRead::Names)?
            .names()
            .into_iter()
            .map(Into::into)
            .collect();
        self.list(names)
    }

    fn kinds(&mut self, this: Resource<Features>, feature: String) -> Result<FeatureKinds> {
        let [has_flags, has_attributes, has_instances] =
            read_features(self, this, FeatureRead::Kinds(feature.clone()))?.kinds(&feature);
        Ok(FeatureKinds { has_flags, has_attributes, has_instances })
    }

    fn has_flag(
        &mut self,
        this: Resource<Features>,
        feature: String,
        name: String,
    ) -> Result<bool> {
        let read = FeatureRead::Element(feature.clone(), name.clone());
        Ok(read_features(self, this, read)?.has_flag(&feature, &name))
    }

    fn flag_names(&mut self, this: Resource<Features>, feature: String) -> Result<Vec<String>> {
        let names =
            keys(read_features(self, this, FeatureRead::Whole(feature.clone()))?.flags(&feature));
        self.list(names)
    }

    fn attribute(
        &mut self,
        this: Resource<Features>,
        feature: String,
        name: String,
    ) -> Result<Option<String>> {
        let read = FeatureRead::Element(feature.clone(), name.clone());
        Ok(read_features(self, this, read)?.attribute(&feature, &name).map(Into::into))
    }

    fn attribute_names(
        &mut self,
        this: Resource<Features>,
        feature: String,
    ) -> Result<Vec<String>> {
        let names = keys(
            read_features(self, this, FeatureRead::Whole(feature.clone()))?.attributes(&feature),
        );
        self.list(names)
    }

    fn attributes(&mut self, this: Resource<Features>, feature: String) -> Result<Entries> {
        let attributes = entries(
            read_features(self, this, FeatureRead::Whole(feature.clone()))?.attributes(&feature),
        );
        self.list(attributes)
    }

    fn instance_count(&mut self, this: Resource<Features>, feature: String) -> Result<u32> {
        Ok(read_features(self, this, FeatureRead::Whole(feature.clone()))?
            .instance_count(&feature)
            .try_into()
            .unwrap_or(u32::MAX))
    }

    fn instance_attribute(
        &mut self,
        this: Resource<Features>,
        feature: String,
        index: u32,
        name: String,
    ) -> Result<Option<String>> {
        let instance = read_features(self, this, FeatureRead::Whole(feature.clone()))?
            .instance(&feature, index as usize);
        Ok(instance.and_then(|instance| instance.get(&name)).map(Into::into))
    }

    fn instance_attributes(
        &mut self,
        this: Resource<Features>,
        feature: String,
        index: u32,
    ) -> Result<Entries> {
        let instance = read_features(self, this, FeatureRead::Whole(feature.clone()))?
            .instance(&feature, index as usize);
        let attributes = entries(instance.into_iter().flat_map(Table::iter));
        self.list(attributes)
    }

    fn requested_labels(&mut self, this: Resource<Features>) -> Result<Vec<Entries>> {
        let objects = read_features(self, this, FeatureRead::RequestedLabels)?.requested_labels();
        let lists: Vec<_> =
            objects.map(|labels| entries(labels.into_iter().flat_map(Table::iter))).collect();
        lists.into_iter().map(|labels| self.list(labels)).collect()
    }

    fn drop(&mut self, this: Resource<Features>) -> Result<()> {
        self.handles.release(this)
    }
}

impl labels::HostAnswer for State<Labels> {
    fn label(
        &mut self,
        this: Resource<Answer>,
        key: String,
        value: String,
        reason: String,
    ) -> Result<()> {
        Ok(answer_of(self, this)?.set(Kind::Label, &key, &value, &reason)?)
    }

    fn annotation(
        &mut self,
        this: Resource<Answer>,
        key: String,
        value: String,
        reason: String,
    ) -> Result<()> {
        Ok(answer_of(self, this)?.set(Kind::Annotation, &key, &value, &reason)?)
    }

    fn taint(&mut self, this: Resource<Answer>, taint: Taint, reason: String) -> Result<()> {
        let kind = Kind::Taint(match taint.effect {
            nodes::TaintEffect::NoSchedule => TaintEffect::NoSchedule,
            nodes::TaintEffect::PreferNoSchedule => TaintEffect::PreferNoSchedule,
            nodes::TaintEffect::NoExecute => TaintEffect::NoExecute,
        });
        Ok(answer_of(self, this)?.set(kind, &taint.key, &taint.value, &reason)?)
    }

    fn extended_resource(
        &mut self,
        this: Resource<Answer>,
        name: String,
        quantity: String,
        reason: String,
    ) -> Result<()> {
        Ok(answer_of(self, this)?.set(Kind::Resource, &name, &quantity, &reason)?)
    }

    fn join_group(
        &mut self,
        this: Resource<Answer>,
        group: ObjectRef,
        reason: String,
    ) -> Result<()> {
        let group = self.object(&group)?;
        Ok(answer_of(self, this)?.join_group(group, &reason)?)
    }

    fn partial(&mut self, this: Resource<Answer>, prefix: String, reason: String) -> Result<()> {
        Ok(answer_of(self, this)?.partial(&prefix, &reason)?)
    }

    fn partial_key(&mut self, this: Resource<Answer>, key: String, reason: String) -> Result<()> {
        Ok(answer_of(self, this)?.partial_key(&key, &reason)?)
    }

    fn partial_source(&mut self, this: Resource<Answer>, reason: String) -> Result<()> {
        Ok(answer_of(self, this)?.partial_source(&reason)?)
    }

    fn cite(
        &mut self,
        this: Resource<Answer>,
        source: String,
        object: Option<ObjectRef>,
    ) -> Result<()> {
        let object = object.map(|object| self.object(&object)).transpose()?;
        Ok(answer_of(self, this)?.cite(&source, object)?)
    }

    fn warn(&mut self, this: Resource<Answer>, reason: String, message: String) -> Result<()> {
        Ok(answer_of(self, this)?.warn(&reason, &message)?)
    }

    fn note(&mut self, this: Resource<Answer>, message: String) -> Result<()> {
        answer_of(self, this)?.note(&message);
        Ok(())
    }

    fn is_explaining(&mut self, this: Resource<Answer>) -> Result<bool> {
        self.enter(&this)?;
        Ok(self.request()?.is_explaining)
    }

    fn drop(&mut self, this: Resource<Answer>) -> Result<()> {
        self.handles.release(this)
    }
}
