//! A `labels` policy that calls every import, says what it read, and sets one key of each kind.

#[path = "../../common.rs"]
mod common;

use nodeward_sdk::labels::{Answer, FeatureKinds, Features, Policy, Request};
use nodeward_sdk::{Context, NoSettings, ObjectRef, Result, Taint, TaintEffect};

use common::{fold, read_context, read_node};

struct Probe {
    context: String,
    first_thing: Option<ObjectRef>,
}

nodeward_sdk::export!(labels, Probe);

impl Policy for Probe {
    type Settings = NoSettings;

    fn load(_: NoSettings, context: &Context) -> Result<Self> {
        let (context, has_things) = read_context(context);
        let first_thing = has_things.then(|| ObjectRef { read: "things".into(), index: 0 });
        Ok(Self { context, first_thing })
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let features = request.features();
        let names = features.names();
        let read: Vec<_> = names.iter().map(|name| read_feature(&features, name)).collect();
        let count = names.len().to_string();
        let summary = fold(&format!("{count} features"), (&read, features.requested_labels()));

        answer.cite("probe", self.first_thing.as_ref());
        answer.label("example.com/probe", "true", &read_node(&request.node()));
        answer.annotation("example.com/probe", &summary, &self.context);
        answer.extended_resource("example.com/features", &count, "one for each feature");
        let (key, effect) = ("example.com/probed".into(), TaintEffect::PreferNoSchedule);
        answer.taint(&Taint { key, value: "true".into(), effect }, "it evicts nothing");
        if let Some(thing) = &self.first_thing {
            answer.join_group(thing, "it is the first thing");
        }
        if answer.is_explaining() {
            read.iter().for_each(|feature| answer.note(feature));
        }

        // A source of its own, so that the keys above stay sure.
        answer.cite("doubts", None);
        answer.partial("example.com/unsure-", "the probe doubts a prefix");
        answer.partial_key("example.com/unsure", "the probe doubts a key");
        answer.partial_source("the probe doubts a source");
        answer.warn("Probed", "the probe warns of nothing");
        Ok(())
    }
}

fn read_feature(features: &Features, name: &str) -> String {
    let FeatureKinds { has_flags, has_attributes, has_instances } = features.kinds(name);
    let (flags, keys) = (features.flag_names(name), features.attribute_names(name));
    let (instances, first) = (features.instance_count(name), features.instance_attributes(name, 0));
    let looked_up = (
        features.has_flag(name, flags.first().map_or("", |flag| flag)),
        features.attribute(name, keys.first().map_or("", |key| key)),
        features.instance_attribute(name, 0, first.first().map_or("", |(key, _)| key)),
    );
    let readable =
        format!("{name}: {} flags, {} attributes, {instances} instances", flags.len(), keys.len());
    let kinds = (has_flags, has_attributes, has_instances);
    fold(&readable, (kinds, flags, keys, features.attributes(name), first, looked_up))
}

#[cfg(test)]
mod tests {
    use nodeward_sdk::testing::labels::*;

    use super::Probe;

    #[test]
    fn it_answers_for_a_bare_node() -> Result<(), String> {
        let decision = load::<Probe>("{}")?.decide(&FakeRequest::new("a"))?;
        assert_eq!(decision.labels["example.com/probe"], "true");
        assert!(decision.groups.is_empty());
        Ok(())
    }

    #[test]
    fn it_reports_what_it_read() -> Result<(), String> {
        let thing = r#"{"metadata": {"labels": {"probe/warn": ""}}}"#;
        let probe = load_with::<Probe>("{}", FakeContext::new().read("things", [thing]))?;
        let features = FakeFeatures::new().flags("cpu", ["AVX"]).instance("cpu", [("id", "0")]);
        let decision = probe.decide(&FakeRequest::new("a").features(features))?;
        assert!(decision.notes[0].starts_with("cpu: 1 flags, 0 attributes, 1 instances #"));
        assert_eq!((decision.groups.len(), probe.warnings().len()), (1, 1));
        assert_eq!(decision.why_partial("example.com/probe"), None);
        Ok(())
    }
}
