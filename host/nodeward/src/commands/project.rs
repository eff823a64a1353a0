//! Reads a policy from a project's folder, a module file or the name of a built-in policy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use nodeward_jobs::JobHook;
use nodeward_jobs::flags::object_name;
use nodeward_model::policy::Hook;
use nodeward_model::text::joined;
use nodeward_output as output;
use nodeward_policies::{
    MAX_STORED_BYTES, MODULE, PolicyObject, READS, SETTINGS, SOURCE, read_file, unpack, yaml,
};
use nodeward_runtime::text_file::read_text;
use nodeward_sandbox::{BuiltIn, ComponentInterface};
use serde::Deserialize;
use serde_json::Value;

use super::case::Case;
use crate::jobs::{for_each_hook, hook_names};

#[derive(Clone, clap::Args)]
pub struct ProjectArgs {
    /// The policy's name [default: the project's, or the file's]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    name: Option<String>,
    /// The hook to answer, for a module that answers several [default: for builtin:cel, the one that the settings are for]
    #[arg(long, value_parser = hook_names())]
    hook: Option<String>,
    /// In place of the project's settings.yaml, or - for standard input
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// In place of the project's reads.yaml
    #[arg(long, value_name = "FILE")]
    reads: Option<PathBuf>,
}

/// A project's `plugin.yaml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    pub hook: String,
    pub language: Language,
}

/// The languages that a policy's project can be written in.
#[derive(Clone, Copy, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Rust,
    Go,
    Js,
    Python,
}

/// A policy that was given on the command line, with its module and its settings.
pub struct Project {
    pub name: String,
    pub hook: String,
    pub wasm: Vec<u8>,
    /// The text entries of the policy's ConfigMap. There is a `source` entry only for a built-in
    /// policy.
    pub data: BTreeMap<String, String>,
    /// The folder in which `plugin test` looks for `cases`.
    pub folder: PathBuf,
    args: ProjectArgs,
}

impl Manifest {
    pub const FILE: &str = "plugin.yaml";

    /// Derives a policy's name from the name of its folder or its file.
    pub fn name_after(path: &Path) -> Result<String> {
        let whole = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let name = whole
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase()
            .replace(['_', ' '], "-");
        let name = name.trim_end_matches(".gz").trim_end_matches(".wasm");
        object_name(name)
            .map_err(|_| anyhow!("{name:?} will not do as a policy's name; give one with --name"))
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(Self::FILE);
        ensure!(
            path.exists(),
            "{} is not a policy's project: it has no {}; make one with `nodeward plugin new`",
            folder.display(),
            Self::FILE
        );
        let read = || {
            let manifest: Self = yaml::document(&read_text(&path)?, MAX_STORED_BYTES)
                .map_err(|why| anyhow!(why))?
                .context("it is empty")?;
            object_name(&manifest.name).map_err(|why| anyhow!("name: {why}"))?;
            crate::jobs::with_hook!(manifest.hook.as_str(), _H => Ok(()))?;
            anyhow::Ok(manifest)
        };
        read().with_context(|| path.display().to_string())
    }
}

impl Project {
    /// Reads and decompresses the module of a project's folder, a file or `builtin:NAME`.
    pub fn module(path: &Path) -> Result<Vec<u8>> {
        if let Some(name) = built_in(path) {
            return BuiltIn::named(name)
                .map(|built_in| built_in.wasm.to_vec())
                .with_context(|| format!("there is no built-in policy named {name:?}"));
        }
        let file = if path.is_dir() { path.join(MODULE) } else { path.into() };
        if path.is_dir() && !file.exists() {
            Manifest::read(path)?;
            anyhow::bail!("there is no {} yet; run `nodeward plugin build`", file.display());
        }
        if let Some(source) = path.is_dir().then(|| newer_source(path, &file)).flatten() {
            output::warn(&format!(
                "{} is newer than {MODULE}; run `nodeward plugin build`",
                source.display()
            ));
        }
        let bytes = read_file(&file).map_err(|why| anyhow!(why))?;
        unpack(&bytes).map_err(|why| anyhow!("{}: {why}", file.display()))
    }

