//! What the controller's flags allow policies to read, and where their modules may come from.

use std::path::{Component, Path, PathBuf};

use nodeward_model::names::is_dns_subdomain;

use crate::module::ModuleError;
use crate::signature::PublicKeys;
use crate::{NotReady, ReadSpec, Registries, read_file};

/// Where policies may be loaded from, and which kinds of object they may read, as the controller's
/// `--allow-*` flags and `--policy-keys` say. A field that is None restricts nothing, as for a
/// command that has no controller to go by.
#[derive(Clone, Debug, Default)]
pub struct Allowlist {
    /// The kinds that may be read, beyond those of the built-in `nfd`. One that begins with a
    /// namespace and a slash may be read only there.
    pub reads: Option<Vec<String>>,
    /// The folders that a `file://` source may point into.
    pub folders: Option<Vec<PathBuf>>,
    pub registries: Registries,
    /// With keys, only built-ins and artifacts that one of them has signed may run.
    pub keys: Option<PublicKeys>,
}

/// Why the controller does not load a version that is valid in itself.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotAllowed {
    #[error("it reads {0}, which is not among the controller's --allow-reads")]
    Read(String),
    #[error("source file://{} is not in a folder of the controller's --allow-files", .0.display())]
    File(PathBuf),
    #[error(
        "the controller has --policy-keys, so source must be a built-in or a signed oci:// artifact"
    )]
    UnsignedSource,
}

/// Checks an entry of `--allow-reads`.
pub fn allowed_kind(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let (namespace, kind) = text.split_once('/').unwrap_or(("any", text));
    match kind {
        "secrets" => Err("no policy may read Secrets"),
        _ if is_dns_subdomain(kind) && is_dns_subdomain(namespace) && !namespace.contains('.') => {
            Ok(text.into())
        }
        _ => Err(
            "give a resource and its group, such as cephclusters.ceph.rook.io, or one in a namespace, such as team-a/configmaps",
        ),
    }
}

/// Checks an entry of `--allow-files`.
pub fn allowed_folder(text: &str) -> Result<String, &'static str> {
    Path::new(text)
        .is_absolute()
        .then(|| text.into())
        .ok_or("give the whole path of a folder, such as /policies")
}

impl Allowlist {
    pub(crate) fn check_read(&self, spec: &ReadSpec) -> Result<(), NotAllowed> {
        let (kind, namespace) = (spec.kind(), &spec.namespace);
        match &self.reads {
            Some(all) if !all.contains(&kind) && !all.contains(&format!("{namespace}/{kind}")) => {
                let is_limited = all.iter().any(|it| it.ends_with(&format!("/{kind}")));
                Err(NotAllowed::Read(match &**namespace {
                    _ if !is_limited => kind,
                    "" => format!("{kind} in every namespace"),
                    _ => format!("{namespace}/{kind}"),
                }))
            }
            _ => Ok(()),
        }
    }

    /// Reads a module from a file in an allowed folder. The path is checked as it is written, so
    /// that no error tells of other files, and again once its links are followed. This blocks.
    pub(crate) fn read_file(&self, path: &Path) -> Result<Vec<u8>, NotReady> {
        let Some(folders) = &self.folders else {
            return read_file(path).map_err(NotReady::waiting);
        };
        let refusal = || NotReady::refused(NotAllowed::File(path.into()));
        let goes_up = path.components().any(|part| part == Component::ParentDir);
        if goes_up || !folders.iter().any(|folder| path.starts_with(folder)) {
            return Err(refusal());
        }
        let real = path.canonicalize();
        let real = real
            .map_err(|cause| NotReady::waiting(ModuleError::File { path: path.into(), cause }))?;
        if !folders
            .iter()
            .flat_map(|folder| folder.canonicalize())
            .any(|folder| real.starts_with(folder))
        {
            return Err(refusal());
        }
        read_file(&real).map_err(NotReady::waiting)
    }
}
