//! Fetches and compiles a version, if the controller's flags allow it.

use std::sync::Arc;

use nodeward_model::reads::{Origin, Reads};
use nodeward_runtime::Client;
use nodeward_runtime::task::{blocking, while_wanted};
use nodeward_sandbox::{Compiled, Guest, Loaded, Sandbox};
use oci_client::Reference;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::module::{ModuleError, is_gzip, sha256};
use crate::signature::Proof;
use crate::source::Source;
use crate::{Allowlist, NotAllowed, NotReady, ReadSpec, Version, gzip, unpack};

/// Fetches and compiles versions, for the controller and for the commands.
#[derive(Clone)]
pub struct Loader {
    pub sandbox: Sandbox,
    pub allowed: Arc<Allowlist>,
    pub nfd_namespace: String,
    pub compile_slots: CompileSlots,
}

/// Limits how many modules are unpacked and compiled at once. Last good versions have slots of
/// their own, so that they never wait behind a candidate.
#[derive(Clone)]
pub struct CompileSlots {
    candidates: Arc<Semaphore>,
    last_good: Arc<Semaphore>,
}

impl Default for CompileSlots {
    fn default() -> Self {
        Self { candidates: Semaphore::new(2).into(), last_good: Semaphore::new(2).into() }
    }
}

impl CompileSlots {
    /// Waits for a slot. A built-in needs none.
    async fn acquire(&self, version: &Version) -> Option<OwnedSemaphorePermit> {
        let queue = match version {
            Version { source: Source::BuiltIn(..), .. } => return None,
            Version { is_last_good: true, .. } => &self.last_good,
            _ => &self.candidates,
        };
        queue.clone().acquire_owned().await.ok()
    }
}

/// A compiled version, which is cheap to load again whenever the objects that it reads change.
pub struct Prepared<H: Guest> {
    compiled: Compiled<H>,
    settings: String,
    pub reads: Vec<ReadSpec>,
    /// The gzipped module, to be stored so that the version outlives its file or its registry.
    pub(crate) copy: Option<Arc<[u8]>>,
    pub(crate) proof: Option<Arc<Proof>>,
}

/// A module, which may be gzipped, with the proof that it was signed if that was checked.
type Fetched = (Arc<[u8]>, Option<Arc<Proof>>);

impl<H: Guest> Prepared<H> {
    /// Has the policy check its settings, with these objects to read. This blocks.
    pub fn load(&self, name: &str, reads: Reads) -> Result<Arc<Loaded<H>>, NotReady> {
        self.load_from(Origin::default(), name, reads)
    }

    /// Loads the policy, and notes which version and lists it came from. This blocks.
    pub(crate) fn load_from(
        &self,
        origin: Origin,
        name: &str,
        reads: Reads,
    ) -> Result<Arc<Loaded<H>>, NotReady> {
        let mut loaded = self.compiled.load(name, &self.settings, reads)?;
        loaded.origin = origin;
        Ok(loaded.into())
    }
}

impl Loader {
    /// Fetches and compiles a version. Dropping the future ends the compiler.
    pub async fn prepare<H: Guest>(&self, version: &Version) -> Result<Arc<Prepared<H>>, NotReady> {
        let reads = self.reads_of(version).map_err(NotReady::refused)?;
        let (bytes, proof) = self.fetch(version).await?;
        let is_elsewhere = matches!(version.source, Source::File(_) | Source::Oci(_));
        let (sandbox, settings) = (self.sandbox.clone(), version.settings.clone());
        let slot = self.compile_slots.acquire(version).await;
        while_wanted(move |is_wanted| {
            let _slot = slot;
            let wasm = unpack(&bytes).map_err(NotReady::refused)?;
            let compiled = sandbox.compile(&wasm, is_wanted)?;
            let copy =
                is_elsewhere.then(|| if is_gzip(&bytes) { bytes } else { gzip(&bytes).into() });
            Ok(Arc::new(Prepared { compiled, settings, reads, copy, proof }))
        })
        .await
    }