    /// Reads a policy with its settings. The path of a file named `plugin.wasm` is treated as the
    /// project that contains the file.
    pub fn open(path: &Path, args: &ProjectArgs) -> Result<Self> {
        let wasm = Self::module(path)?;
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        let is_project = path.is_dir() || path.ends_with(MODULE);

        let mut data = BTreeMap::from_iter(
            built_in(path).map(|name| (SOURCE.into(), format!("builtin:{name}"))),
        );
        for (key, given) in [(SETTINGS, &args.settings), (READS, &args.reads)] {
            if let Some(file) = given
                .clone()
                .or_else(|| Some(folder.join(key)).filter(|file| is_project && file.exists()))
            {
                data.insert(
                    key.into(),
                    read_text(&file).with_context(|| file.display().to_string())?,
                );
            }
        }
        // A file with the wrong extension is an error, because ignoring it would silently run the
        // policy with its defaults.
        for key in
            [SETTINGS, READS].into_iter().filter(|key| is_project && !data.contains_key(*key))
        {
            let mut misnamed =
                ["yml", "json"].map(|it| folder.join(key).with_extension(it)).into_iter();
            if let Some(wrong) = misnamed.find(|file| file.exists()) {
                anyhow::bail!("{} should be named {key}", wrong.display());
            }
        }
        let manifest = (is_project && folder.join(Manifest::FILE).exists())
            .then(|| Manifest::read(folder))
            .transpose()?;
        let given =
            args.name.clone().or(manifest.map(|it| it.name)).or(built_in(path).map(Into::into));
        let named_after = if is_project { folder.join(".") } else { path.into() };
        let name = given.map_or_else(|| Manifest::name_after(&named_after), Ok)?;
        let hook = choose_hook(&wasm, args.hook.as_deref(), data.get(SETTINGS));
        let hook = hook.with_context(|| path.display().to_string())?;
        Ok(Self { name, hook, wasm, data, folder: folder.into(), args: args.clone() })
    }

    /// Returns the policy as if it had been read from a ConfigMap. A case overrides the project's
    /// files, and flags override both.
    pub fn object(&self, case: &Case) -> PolicyObject {
        let mut data = self.data.clone();
        let settings = case.settings.as_ref().filter(|_| self.args.settings.is_none());
        data.extend(settings.map(|it| (SETTINGS.into(), it.to_string())));
        let reads = case.reads.as_ref().filter(|_| self.args.reads.is_none());
        data.extend(reads.map(|it| (READS.into(), serde_json::json!(it).to_string())));
        let name = case.policy.as_ref().filter(|_| self.args.name.is_none()).unwrap_or(&self.name);
        let module = (!data.contains_key(SOURCE)).then_some(&self.wasm[..]);
        PolicyObject::local(name, &self.hook, data, module)
    }
}

/// Returns the hook that is asked for, or else the module's only one, or else the one that the
/// settings of `builtin:cel` are for.
fn choose_hook(wasm: &[u8], given: Option<&str>, settings: Option<&String>) -> Result<String> {
    let interface = ComponentInterface::read(wasm)?;
    let (first, _) = interface.hook()?;
    if let Some(hook) = given.or((interface.hooks().count() == 1).then_some(first)) {
        return Ok(hook.into());
    }
    let settings = yaml::document::<Value>(settings.map_or("", String::as_str), MAX_STORED_BYTES);
    let settings = settings.context(SETTINGS)?.unwrap_or_default();
    for_each_hook!(H => if H::CEL_KEYS.iter().any(|key| settings.get(key).is_some()) {
        return Ok(H::NAME.into());
    });
    let hooks = joined(interface.hooks().map(|(hook, _)| hook));
    anyhow::bail!(
        "it answers several hooks, and no --settings say which is meant; pass --hook with one of {hooks}"
    )
}

fn built_in(path: &Path) -> Option<&str> {
    path.to_str()?.strip_prefix("builtin:")
}

/// Returns a source file that was edited after the module was built, if there is one.
fn newer_source(folder: &Path, module: &Path) -> Option<PathBuf> {
    let built = module.metadata().ok()?.modified().ok()?;
    let files = [folder.into(), folder.join("src")]
        .into_iter()
        .flat_map(|folder: PathBuf| folder.read_dir().into_iter().flatten());
    files.flatten().map(|entry| entry.path()).find(|file| {
        file.extension().is_some_and(|it| ["rs", "go", "js", "py"].iter().any(|code| it == *code))
            && file.metadata().and_then(|it| it.modified()).is_ok_and(|edited| edited > built)
    })
}
