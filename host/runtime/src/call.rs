//! Names a request in errors and metrics.

use serde::Deserialize;

use crate::error::Cause;
use crate::{ApiError, Collection};

/// The verb and the target of an API request, which name the request in errors and metrics.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub verb: &'static str,
    pub collection: &'a Collection,
    /// The object's name, which is empty for a request about the whole collection.
    pub name: &'a str,
}

impl Call<'_> {
    pub fn error(self, cause: Cause) -> ApiError {
        let action = format!("{} {} {}", self.verb, self.collection, self.name);
        ApiError { action: action.trim_end().into(), cause }
    }

    pub fn decode<'de, T: Deserialize<'de>>(self, json: &'de [u8]) -> Result<T, ApiError> {
        serde_json::from_slice(json).map_err(|error| self.unreadable(&error))
    }

    pub fn unreadable(self, error: &serde_json::Error) -> ApiError {
        self.error(Cause::Malformed(format!("the reply cannot be read: {error}")))
    }
}
