//! Finds the objects that the jobs leave unread, for `plan` and `status`.

use futures::future::join_all;
use nodeward_api::Problem;
use nodeward_jobs::{Job, Unread};
use nodeward_model::text::printable;
use nodeward_output as output;
use nodeward_runtime::source::Document;
use nodeward_runtime::{Client, Collection, list_all};
use serde_json::Value;

/// Returns a problem for each thing in the files or the cluster that a job with these flags does not read.
/// `namespace` is the controller's. A kind that the user may not list is passed over.
pub async fn find<J: Job>(
    client: Option<&Client>,
    documents: &[Document],
    flags: &J::Flags,
    namespace: &str,
) -> Vec<Problem> {
    let decode = |json: &str| serde_json::from_str::<Value>(json).unwrap_or_default();
    let of_kind = async |Unread { api_version, kind, plural, why }: &Unread<J::Flags>| {
        // Without a cluster, the jobs read every object of a known kind, whatever its namespace.
        let in_files =
            documents.iter().filter(|it| it.kind == *kind && it.api_version == *api_version);
        let in_files = in_files.filter(|it| client.is_some() || !it.is_known);
        let mut objects = Vec::from_iter(in_files.map(|it| decode(&it.json)));
        if let Some(client) = client {
            match list_all(client, &Collection::named(api_version, plural, None).optional(), decode)
                .await
            {
                Ok(live) => objects.extend(live),
                Err(error) if matches!(error.code(), Some(403 | 404)) => {}
                Err(error) => output::warn(&error.to_string()),
            }
        }
        let mut problems = Vec::new();
        for object in &objects {
            let name = printable(object["metadata"]["name"].as_str().unwrap_or_default(), 253);
            problems.extend(why(object, flags, namespace).into_iter().map(|message| Problem {
                kind: (*kind).into(),
                name: name.clone(),
                reason: "NotRead".into(),
                message: printable(&message, 900),
            }));
        }
        problems
    };
    join_all(J::unread().iter().map(of_kind)).await.concat()
}
