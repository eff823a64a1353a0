//! Builds a Python policy with componentize-py.

use std::fs;
use std::path::Path;

use anyhow::Result;
use nodeward_policies::MODULE;
use nodeward_sandbox::CONTRACT;

use super::tool::Tool;
use super::{SCRATCH, kit, lay_out};

pub fn build(project: &Path, hook: &str) -> Result<Vec<u8>> {
    let tool = Tool {
        name: "componentize-py",
        project,
        install: format!("run `pip install {}`", kit::pip_builder()),
    };
    let [wit, types, built] = lay_out(project, "python", ["wit", "types", MODULE])?;
    let (world, export) =
        (format!("{hook}-policy"), format!("nodeward:policy/{hook}-hook@{CONTRACT}=nodeward_hook"));
    let common = [
        "--quiet",
        "--wit-path",
        &wit,
        "--world",
        &world,
        "--world-module",
        "nodeward",
        "--export-interface-name",
        &export,
    ];
    let build = [
        "componentize",
        "nodeward_hook",
        "--python-path",
        SCRATCH,
        "--python-path",
        ".",
        "--output",
        &built,
    ];
    tool.run(&[&common[..], &build].concat())?;
    let _ = tool.run(&[&common[..], &["bindings", &types]].concat());
    Ok(fs::read(project.join(built))?)
}
