//! The `labels` hook's imports and exports.

use std::collections::BTreeSet;

use nodeward_model::node::TaintEffect;
use nodeward_model::policy::Fault;
use nodeward_model::table::Table;
use nodeward_model::text::{Text, texts};
use nodeward_policies::{BrakedHook, GROUPS, RULES};
use nodeward_sandbox::bindings::host::ObjectRef;
use nodeward_sandbox::bindings::nodes::{self, Node, Taint};
use nodeward_sandbox::{State, guest, methods};
use wasmtime::Result;
use wasmtime::component::Resource;

use self::bindings::nodeward::policy::labels::{self, Answer, FeatureKinds, Features, Request};
use super::planner::{self, FeatureRead, Kind, Labels};

guest!(Labels, world: "labels-policy", imports: "labels", exports: LabelsPolicy::nodeward_policy_labels_hook);

impl BrakedHook for Labels {
    const GUARDED_BY_JOB: &[&str] = &[RULES, GROUPS];

    fn dependents(policy: &str, _: Option<&Self::Snapshot>) -> BTreeSet<Text> {
        [format!("Every key that policy {policy} sets on Nodes").into()].into()
    }
}

/// The only way to a node's features, so that no read goes unrecorded.
struct FeatureReader<'a>(&'a mut State<Labels>);

impl<'a> FeatureReader<'a> {
    fn new(state: &'a mut State<Labels>, handle: &Resource<Features>) -> Result<Self, Fault> {
        state.enter(handle)?;
        Ok(Self(state))
    }

    fn read(self, read: FeatureRead) -> Result<&'a planner::Features, Fault> {
        self.0.answer()?.reads.add(read);
        Ok(&self.0.request()?.features)
    }

    fn whole(self, feature: &str) -> Result<&'a planner::Features, Fault> {
        self.read(FeatureRead::Whole(feature.into()))
    }

    fn element(self, feature: &str, name: &str) -> Result<&'a planner::Features, Fault> {
        self.read(FeatureRead::Element(feature.into(), name.into()))
    }
}

fn entries(table: Option<&Table>) -> Vec<(String, String)> {
    owned(table.into_iter().flat_map(Table::iter))
}

fn owned<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<(String, String)> {
    entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

fn keys(entries: Vec<(&str, &str)>) -> Vec<String> {
    entries.into_iter().map(|(key, _)| key.into()).collect()
}

fn kind_of(taint: &Taint) -> Kind {
    Kind::Taint(match taint.effect {
        nodes::TaintEffect::NoSchedule => TaintEffect::NoSchedule,
        nodes::TaintEffect::PreferNoSchedule => TaintEffect::PreferNoSchedule,
        nodes::TaintEffect::NoExecute => TaintEffect::NoExecute,
    })
}

impl labels::Host for State<Labels> {}

impl labels::HostRequest for State<Labels> {
    methods! { Request, Self::enter_at;
        node((state, _)) -> Resource<Node> = {
            state.answer()?.has_read_node = true;
            state.handles.give(0)?
        };
        features((state, _)) -> Resource<Features> = {
            state.answer()?.has_read_features = true;
            state.handles.give(0)?
        };
    }
}

impl labels::HostFeatures for State<Labels> {
    fn requested_labels(&mut self, this: Resource<Features>) -> Result<Vec<Vec<(String, String)>>> {
        let features = FeatureReader::new(self, &this)?.read(FeatureRead::RequestedLabels)?;
        let lists: Vec<_> = features.requested_labels().map(entries).collect();
        lists.into_iter().map(|labels| self.list(labels)).collect()
    }

    methods! { Features, FeatureReader::new;
        names(it) -> Vec<String> = texts(it.read(FeatureRead::Names)?.names());
        kinds(it, feature: String) -> FeatureKinds = {
            let [has_flags, has_attributes, has_instances] =
                it.read(FeatureRead::Kinds(feature.clone()))?.kinds(&feature);
            FeatureKinds { has_flags, has_attributes, has_instances }
        };
        has_flag(it, feature: String, name: String) -> bool =
            it.element(&feature, &name)?.has_flag(&feature, &name);
        flag_names(it, feature: String) -> Vec<String> = keys(it.whole(&feature)?.flags(&feature));
        attribute(it, feature: String, name: String) -> Option<String> =
            it.element(&feature, &name)?.attribute(&feature, &name).map(Into::into);
        attribute_names(it, feature: String) -> Vec<String> = keys(it.whole(&feature)?.attributes(&feature));
        attributes(it, feature: String) -> Vec<(String, String)> = owned(it.whole(&feature)?.attributes(&feature));
        instance_count(it, feature: String) -> u32 =
            it.whole(&feature)?.instance_count(&feature).try_into().unwrap_or(u32::MAX);
        instance_attribute(it, feature: String, index: u32, name: String) -> Option<String> =
            it.whole(&feature)?.instance(&feature, index as usize).and_then(|it| it.get(&name)).map(Into::into);
        instance_attributes(it, feature: String, index: u32) -> Vec<(String, String)> =
            entries(it.whole(&feature)?.instance(&feature, index as usize));
    }
}

impl labels::HostAnswer for State<Labels> {
    fn join_group(
        &mut self,
        this: Resource<Answer>,
        group: ObjectRef,
        reason: String,
    ) -> Result<()> {
        let group = self.object(&group)?;
        Ok(self.enter_answer(&this)?.join_group(group, &reason)?)
    }

    fn cite(
        &mut self,
        this: Resource<Answer>,
        source: String,
        object: Option<ObjectRef>,
    ) -> Result<()> {
        let object = object.map(|object| self.object(&object)).transpose()?;
        Ok(self.enter_answer(&this)?.cite(&source, object)?)
    }

    fn is_explaining(&mut self, this: Resource<Answer>) -> Result<bool> {
        Ok(self.enter_request(&this)?.is_explaining)
    }

    methods! { Answer, Self::enter_answer;
        label(answer, key: String, value: String, reason: String) -> () =
            answer.set(Kind::Label, &key, &value, &reason)?;
        annotation(answer, key: String, value: String, reason: String) -> () =
            answer.set(Kind::Annotation, &key, &value, &reason)?;
        taint(answer, taint: Taint, reason: String) -> () =
            answer.set(kind_of(&taint), &taint.key, &taint.value, &reason)?;
        extended_resource(answer, name: String, quantity: String, reason: String) -> () =
            answer.set(Kind::Resource, &name, &quantity, &reason)?;
        partial(answer, prefix: String, reason: String) -> () = answer.partial(&prefix, &reason)?;
        partial_key(answer, key: String, reason: String) -> () = answer.partial_key(&key, &reason)?;
        partial_source(answer, reason: String) -> () = answer.partial_source(&reason)?;
        warn(answer, reason: String, message: String) -> () = answer.warn(&reason, &message)?;
        note(answer, message: String) -> () = answer.note(&message);
    }
}
