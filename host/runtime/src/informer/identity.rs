//! Reads the few metadata fields that the informer itself needs from an object.

use std::fmt;

use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::ApiError;
use crate::call::Call;

/// An object's namespace, name and resourceVersion.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Identity {
    namespace: String,
    name: String,
    pub resource_version: String,
}

impl Identity {
    /// Parses an object only as far as the end of its metadata, which usually precedes the large
    /// fields.
    pub fn read(call: Call<'_>, json: &str) -> Result<Self, ApiError> {
        let mut found = None;
        // serde_json reports the early stop as an error, so the error counts only if no metadata
        // was found.
        let ended =
            serde_json::Deserializer::from_str(json).deserialize_map(MetadataVisitor(&mut found));
        found.ok_or_else(|| {
            call.unreadable(&ended.err().unwrap_or_else(|| Error::missing_field("metadata")))
        })
    }

    /// Returns the object's key in the cache, which is `name` or `namespace/name`.
    pub fn key(&self) -> Box<str> {
        match self.namespace.as_str() {
            "" => self.name.as_str().into(),
            namespace => format!("{namespace}/{}", self.name).into(),
        }
    }
}

/// A serde visitor that skips to the `metadata` field, stores its value and stops.
struct MetadataVisitor<'a>(&'a mut Option<Identity>);

impl<'de> Visitor<'de> for MetadataVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            if key == "metadata" {
                *self.0 = Some(fields.next_value()?);
                break;
            }
            fields.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Collection;

    fn key(json: &str) -> Result<String, String> {
        let call =
            Call { verb: "list", collection: &Collection::named("v1", "pods", None), name: "" };
        Identity::read(call, json).map(|it| it.key().into()).map_err(|error| error.to_string())
    }

    #[test]
    fn the_objects_own_metadata_is_found_wherever_it_stands() {
        let (own, inner) =
            (r#""metadata":{"namespace":"a","name":"b"}"#, r#""spec":{"metadata":{"name":"c"}}"#);
        for json in [format!("{{{own},{inner}}}"), format!("{{{inner},{own}}}")] {
            assert_eq!(key(&json).unwrap(), "a/b");
        }
        assert!(key(&format!("{{{inner}}}")).unwrap_err().ends_with("missing field `metadata`"));
        assert!(key(r#"{"metadata":1}"#).unwrap_err().contains("invalid type"));
    }
}
