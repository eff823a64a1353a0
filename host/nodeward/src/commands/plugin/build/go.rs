//! Builds a Go policy with the stock toolchain. Go makes a WASI preview 1 module, which an adapter
//! turns into a component.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use nodeward_policies::MODULE;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wit_bindgen_core::Files;
use wit_bindgen_go::{Format, Opts};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::{Resolve, WorldId};

use super::tool::Tool;
use super::{SCRATCH, kit, lay_out};

/// The name of the Go module that holds the bindings and the glue.
const SDK: &str = "nodeward.io/sdk";

pub fn build(project: &Path, hook: &str) -> Result<Vec<u8>> {
    let (resolve, world) = write_sdk(project, hook)?;
    let built = project.join(SCRATCH).join(MODULE);
    Tool { name: "go", project, install: "install Go 1.25 or later".into() }.run_with(|go| {
        go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("GOWORK", "off")]);
        go.args(["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false"]);
        // The bindings allocate through a function that Go's runtime does not export.
        go.arg("-ldflags=-checklinkname=0 -s -w").arg("-o").arg(&built)
    })?;
    let mut module = fs::read(&built).with_context(|| built.display().to_string())?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    let mut encoder = ComponentEncoder::default();
    let encoded = encoder
        .module(&module)
        .and_then(|encoder| encoder.adapter(ADAPTER_NAME, ADAPTER)?.validate(true).encode());
    encoded.context("making a component of the module; the code must call policy.Export in init")
}

/// Writes the Go modules that the project's go.mod refers to, and returns the hook's world.
pub fn write_sdk(project: &Path, hook: &str) -> Result<(Resolve, WorldId)> {
    let [wit, sdk, runtime] =
        lay_out(project, "go", ["wit", "sdk", "runtime"])?.map(|path| project.join(path));
    kit::unpack(&kit::GO_RUNTIME, &runtime)?;

    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_dir(wit)?;
    let world = resolve.select_world(&[package], Some(&format!("{hook}-policy")))?;
    let mut files = Files::default();
    let options = Opts { pkg_name: Some(SDK.into()), format: Format::False, ..Opts::default() };
    options.build().generate(&mut resolve.clone(), world, &mut files)?;

    // Authors import `drain` in place of `nodeward_policy_drain`, and one glue serves every hook.
    let exported = format!("nodeward_policy_{}_hook", hook.replace('-', "_"));
    let shorten = |text: &str| text.replace(&exported, "hook").replace("nodeward_policy_", "");
    for (name, contents) in files.iter() {
        kit::write(&sdk.join(shorten(name)), shorten(str::from_utf8(contents)?))?;
    }
    Ok((resolve, world))
}
