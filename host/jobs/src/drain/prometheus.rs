//! Asks Prometheus the pools' `pauseWhen` queries. Every replica does, so that a new leader has the results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use futures::{StreamExt, stream};
use nodeward_model::text::{Text, printable};
use nodeward_runtime::task::{blocking, send_if_changed};
use nodeward_runtime::text_file::{TextFileError, read_text};
use nodeward_runtime::{Cache, root_cause};
use reqwest::{StatusCode, Url, redirect};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::objects::PoolObject;
use super::pauses::QueryResults;
use super::planner::Pause;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 4 << 20;
const CONCURRENCY: usize = 16;

/// The latest results, which the `drain` and `sriov` jobs both watch.
#[derive(Clone, Default)]
pub(crate) struct QueryChannel(pub watch::Sender<QueryResults>);

/// The server that the flags name.
#[derive(Clone, Debug)]
pub struct Prometheus {
    pub url: Url,
    pub token_file: Option<PathBuf>,
    pub interval: Duration,
}

/// Why a query has no answer. The text never has the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
enum QueryError {
    #[error("the controller has no --prometheus-url")]
    NoServer,
    #[error("--prometheus-token-file cannot be read: {0}")]
    Token(#[from] TextFileError),
    #[error("Prometheus cannot be asked: {0}")]
    Request(String),
    #[error("Prometheus answers with more than {} MiB", MAX_REPLY_BYTES >> 20)]
    TooLarge,
    #[error("Prometheus refuses the query: {0}")]
    Refused(String),
    #[error("--prometheus-url answers with {0}, and not as Prometheus would")]
    NotPrometheus(StatusCode),
}

impl From<reqwest::Error> for QueryError {
    fn from(error: reqwest::Error) -> Self {
        Self::Request(root_cause(&error.without_url()))
    }
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Reply {
    Success { data: Data },
    Error { error: String },
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Value>,
}

/// Asks every query once in each interval, and at once when a pool gets a new one. It never returns.
pub(super) async fn poll(
    server: Option<Prometheus>,
    mut pools: Cache<PoolObject>,
    channel: QueryChannel,
) {
    let interval = server.as_ref().map_or(Duration::from_secs(3600), |it| it.interval);
    let (mut asked, mut due, mut client) = (BTreeSet::new(), Instant::now(), None);
    loop {
        let queries = match pools.snapshot() {
            Ok(pools) => pools.iter().flat_map(|it| &it.pool.pause_when).cloned().collect(),
            Err(_) => asked.clone(),
        };
        if queries != asked || Instant::now() >= due {
            let connected = match server.as_ref().filter(|_| !queries.is_empty()) {
                Some(server) => server.connect(&mut client).await,
                None => Err(QueryError::NoServer),
            };
            send_if_changed(&channel.0, ask_all(&connected, &queries).await);
            (asked, due) = (queries, Instant::now() + interval);
        }
        tokio::select! {
            () = pools.changed() => {}
            () = sleep_until(due), if !asked.is_empty() => {}
        }
    }
}

async fn ask_all(
    connected: &Result<Connection, QueryError>,
    queries: &BTreeSet<Text>,
) -> QueryResults {
    let each = Vec::from_iter(queries.iter().cloned().map(|query| async move {
        let found = match connected {
            Ok(connection) => connection.ask(&query).await.map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        let pause = match found {
            Ok(finding) => finding.map(|it| Pause::Query {
                query: query.clone(),
                finding: printable(&it, 300).into(),
            }),
            Err(error) => Some(Pause::QueryFailed {
                query: query.clone(),
                error: printable(&error, 300).into(),
            }),
        };
        (query, pause)
    }));
    stream::iter(each).buffer_unordered(CONCURRENCY).collect::<BTreeMap<_, _>>().await.into()
}

/// All that one round of queries is sent with.
struct Connection {
    client: reqwest::Client,
    url: Url,
    token: Option<String>,
}

impl Prometheus {
    /// The token is read for each round, since the kubelet rotates it. `client` is made only once.
    async fn connect(
        &self,
        client: &mut Option<reqwest::Client>,
    ) -> Result<Connection, QueryError> {
        let client = match client {
            Some(client) => client,
            None => {
                nodeward_policies::install_tls_provider();
                // A redirect would name a server that the flag does not.
                let builder = reqwest::Client::builder().redirect(redirect::Policy::none());
                client.insert(builder.timeout(TIMEOUT).build()?)
            }
        };
        let file = self.token_file.clone();
        let token = blocking(move || file.map(|file| read_text(&file)).transpose()).await?;
        let mut url = self.url.clone();
        url.set_path(&format!("{}/api/v1/query", self.url.path().trim_end_matches('/')));
        Ok(Connection { client: client.clone(), url, token })
    }
}

impl Connection {
    /// Returns what the query has found, in words, or None if it has found nothing.
    async fn ask(&self, query: &str) -> Result<Option<String>, QueryError> {
        // Thanos would otherwise leave out the results of a store that is down.
        let mut request = self
            .client
            .get(self.url.clone())
            .query(&[("query", query), ("partial_response", "false")]);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.trim());
        }
        let (mut response, mut body) = (request.send().await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(QueryError::TooLarge);
            }
        }
        match serde_json::from_slice(&body) {
            Ok(Reply::Success { data }) => Ok(describe(&data.result)),
            Ok(Reply::Error { error }) => Err(QueryError::Refused(error)),
            Err(_) => Err(QueryError::NotPrometheus(response.status())),
        }
    }
}

/// Names one of the series. Its value is left out, or every status would be rewritten with each round.
fn describe(result: &[Value]) -> Option<String> {
    let labels = |series: &Value| {
        let all = series["metric"].as_object().into_iter().flatten();
        Vec::from_iter(
            all.filter(|(key, _)| *key != "__name__").map(|(key, value)| format!("{key}={value}")),
        )
        .join(", ")
    };
    Some(match result.iter().map(labels).min()? {
        first if first.is_empty() => "the query has a result".into(),
        first => format!("the query finds {{{first}}}"),
    })
}