    /// Returns what a version reads, including the defaults of `nfd`, provided that all of it is
    /// allowed.
    pub fn reads_of(&self, version: &Version) -> Result<Vec<ReadSpec>, NotAllowed> {
        let mut reads = version.reads.clone();
        let mut restricted = reads.iter().filter(|spec| !self.is_nfd_kind(spec));
        restricted.try_for_each(|spec| self.allowed.check_read(spec))?;
        if matches!(version.source, Source::BuiltIn("nfd", _)) {
            let defaults = ReadSpec::of_nfd(&self.nfd_namespace).into_iter();
            reads.extend(
                defaults.filter(|it| version.reads.iter().all(|spec| spec.name != it.name)),
            );
        }
        Ok(reads)
    }

    fn is_nfd_kind(&self, spec: &ReadSpec) -> bool {
        ReadSpec::of_nfd(&self.nfd_namespace).iter().any(|it| it.kind() == spec.kind())
    }

    /// Returns the module from its stored copy, or else from its source. Anyone who may write
    /// ConfigMaps can forge a record, so a copy is also checked against the keys and the allowed
    /// registries.
    async fn fetch(&self, version: &Version) -> Result<Fetched, NotReady> {
        let bytes = match (&version.source, &version.copy) {
            (Source::BuiltIn(_, wasm), _) => (*wasm).into(),
            (Source::Oci(reference), _) => return self.fetch_artifact(reference, version).await,
            _ if self.allowed.keys.is_some() && !version.is_local => {
                return Err(NotReady::refused(NotAllowed::UnsignedSource));
            }
            (Source::Inline(bytes), _) | (Source::File(_), Some(bytes)) => bytes.clone(),
            (Source::File(path), None) => {
                let (allowed, path, wanted) =
                    (self.allowed.clone(), path.clone(), version.module_id.clone());
                let read = blocking(move || match allowed.read_file(&path)? {
                    bytes if wanted.is_none_or(|wanted| wanted == sha256(&bytes)) => {
                        Ok(bytes.into())
                    }
                    _ => Err(NotReady::waiting(ModuleError::FileChanged(path))),
                });
                read.await?
            }
        };
        Ok((bytes, None))
    }

    async fn fetch_artifact(
        &self,
        reference: &Reference,
        version: &Version,
    ) -> Result<Fetched, NotReady> {
        let Allowlist { registries, keys, .. } = &*self.allowed;
        registries.protocol(reference).map_err(NotReady::refused)?;
        if let Some(copy) = &version.copy {
            let stored = (copy.clone(), version.proof.clone());
            if self.is_trusted(reference, stored.clone()).await {
                return Ok(stored);
            }
        }
        let (bytes, proof) = registries.pull(reference, keys.as_ref()).await?;
        let pulled = (bytes.into(), proof.map(Arc::new));
        match self.is_trusted(reference, pulled.clone()).await {
            true => Ok(pulled),
            false => Err(NotReady::Waiting(format!(
                "what the registry sent for {reference} is not what was signed"
            ))),
        }
    }

    /// Whether there are no keys, or the module is that of this artifact and one of them has signed it.
    async fn is_trusted(&self, reference: &Reference, (module, proof): Fetched) -> bool {
        let Some(keys) = self.allowed.keys.clone() else { return true };
        let digest = reference.digest().unwrap_or_default().to_owned();
        blocking(move || proof.is_some_and(|proof| proof.holds(&digest, &module, &keys))).await
    }
}

impl Version {
    /// Returns this version with the copy of its module, if that is stored in parts. Should those
    /// be damaged or out of reach, the module is still fetched from its source.
    pub async fn with_stored_copy(&self, client: &Client, namespace: &str) -> Self {
        let mut version = self.clone();
        if let (Some(parts), None) = (&self.parts, &self.copy) {
            match parts.read(client, namespace).await {
                Ok(Some(copy)) => version.copy = Some(copy),
                Ok(None) => {
                    tracing::warn!("the ConfigMaps {}* are incomplete or damaged", parts.prefix)
                }
                Err(error) => tracing::warn!("{error}"),
            }
        }
        version
    }
}
