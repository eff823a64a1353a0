//! Finds the credentials for a repository in Docker's `config.json`.

use std::collections::BTreeMap;
use std::path::Path;

use k8s_openapi::ByteString;
use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
use serde::Deserialize;

use super::{RegistryError, without_scheme};

/// The part of the file that is used.
#[derive(Deserialize)]
struct Credentials {
    #[serde(default)]
    auths: BTreeMap<String, Login>,
}

/// The credentials for one registry, or for one path in it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    /// The text `USER:PASSWORD`, which takes precedence over the other fields.
    auth: ByteString,
    username: String,
    password: String,
}

pub(super) fn for_reference(
    file: Option<&Path>,
    reference: &Reference,
) -> Result<RegistryAuth, RegistryError> {
    let Some(path) = file else { return Ok(RegistryAuth::Anonymous) };
    let json = std::fs::read(path)
        .map_err(|cause| RegistryError::UnreadableConfig { path: path.into(), cause })?;
    let Credentials { auths } = serde_json::from_slice(&json)
        .map_err(|error| RegistryError::InvalidConfig { path: path.into(), line: error.line() })?;
    let Some(Login { auth, username, password }) = longest_match(auths, reference) else {
        return Ok(RegistryAuth::Anonymous);
    };
    Ok(match String::from_utf8_lossy(&auth.0).split_once(':') {
        Some((username, password)) => RegistryAuth::Basic(username.into(), password.into()),
        None if username.is_empty() => RegistryAuth::Anonymous,
        None => RegistryAuth::Basic(username, password),
    })
}

/// Returns the entry for the reference's host whose path is the longest start of its repository,
/// as the kubelet does.
fn longest_match<T>(entries: BTreeMap<String, T>, reference: &Reference) -> Option<T> {
    let matched = |key: &str| {
        let key = format!("{}/", without_scheme(key).trim_end_matches('/'));
        let (host, path) = key.split_once('/')?;
        // `docker login` writes the version of the registry's API as the start of the path.
        let path = path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path);
        let is_host = [host, host.trim_start_matches("index.")].contains(&reference.registry());
        (is_host && format!("{}/", reference.repository()).starts_with(path)).then_some(path.len())
    };
    let all = entries.into_iter().filter_map(|(key, entry)| Some((matched(&key)?, entry)));
    all.max_by_key(|(length, _)| *length).map(|(_, entry)| entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_path_that_matches_is_used() {
        let keys = [
            "a.example",
            "a.example/team",
            "https://a.example/team/gpu/",
            "b.example/team",
            "https://index.docker.io/v1/",
        ];
        let entries = BTreeMap::from(keys.map(|key| (key.to_owned(), key)));
        for (reference, want) in [
            ("a.example/team/gpu/policy", Some(keys[2])),
            ("a.example/team/policy", Some(keys[1])),
            ("a.example/team-b/policy", Some(keys[0])),
            ("b.example/other/policy", None),
            ("docker.io/team/policy", Some(keys[4])),
        ] {
            assert_eq!(
                longest_match(entries.clone(), &reference.parse().unwrap()),
                want,
                "{reference}"
            );
        }
    }
}
