//! Builds a JavaScript policy with componentize-js.

use std::fs;
use std::path::Path;

use anyhow::Result;
use heck::ToLowerCamelCase;
use nodeward_policies::MODULE;

use super::tool::Tool;
use super::{kit, lay_out};

pub fn build(project: &Path, hook: &str) -> Result<Vec<u8>> {
    let (world, tool) = (format!("{hook}-policy"), |name| Tool {
        name,
        project,
        install: "run `npm install`".into(),
    });
    let [wit, entry, types, built] = lay_out(project, "js", ["wit", "hook.js", "types", MODULE])?;
    let glue = fs::read_to_string(project.join(&entry))?;
    let name = format!("{hook}-hook").to_lower_camel_case();
    kit::write(&project.join(&entry), format!("{glue}export {{ hook as {name} }};\n"))?;
    tool("componentize-js").run(&[
        &entry,
        "--wit",
        &wit,
        "--world-name",
        &world,
        "--out",
        &built,
        "--disable",
        "http",
        "fetch-event",
    ])?;
    // The type definitions only help editors, so a failure to generate them is ignored.
    let _ = tool("jco").run(&[
        "guest-types",
        &wit,
        "--quiet",
        "--world-name",
        &world,
        "--out-dir",
        &types,
    ]);
    Ok(fs::read(project.join(built))?)
}
