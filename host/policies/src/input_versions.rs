//! The versions of the policies that a pass was planned with, for `nodeward status --wait`.

use nodeward_api::InputVersion;
use nodeward_sandbox::Guest;

use crate::PolicySet;

/// Returns the version of each policy that decides, and of the rules and groups that it was loaded
/// with.
pub fn policy_versions<H: Guest>(policy_set: &PolicySet<H>) -> Vec<InputVersion> {
    let mut versions = Vec::new();
    for (name, state) in policy_set {
        let Ok(loaded) = state.running(name) else { continue };
        versions.push(InputVersion::of_policy(H::NAME, name, &loaded.origin.digest));
        let lists = loaded.origin.lists.iter().cloned();
        versions.extend(lists.map(|(input, version)| InputVersion { input, version }));
    }
    versions
}
