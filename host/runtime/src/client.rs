//! The client for the API server. Every request has a deadline, and the client never retries one,
//! because a write whose reply was lost may have been applied.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, DATE, HeaderValue, RETRY_AFTER};
use http_body_util::BodyExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::api::{
    DeleteParams, GetParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions,
};
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::collection::group_path;
use crate::error::{Cause, Status, root_cause};
use crate::throttle::Throttle;
use crate::{ApiError, Collection, Health, MANAGER, Metrics, Term, lock, transport};

const DEADLINE: Duration = Duration::from_secs(15);

/// The Accept header for writes, which asks the API server to return only the object's metadata.
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// A request as kube built it, or the error from building it.
type BuiltRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// A client for the API server. Clones share connections, throttling, health checks and metrics.
#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    server: Arc<str>,
    /// The term as leader that writes are limited to. If this is None, writes are always allowed.
    pub(crate) term: Option<Term>,
    /// The Date header of the last reply.
    date: Arc<Mutex<Option<HeaderValue>>>,
    throttle: Throttle,
    pub(crate) health: Health,
    pub(crate) metrics: Metrics,
}

impl Client {
    pub fn new(mut config: kube::Config) -> Result<Self, kube::Error> {
        let agent = concat!("nodeward/", env!("CARGO_PKG_VERSION"));
        config.headers.push((http::header::USER_AGENT, HeaderValue::from_static(agent)));
        Ok(Self {
            server: config.cluster_url.to_string().trim_end_matches('/').into(),
            inner: transport::connect(config)?,
            term: None,
            date: Arc::default(),
            throttle: Throttle::default(),
            health: Health::default(),
            metrics: Metrics::default(),
        })
    }

    /// Returns a client that refuses to write once this term as leader is over.
    pub fn for_term(&self, term: &Term) -> Self {
        Self { term: Some(term.clone()), ..self.clone() }
    }

    /// Returns a client for auxiliary watches, whose caches affect neither `/readyz` nor the cache
    /// metrics.
    pub fn without_readiness(&self) -> Self {
        Self { health: Health::default(), metrics: self.metrics.without_caches(), ..self.clone() }
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// Returns the API server's time, to the second, from the Date header of its last reply.
    pub fn server_time(&self) -> Option<jiff::Timestamp> {
        let date = lock(&self.date).clone()?;
        jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date.as_bytes()).ok()
    }

