//! Decodes settings and objects, with errors that an operator can act on.

use std::fmt;

use serde::Deserializer;
use serde::de::DeserializeOwned;

use crate::Context;
use crate::identity::Identity;
use crate::lenient::Lenient;

/// The reason why the settings, or an object that the policy reads, did not decode.
#[derive(Debug)]
pub enum DecodeError {
    Settings(FieldError),
    Object { read: String, object: String, cause: FieldError },
}

/// serde's message, after the path of the field that it is about.
#[derive(Debug)]
pub struct FieldError(String);

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settings(FieldError(cause)) => write!(f, "settings.yaml: {cause}"),
            Self::Object { read, object, cause: FieldError(cause) } => {
                write!(f, "{read}: cannot read {object}: {cause}")
            }
        }
    }
}

impl std::error::Error for DecodeError {}

impl Context {
    /// Returns the same as [`objects`](Self::objects), with each object decoded. An error names the
    /// object and its field.
    pub fn objects_as<T: DeserializeOwned>(&self, name: &str) -> crate::Result<Vec<T>> {
        let mut objects = Vec::new();
        for json in self.objects(name)? {
            match decode(&json) {
                Ok(object) => objects.push(object),
                Err(cause) => {
                    let object = Identity::of(&json).describe();
                    return Err(DecodeError::Object { read: name.into(), object, cause }.into());
                }
            }
        }
        Ok(objects)
    }
}

/// Decodes a policy's settings, in which `rack: 7` is accepted for a string. The strict decoder
/// goes first, because only it takes map keys that are not strings.
pub fn settings<T: DeserializeOwned>(json: &str) -> Result<T, DecodeError> {
    let strict_error = match decode(json) {
        Ok(settings) => return Ok(settings),
        Err(error) => error,
    };
    match serde_json::from_str(json) {
        Ok(raw) => decode_from(Lenient(raw)).map_err(DecodeError::Settings),
        Err(_) => Err(DecodeError::Settings(strict_error)),
    }
}

fn decode<T: DeserializeOwned>(json: &str) -> Result<T, FieldError> {
    decode_from(&mut serde_json::Deserializer::from_str(json))
}

fn decode_from<'de, T: DeserializeOwned>(json: impl Deserializer<'de>) -> Result<T, FieldError> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        // The position is left out, because it is in JSON that the operator never saw.
        let mut message = error.to_string();
        message.truncate(message.rfind(" at line ").unwrap_or(message.len()));
        FieldError(message)
    })
}
