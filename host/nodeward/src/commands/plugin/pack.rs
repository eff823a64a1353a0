//! `nodeward plugin pack`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::ByteString;
use nodeward_api::HOOK_LABEL;
use nodeward_output as output;
use nodeward_policies::{MAX_STORED_BYTES, MODE, MODULE_GZ, SOURCE, gzip};
use nodeward_sandbox::Guest;
use serde_json::{Value, json};

use crate::commands::case::Case;
use crate::commands::project::{Project, ProjectArgs};
use crate::flags::{Connection, SandboxArgs};
use crate::jobs::with_hook;

/// The limit on the total size of an object's annotations. It matters because a client-side
/// `kubectl apply` copies the whole object into an annotation.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// Print a policy's ConfigMap, ready to apply
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward plugin pack --mode shadow | kubectl apply -f -
  nodeward plugin pack --push registry.example.com/policies/mine | kubectl apply -f -")]
pub struct Args {
    /// A project's folder, a module, or builtin:NAME
    #[arg(default_value = ".")]
    path: PathBuf,
    /// What the policy is to do
    #[arg(long, value_name = "MODE", default_value = "enforce", value_parser = ["enforce", "shadow", "off"])]
    mode: String,
    /// Push the module to this OCI repository, and name it there by its digest
    #[arg(long, value_name = "HOST/PATH[:TAG]")]
    push: Option<String>,
    /// How to print it
    #[arg(long, short, value_name = "FORMAT", default_value = "yaml", value_parser = ["yaml", "json"])]
    output: String,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let project = Project::open(&args.path, &args.project)?;
    let mut data = project.data.clone();
    data.insert(MODE.into(), args.mode.clone());
    let module = (args.push.is_none() && !data.contains_key(SOURCE)).then(|| gzip(&project.wasm));

    let size = module
        .iter()
        .map(Vec::len)
        .chain(data.iter().map(|(key, text)| key.len() + text.len()))
        .sum::<usize>();
    ensure!(
        size + MODULE_GZ.len() <= MAX_STORED_BYTES,
        "the ConfigMap would hold {}, and the limit is 1 MiB. It needs a registry: pass --push HOST/PATH, and give the controller --allow-registries",
        output::bytes(size)
    );
    with_hook!(project.hook.as_str(), H => check::<H>(&project, &args.sandbox).await)
        .with_context(|| format!("the controller would refuse policy {}", project.name))?;
    if let Some(reference) = &args.push {
        let source = args.sandbox.registries(None).push(reference, &project.wasm).await;
        data.insert(SOURCE.into(), source.map_err(|why| anyhow!(why))?);
    }

    let mut config_map = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": project.name, "namespace": connection.namespace(None), "labels": {HOOK_LABEL: project.hook}},
        "data": data,
    });
    if let Some(module) = module {
        config_map["binaryData"] = json!({MODULE_GZ: ByteString(module)});
    }
    if config_map.to_string().len() + 1024 > MAX_ANNOTATION_BYTES {
        eprintln!(
            "note: at {} it is too large for a plain apply; use `kubectl apply --server-side`",
            output::bytes(size)
        );
    }
    output::write(&if args.output == "json" {
        serde_json::to_string_pretty(&config_map)?
    } else {
        yaml(&config_map)?
    })?;
    Ok(())
}

/// Checks that the policy compiles and loads. The objects that it reads are in the cluster, so it
/// is loaded without them, and a failure to load is only a warning if it reads any.
async fn check<H: Guest>(project: &Project, args: &SandboxArgs) -> Result<()> {
    let object = project.object(&Case::default());
    let version = object.version_for::<H>().map_err(|why| anyhow!(why))?;
    let prepared = args
        .loader(args.sandbox()?, None, "default")
        .prepare::<H>(version)
        .await
        .map_err(|why| anyhow!("{why}"))?;
    let reads = prepared.reads.iter().map(|spec| (spec.name.clone(), Vec::new())).collect();
    match prepared.load(&project.name, reads) {
        Err(why) if prepared.reads.is_empty() => return Err(anyhow!("{why}")),
        Err(why) => output::warn(&format!("with nothing to read, it does not load: {why}")),
        Ok(_) => {}
    }
    Ok(())
}

/// Formats the ConfigMap as YAML. The module comes last and on one line, so that the rest is easy
/// to read.
fn yaml(config_map: &Value) -> Result<String> {
    // kubectl refuses a block that begins with a tab, so such a file must be quoted.
    let files = config_map["data"].as_object().into_iter().flat_map(|data| data.values());
    let prefer_block_scalars =
        !files.filter_map(Value::as_str).any(|it| it.trim_start_matches('\n').starts_with('\t'));
    let part = |field: &str| {
        let options = serde_saphyr::ser_options! { prefer_block_scalars: prefer_block_scalars };
        serde_saphyr::to_string_with_options(&json!({field: config_map[field]}), options)
    };
    let mut yaml = ["apiVersion", "kind", "metadata", "data"]
        .into_iter()
        .map(part)
        .collect::<Result<String, _>>()?;
    yaml.extend(
        config_map["binaryData"]
            .get(MODULE_GZ)
            .map(|base64| format!("binaryData:\n  {MODULE_GZ}: {base64}\n")),
    );
    Ok(yaml)
}
