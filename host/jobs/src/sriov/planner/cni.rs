//! The CNI configuration for a SriovNetwork, as the SR-IOV operator writes it.

use serde_json::{Map, Value, json};

/// Why a SriovNetwork has no configuration.
#[derive(Debug, thiserror::Error)]
pub enum CniError {
    #[error("{0} is not valid JSON: {1}")]
    Json(&'static str, serde_json::Error),
    #[error("{0} must be from 0 to {1}")]
    OutOfRange(&'static str, i64),
}

/// The fields that are copied if they are set, each with its name in the configuration.
const COPIED: [(&str, &str); 10] = [
    ("vlan", "vlan"),
    ("vlanQoS", "vlanQoS"),
    ("vlanProto", "vlanProto"),
    ("spoofChk", "spoofchk"),
    ("trust", "trust"),
    ("linkState", "link_state"),
    ("minTxRate", "min_tx_rate"),
    ("maxTxRate", "max_tx_rate"),
    ("logLevel", "logLevel"),
    ("logFile", "logFile"),
];

pub fn cni_config(name: &str, spec: &Value) -> Result<Value, CniError> {
    let text = |field: &str| spec[field].as_str().filter(|text| !text.trim().is_empty());
    let parse = |field: &'static str, json: &str| {
        serde_json::from_str::<Value>(json).map_err(|error| CniError::Json(field, error))
    };
    for (field, max) in [("vlan", 4094), ("vlanQoS", 7)] {
        if spec[field].as_i64().is_some_and(|number| !(0..=max).contains(&number)) {
            return Err(CniError::OutOfRange(field, max));
        }
    }
    let mut plugin =
        json!({"type": "sriov", "vlan": 0, "vlanQoS": 0, "logLevel": "info", "ipam": {}});
    for (field, key) in
        COPIED.into_iter().filter(|(field, _)| spec[field].is_number() || text(field).is_some())
    {
        plugin[key] = spec[field].clone();
    }
    for field in ["ipam", "capabilities"] {
        if let Some(json) = text(field) {
            plugin[field] = parse(field, json)?;
        }
    }
    let mut config = match text("metaPlugins") {
        Some(others) => json!({"plugins": parse("metaPlugins", &format!("[{plugin},{others}]"))?}),
        None => plugin,
    };
    (config["cniVersion"], config["name"]) = ("1.0.0".into(), name.into());
    Ok(config)
}

/// Whether a definition's text has the same effect as this configuration. Earlier releases of the
/// operator wrote another `cniVersion`, and no `logLevel`.
pub fn means_the_same(text: &str, config: &Value) -> bool {
    let plain = |mut config: Value| {
        config.as_object_mut().map(|fields| fields.remove("cniVersion"));
        let place = if config.get("plugins").is_some() { "/plugins/0" } else { "" };
        if let Some(plugin) = config.pointer_mut(place).and_then(Value::as_object_mut) {
            Map::retain(plugin, |key, value| key != "logLevel" || value != "info");
        }
        config
    };
    serde_json::from_str(text).is_ok_and(|found| plain(found) == plain(config.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_of_the_fields_that_hold_json_keeps_the_plugin_first() {
        let samples = [r#"{"type": "host-local", "subnet": "10.0.0.0/24"}"#, r#"{"a": true}, {}"#];
        nodeward_lab::fuzz::fuzz(&samples, 5_000, |text| {
            for field in ["ipam", "capabilities", "metaPlugins"] {
                let Ok(config) = cni_config("a", &json!({field: text})) else { continue };
                assert_eq!(config.pointer("/plugins/0").unwrap_or(&config)["type"], "sriov");
                assert!(means_the_same(&config.to_string(), &config));
            }
        });
    }
}
