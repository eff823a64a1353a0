//! Decodes settings and objects, with errors that an operator can act on.

use serde::Deserializer;
use serde::de::DeserializeOwned;

use crate::identity::Identity;
use crate::lenient::Lenient;
use crate::{Context, Result};

impl Context {
    /// [`objects`](Self::objects), each decoded. An error names the object and its field.
    pub fn objects_as<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>> {
        let decode_object = |json: &String| {
            decode(json).map_err(|cause| {
                format!("{name}: cannot read {}: {cause}", Identity::of(json).describe()).into()
            })
        };
        self.objects(name)?.iter().map(decode_object).collect()
    }
}

/// `rack: 7` will do for a string. The strict reader goes first, since only it takes keys that
/// are not strings.
pub fn settings<T: DeserializeOwned>(json: &str) -> std::result::Result<T, String> {
    let lenient = |why| decode_from(Lenient(serde_json::from_str(json).map_err(|_| why)?));
    decode(json).or_else(lenient).map_err(|cause| format!("settings.yaml: {cause}"))
}

fn decode<T: DeserializeOwned>(json: &str) -> std::result::Result<T, String> {
    decode_from(&mut serde_json::Deserializer::from_str(json))
}

fn decode_from<'de, T: DeserializeOwned>(
    json: impl Deserializer<'de>,
) -> std::result::Result<T, String> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        // The position is in JSON that the operator never saw.
        let mut message = error.to_string();
        message.truncate(message.rfind(" at line ").unwrap_or(message.len()));
        message
    })
}
