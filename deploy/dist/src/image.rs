//! An image of one layer, as an archive in the OCI layout.

use std::env::consts::ARCH;

use anyhow::Result;
use serde_json::{Value, json};

use crate::archive::{Archive, gzip, sha256};
use crate::{NOTICES, VERSION};

/// No registry has it, so nobody can pull a stranger's image by mistake. The chart has the same.
const REPOSITORY: &str = "localhost/nodeward";

pub fn build(program: &[u8], notices: &str) -> Result<Vec<u8>> {
    let layer = layer(program, notices)?;
    let architecture = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    let labels = json!({
        "org.opencontainers.image.title": "nodeward",
        "org.opencontainers.image.version": VERSION,
        "org.opencontainers.image.licenses": env!("CARGO_PKG_LICENSE"),
    });
    let config = json!({
        "architecture": architecture,
        "os": "linux",
        "config": {"Entrypoint": ["/usr/bin/nodeward"], "Env": ["PATH=/usr/bin"], "User": "65532:65532", "Labels": labels},
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", sha256(&layer))]},
    });

    let mut archive = Archive::below("");
    let mut blob = |kind: &str, bytes: &[u8]| -> Result<(Value, String)> {
        let (digest, media_type) = (sha256(bytes), format!("application/vnd.oci.image.{kind}"));
        let path = format!("blobs/sha256/{digest}");
        archive.file(&path, bytes)?;
        Ok((
            json!({"mediaType": media_type, "digest": format!("sha256:{digest}"), "size": bytes.len()}),
            path,
        ))
    };
    let (layer, layer_path) = blob("layer.v1.tar+gzip", &gzip(&layer)?)?;
    let (config, config_path) = blob("config.v1+json", config.to_string().as_bytes())?;
    let media_type = "application/vnd.oci.image.manifest.v1+json";
    let manifest =
        json!({"schemaVersion": 2, "mediaType": media_type, "config": config, "layers": [layer]});
    let (mut manifest, _) = blob("manifest.v1+json", manifest.to_string().as_bytes())?;

    let name = format!("{REPOSITORY}:{VERSION}");
    manifest["annotations"] =
        json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": VERSION});
    for (file, contents) in [
        ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
        ("index.json", json!({"schemaVersion": 2, "manifests": [manifest]})),
        // For `docker load` and `crane push`.
        (
            "manifest.json",
            json!([{"Config": config_path, "RepoTags": [name], "Layers": [layer_path]}]),
        ),
    ] {
        archive.file(file, contents.to_string().as_bytes())?;
    }
    archive.finish()
}

fn layer(program: &[u8], notices: &str) -> Result<Vec<u8>> {
    // Mozilla's roots, for policies in registries. This machine's own might include a private one.
    let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS
        .iter()
        .map(|der| pem::Pem::new("CERTIFICATE", der.to_vec()));
    let mut layer = Archive::below("");
    for folder in ["etc/", "etc/ssl/", "etc/ssl/certs/", "licenses/", "usr/", "usr/bin/"] {
        layer.folder(folder)?;
    }
    layer.file(
        "etc/ssl/certs/ca-certificates.crt",
        pem::encode_many(&roots.collect::<Vec<_>>()).as_bytes(),
    )?;
    layer.copy("licenses/LICENSE", "LICENSE".as_ref())?;
    layer.file(&format!("licenses/{NOTICES}"), notices.as_bytes())?;
    layer.program("usr/bin/nodeward", program)?;
    layer.finish()
}