    pub fn health(&self) -> &Health {
        &self.health
    }

    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// Reads one object. Returns None if the object does not exist or its kind is not installed.
    pub async fn get<K: DeserializeOwned>(
        &self,
        collection: &Collection,
        name: &str,
    ) -> Result<Option<K>, ApiError> {
        let call = Call { verb: "get", collection, name };
        match self.read(call, collection.request().get(name, &GetParams::default()), DEADLINE).await
        {
            Ok(body) => call.decode(&body).map(Some),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Returns whether the kind is installed. This uses discovery, which needs no RBAC permission.
    pub async fn serves(&self, collection: &Collection) -> Result<bool, ApiError> {
        #[derive(Deserialize)]
        struct Discovery {
            resources: Vec<Named>,
        }
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        let call = Call { verb: "discover", collection, name: "" };
        let group = kube::core::Request::new(group_path(&collection.group));
        match self.read(call, group.get(&collection.version, &GetParams::default()), DEADLINE).await
        {
            Ok(body) => Ok(call
                .decode::<Discovery>(&body)?
                .resources
                .iter()
                .any(|r| r.name == collection.plural)),
            Err(error) if error.code() == Some(404) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Returns an API version at which the kind is served, preferring the collection's own, or None
    /// if the kind is not installed.
    pub(crate) async fn version_serving(
        &self,
        collection: &Collection,
    ) -> Result<Option<String>, ApiError> {
        if self.serves(collection).await? {
            return Ok(Some(collection.version.clone()));
        }
        let call = Call { verb: "discover", collection, name: "" };
        let request = kube::core::Request::new("/apis");
        let versions = match &*collection.group {
            "" => vec!["v1".into()],
            group => {
                match self.read(call, request.get(group, &GetParams::default()), DEADLINE).await {
                    Ok(body) => call
                        .decode::<APIGroup>(&body)?
                        .versions
                        .into_iter()
                        .map(|it| it.version)
                        .collect(),
                    Err(error) if error.code() == Some(404) => Vec::new(),
                    Err(error) => return Err(error),
                }
            }
        };
        for version in versions {
            let mut other = collection.clone();
            other.version = version;
            if self.serves(&other).await? {
                return Ok(Some(other.version));
            }
        }
        Ok(None)
    }

    /// Creates the object if it has no resourceVersion, and otherwise updates it on condition that
    /// the resourceVersion is current. The object's metadata is then replaced with the stored
    /// metadata.
    pub async fn put<K>(&self, collection: &Collection, object: &mut K) -> Result<(), ApiError>
    where
        K: kube::Resource + Serialize,
    {
        self.store(collection, object, None).await
    }

    /// Updates the object's status, on condition that its resourceVersion is current.
    pub(crate) async fn put_status<K>(
        &self,
        collection: &Collection,
        object: &mut K,
    ) -> Result<(), ApiError>
    where
        K: kube::Resource + Serialize,
    {
        self.store(collection, object, Some("status")).await
    }

    async fn store<K>(
        &self,
        collection: &Collection,
        object: &mut K,
        part: Option<&str>,
    ) -> Result<(), ApiError>
    where
        K: kube::Resource + Serialize,
    {
        let name = object.meta().name.clone().unwrap_or_default();
        let exists = object.meta().resource_version.is_some();
        let params = PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() };
        let body = serde_json::to_vec(object).map_err(kube::core::request::Error::SerializeBody);
        let request = body.and_then(|body| match part {
            Some(part) => collection.request().replace_subresource(part, &name, &params, body),
            None if exists => collection.request().replace(&name, &params, body),
            None => collection.request().create(&params, body),
        });

        #[derive(Deserialize)]
        struct Reply {
            metadata: ObjectMeta,
        }
        let call = Call { verb: if exists { "update" } else { "create" }, collection, name: &name };
        *object.meta_mut() = call.decode::<Reply>(&self.write(call, request).await?)?.metadata;
        Ok(())
    }

    /// Patches an object. A server-side apply takes over fields that other managers own.
    pub async fn patch<P: Serialize>(
        &self,
        collection: &Collection,
        name: &str,
        patch: Patch<P>,
    ) -> Result<(), ApiError> {
        let force = matches!(patch, Patch::Apply(_));
        let params = PatchParams { force, ..patch_params() };
        let request = collection.request().patch(name, &params, &patch);
        self.write(Call { verb: "patch", collection, name }, request).await.map(drop)
    }

    /// Sends a strategic merge patch to an object's status.
    pub async fn patch_status(
        &self,
        collection: &Collection,
        name: &str,
        patch: serde_json::Value,
    ) -> Result<(), ApiError> {
        let params = patch_params();
        let patch = Patch::Strategic(patch);
        let request = collection.request().patch_subresource("status", name, &params, &patch);
        self.write(Call { verb: "patch", collection, name }, request).await.map(drop)
    }

    /// Sends a JSON patch (RFC 6902) to an object, or to the subresource that `part` names.
    pub async fn json_patch(
        &self,
        collection: &Collection,
        name: &str,
        part: Option<&str>,
        steps: &serde_json::Value,
    ) -> Result<(), ApiError> {
        let params = patch_params();
        let (request, body) = (collection.request(), Patch::Merge(steps));
        let mut request = match part {
            Some(part) => request.patch_subresource(part, name, &params, &body),
            None => request.patch(name, &params, &body),
        };
        if let Ok(request) = &mut request {
            let json_patch = HeaderValue::from_static("application/json-patch+json");
            request.headers_mut().insert(CONTENT_TYPE, json_patch);
        }
        self.write(Call { verb: "patch", collection, name }, request).await.map(drop)
    }

    /// Creates an object that a user has written, or with `dry_run` only has it checked. The API
    /// server refuses a field that it does not know, and does not just drop it.
    pub async fn create_strictly(
        &self,
        collection: &Collection,
        object: &serde_json::Value,
        dry_run: bool,
    ) -> Result<(), ApiError> {
        let params = PostParams { field_manager: Some(MANAGER.into()), dry_run };
        let request = collection.request().create(&params, object.to_string().into());
        let request = request.and_then(|request| {
            let uri = format!("{}&fieldValidation=Strict", request.uri());
            let strict = http::Request::post(uri).header(CONTENT_TYPE, "application/json");
            strict.body(request.into_body()).map_err(kube::core::request::Error::BuildRequest)
        });
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        self.write(Call { verb: "create", collection, name }, request).await.map(drop)
    }

    /// Binds a pod to a node. The UID is a precondition, and a pod can be bound only once.
    pub async fn bind(
        &self,
        pods: &Collection,
        (name, uid): (&str, &str),
        node: &str,
    ) -> Result<(), ApiError> {
        let binding = serde_json::json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": name, "uid": uid},
            "target": {"kind": "Node", "name": node},
        });
        let (params, body) = (PostParams::default(), binding.to_string().into());
        let request = pods.request().create_subresource("binding", name, &params, body);
        self.write(Call { verb: "bind", collection: pods, name }, request).await.map(drop)
    }

    /// Evicts a pod. The UID is a precondition, so that a new pod with the same name is left alone.
    pub async fn evict(&self, pods: &Collection, name: &str, uid: &str) -> Result<(), ApiError> {
        let eviction = serde_json::json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        let request = pods.request().create_subresource(
            "eviction",
            name,
            &PostParams::default(),
            eviction.to_string().into(),
        );
        self.write(Call { verb: "evict", collection: pods, name }, request).await.map(drop)
    }

    /// Deletes an object. The UID is a precondition, so that a new object with the same name is
    /// left alone.
    pub async fn delete(
        &self,
        collection: &Collection,
        name: &str,
        uid: &str,
    ) -> Result<(), ApiError> {
        let params = DeleteParams::default()
            .preconditions(Preconditions { uid: Some(uid.into()), resource_version: None });
        let request = collection.request().delete(name, &params);
        self.write(Call { verb: "delete", collection, name }, request).await.map(drop)
    }

    async fn write(&self, call: Call<'_>, mut request: BuiltRequest) -> Result<Bytes, ApiError> {
        if self.term.as_ref().is_some_and(Term::is_over) {
            return Err(call.error(Cause::NotLeader));
        }
        if let Ok(request) = &mut request {
            request.headers_mut().insert(ACCEPT, HeaderValue::from_static(METADATA_ONLY));
        }
        self.read(call, request, DEADLINE).await
    }

    /// Sends a request, and reads the whole reply.
    pub(crate) async fn read(
        &self,
        call: Call<'_>,
        request: BuiltRequest,
        deadline: Duration,
    ) -> Result<Bytes, ApiError> {
        self.within(call, deadline, async {
            // Frames are appended as they arrive, so that a large page is not held in memory twice.
            let (mut body, mut whole) = (self.open(call, request).await?, Vec::new());
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|error| self.unreachable(call, &error))?;
                whole.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            }
            Ok(whole.into())
        })
        .await
    }

    /// Sends a request, and returns the body of a successful reply as a stream. The caller must set
    /// a deadline.
    pub(crate) async fn open(
        &self,
        call: Call<'_>,
        request: BuiltRequest,
    ) -> Result<Body, ApiError> {
        self.throttle.admit(call)?;
        let request = request.map_err(|error| call.error(Cause::Malformed(error.to_string())))?;
        let reply = self.inner.send(request.map(Body::from)).await;
        self.metrics.count_request(call, reply.as_ref().ok().map(http::Response::status));
        let (head, body) = reply.map_err(|error| self.unreachable(call, &error))?.into_parts();
        *lock(&self.date) = head.headers.get(DATE).cloned();
        if head.status.is_success() {
            return Ok(body);
        }
        let retry_after =
            head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let status = Status::from_reply(
            head.status.as_u16(),
            &body.collect_bytes().await.unwrap_or_default(),
        );
        let error = call
            .error(status.into_cause(&call.collection.group, retry_after.map(Duration::from_secs)));
        self.throttle.record_429(call, &error);
        Err(error)
    }

    /// Runs `work`, and fails with a timeout error if the deadline passes first.
    pub(crate) async fn within<T>(
        &self,
        call: Call<'_>,
        deadline: Duration,
        work: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        tokio::time::timeout(deadline, work).await.unwrap_or_else(|_| {
            Err(call.error(Cause::TimedOut { server: self.server.to_string(), deadline }))
        })
    }

    fn unreachable(&self, call: Call<'_>, error: &kube::Error) -> ApiError {
        call.error(Cause::Unreachable {
            server: self.server.to_string(),
            detail: root_cause(error),
        })
    }
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() }
}
