//! The keys in which Kubernetes stores its objects, through etcd's JSON gateway.

use std::collections::BTreeMap;

use anyhow::Result;
use http::Method;
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Api;

/// Every key here is given without this prefix.
const ROOT: &str = "/registry/";

/// The first key that sorts after all of those below [`ROOT`].
const AFTER_ROOT: &str = "/registry0";

pub struct Etcd(Api);

/// Keys and values for a new etcd. An API server that finds them starts with much less work.
#[derive(Default)]
pub struct Seed(pub Vec<(String, ByteString)>);

pub struct Entry {
    /// The revision of its last write, which is the object's `resourceVersion`.
    pub revision: u64,
    pub value: ByteString,
}

impl Etcd {
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self(Api::new(kube::Config::new(url.parse()?).try_into()?)))
    }

    /// How many writes there have been.
    pub async fn revision(&self) -> Result<u64> {
        revision(&self.call("range", json!({"key": encode(ROOT)})).await?)
    }

    /// Without `with_values`, each value is empty.
    pub async fn entries(&self, with_values: bool) -> Result<BTreeMap<String, Entry>> {
        #[derive(Deserialize)]
        struct Stored {
            key: ByteString,
            mod_revision: String,
            #[serde(default)]
            value: ByteString,
        }
        let range = json!({"key": encode(ROOT), "range_end": encode(AFTER_ROOT), "keys_only": !with_values});
        let stored: Vec<Stored> =
            serde_json::from_value(self.call("range", range).await?["kvs"].take())?;
        let entry = |Stored { key, mod_revision, value }| {
            let key = std::str::from_utf8(&key.0[ROOT.len()..])?.to_owned();
            Ok((key, Entry { revision: mod_revision.parse()?, value }))
        };
        stored.into_iter().map(entry).collect()
    }

    /// Returns the revision of the write.
    pub async fn put(&self, key: &str, value: &ByteString) -> Result<u64> {
        let request = json!({"key": encode(&format!("{ROOT}{key}")), "value": value});
        revision(&self.call("put", request).await?)
    }

    pub async fn load(&self, seed: &Seed) -> Result<()> {
        const MOST_IN_A_TRANSACTION: usize = 128;
        for entries in seed.0.chunks(MOST_IN_A_TRANSACTION) {
            let puts = entries.iter().map(|(key, value)| {
                json!({"request_put": {"key": encode(&format!("{ROOT}{key}")), "value": value}})
            });
            self.call("txn", json!({"success": Value::from_iter(puts)})).await?;
        }
        Ok(())
    }

    /// Returns the revision of the write, or nothing if the key was absent.
    pub async fn delete(&self, key: &str) -> Result<Option<u64>> {
        let reply =
            self.call("deleterange", json!({"key": encode(&format!("{ROOT}{key}"))})).await?;
        reply.get("deleted").map(|_| revision(&reply)).transpose()
    }

    async fn call(&self, name: &str, request: Value) -> Result<Value> {
        Ok(self
            .0
            .send(Method::POST, &format!("/v3/kv/{name}"), "application/json", &request)
            .await?)
    }
}

fn encode(key: &str) -> ByteString {
    ByteString(key.into())
}

fn revision(reply: &Value) -> Result<u64> {
    Ok(reply["header"]["revision"].as_str().unwrap_or_default().parse()?)
}
