use serde::Deserialize;

use crate::labels::{Answer, Policy, Request};
use crate::testing::labels::*;
use crate::testing::take_logs;
use crate::{Context, Level, Result};

/// Warns of each object's size, and fails to decide.
#[derive(Debug, Deserialize)]
struct Sizes {
    read: String,
}

#[derive(Deserialize)]
struct Thing {
    size: u32,
}

impl Policy for Sizes {
    type Settings = Self;

    fn load(settings: Self, context: &Context) -> Result<Self> {
        for Thing { size } in context.objects_as(&settings.read)? {
            context.warn(&format!("{}: {size}", context.name()));
        }
        Ok(settings)
    }

    fn decide(&self, request: &Request, _: &Answer) -> Result<()> {
        crate::debug!("one");
        crate::info!("node {}", request.node().name());
        crate::warn!("three");
        crate::error!("four");
        Err("not today".into())
    }
}

fn reading(things: &[&str]) -> std::result::Result<Loaded<Sizes>, String> {
    let context = FakeContext::new().name("sizes").read("things", things.iter().copied());
    load_with(r#"{"read": "things"}"#, context)
}

#[test]
fn objects_come_by_namespace_and_name() {
    let policy = reading(&[
        r#"{"metadata": {"namespace": "b", "name": "a"}, "size": 3}"#,
        r#"{"metadata": {"namespace": "a", "name": "z"}, "size": 2}"#,
        r#"{"metadata": {"namespace": "a", "name": "b"}, "size": 1}"#,
    ]);
    assert_eq!(policy.unwrap().warnings(), ["sizes: 1", "sizes: 2", "sizes: 3"]);
}

#[test]
fn an_object_that_will_not_decode_is_named() {
    let thing = r#"{"kind": "Thing", "metadata": {"namespace": "a", "name": "b"}, "size": true}"#;
    assert_eq!(
        reading(&[thing]).unwrap_err(),
        "things: cannot read Thing a/b: size: invalid type: boolean `true`, expected u32"
    );
}

#[test]
fn a_refused_load_says_why() {
    let error = |settings| load::<Sizes>(settings).unwrap_err();
    assert_eq!(error(r#"{"read": "x"}"#), r#"the policy reads nothing named "x""#);
    assert_eq!(
        error(r#"{"read": [1]}"#),
        "settings.yaml: read: invalid type: sequence, expected a string"
    );
}

#[test]
fn a_number_or_a_boolean_stands_for_its_spelling_where_a_string_is_meant() {
    type Settings = (Vec<String>, Option<String>, std::collections::BTreeMap<String, String>, u8);
    let settings = crate::json::settings::<Settings>(r#"[[1.10, 7, "x"], true, {"a": 10e0}, 7]"#);
    let (list, option, map, number) = settings.unwrap();
    assert_eq!(
        (&*list.join(" "), option.as_deref(), &*map["a"], number),
        ("1.10 7 x", Some("true"), "10e0", 7)
    );
}

#[test]
fn errors_and_logs_reach_the_test() {
    assert_eq!(reading(&[]).unwrap().decide(&FakeRequest::new("a")).unwrap_err(), "not today");
    let (levels, lines): (Vec<_>, Vec<_>) = take_logs().into_iter().unzip();
    assert_eq!(levels, [Level::Debug, Level::Info, Level::Warn, Level::Error]);
    assert_eq!(lines, ["one", "node a", "three", "four"]);
    assert_eq!(take_logs(), []);
}
