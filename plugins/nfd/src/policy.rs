//! Connects the engine to the host.

use nodeward_sdk::labels::{self, Answer, FeatureKinds, Policy, Request};
use nodeward_sdk::{Context, ObjectRef, Result, Taint, TaintEffect};
use serde::Deserialize;

use crate::decision::{Entry, ObjectKind, Section};
use crate::engine::Engine;
use crate::features::{Features, Kinds, Pairs};
use crate::keys::{BareKeys, Effect, Key, Kind};

/// The built-in `labels` policy. Its `reads.yaml` must have the entries `rules` and `groups`, which
/// supply the NodeFeatureRule and NodeFeatureGroup objects.
pub struct Nfd(Engine);

nodeward_sdk::export!(labels, Nfd);

/// The policy's `settings.yaml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// nfd-master's feature gate of the same name.
    pub disable_auto_prefix: bool,
}

impl Policy for Nfd {
    type Settings = Settings;

    fn load(settings: Settings, context: &Context) -> Result<Self> {
        let bare_keys =
            if settings.disable_auto_prefix { BareKeys::Kept } else { BareKeys::Prefixed };
        let rules = context.objects(ObjectKind::Rules.read_name())?;
        let groups = context.objects(ObjectKind::Groups.read_name())?;
        Ok(Self(Engine::new(bare_keys, &rules, &groups)))
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let decision = self.0.decide(&request.features(), answer.is_explaining());
        for section in decision.cited() {
            write(section, answer);
        }
        Ok(())
    }
}

fn write(Section { source, entries }: &Section, answer: &Answer) {
    let object = source
        .object
        .as_ref()
        .map(|object| ObjectRef { read: object.kind.read_name().into(), index: object.index });
    answer.cite(&source.name, object.as_ref());
    for entry in entries {
        match entry {
            Entry::Set { key, value, reason } => set(key, value, reason, answer),
            Entry::JoinGroup { reason } => {
                if let Some(group) = &object {
                    answer.join_group(group, reason);
                }
            }
            Entry::PartialKey { key, reason } => answer.partial_key(key, reason),
            Entry::PartialSource { reason } => answer.partial_source(reason),
            Entry::PartialAll { reason } => answer.partial("", reason),
            Entry::Warning { reason, message } => answer.warn(reason, message),
            Entry::Note(message) => answer.note(message),
        }
    }
}

fn set(Key { kind, name }: &Key, value: &str, reason: &str, answer: &Answer) {
    match kind {
        Kind::Label => answer.label(name, value, reason),
        Kind::Annotation => answer.annotation(name, value, reason),
        Kind::Resource => answer.extended_resource(name, value, reason),
        Kind::Taint(effect) => {
            let effect = match effect {
                Effect::NoSchedule => TaintEffect::NoSchedule,
                Effect::PreferNoSchedule => TaintEffect::PreferNoSchedule,
                Effect::NoExecute => TaintEffect::NoExecute,
            };
            answer.taint(&Taint { key: name.to_string(), value: value.into(), effect }, reason);
        }
    }
}

impl Features for labels::Features {
    fn kinds(&self, feature: &str) -> Kinds {
        let FeatureKinds { has_flags, has_attributes, has_instances } = self.kinds(feature);
        Kinds { flags: has_flags, attributes: has_attributes, instances: has_instances }
    }

    fn has_flag(&self, feature: &str, name: &str) -> bool {
        self.has_flag(feature, name)
    }

    fn flag_names(&self, feature: &str) -> Vec<String> {
        self.flag_names(feature)
    }

    fn attribute(&self, feature: &str, name: &str) -> Option<String> {
        self.attribute(feature, name)
    }

    fn attributes(&self, feature: &str) -> Pairs {
        self.attributes(feature)
    }

    fn instance_count(&self, feature: &str) -> u32 {
        self.instance_count(feature)
    }

    fn instance_attribute(&self, feature: &str, index: u32, name: &str) -> Option<String> {
        self.instance_attribute(feature, index, name)
    }

    fn instance_attributes(&self, feature: &str, index: u32) -> Pairs {
        self.instance_attributes(feature, index)
    }

    fn requested_labels(&self) -> Vec<Pairs> {
        self.requested_labels()
    }
}
