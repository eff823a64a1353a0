//! Downloads one conda-forge package, checks its hash, and unpacks it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use ureq::tls::{RootCerts, TlsConfig};

const ATTEMPTS: u32 = 3;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [file, sha256, destination] = args.as_slice() else {
        bail!("usage: nodeward-fetch FILE SHA256 DIRECTORY");
    };
    let destination = PathBuf::from(destination);
    fs::create_dir_all(&destination)?;
    #[expect(deprecated, reason = "ring builds quickly, and it is the hash that we trust")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let config = ChannelConfig::default_with_root_dir(destination.clone());
    let url =
        Channel::from_str("conda-forge", &config)?.platform_url(Subdir::Linux64).join(file)?;
    let archive = destination.join(file);
    for attempt in 1..=ATTEMPTS {
        match download(url.as_str(), file, &archive) {
            Ok(()) => break,
            Err(error) if attempt < ATTEMPTS => eprintln!("  {file}: {error:#}; trying again"),
            Err(error) => return Err(error.context(format!("downloading {url}"))),
        }
    }

    let digest = rattler_digest::compute_file_digest::<rattler_digest::Sha256>(&archive)?;
    let found = hex::encode(digest);
    ensure!(found == *sha256, "{file} has SHA-256 {found}, not the pinned {sha256}");

    eprintln!("  {file}: unpacking");
    unpack(&archive, &destination).with_context(|| format!("unpacking {file}"))?;
    Ok(fs::remove_file(archive)?)
}

fn download(url: &str, name: &str, to: &Path) -> Result<()> {
    let agent = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_global(Some(Duration::from_secs(30 * 60)))
        .build()
        .new_agent();
    let body = agent.get(url).call()?.into_body();
    let total = body.content_length().unwrap_or(0).max(1);
    let (mut body, mut file) = (body.into_reader(), File::create(to)?);

    let mut buffer = vec![0; 1 << 16];
    let (mut done, mut shown) = (0, 0);
    loop {
        let read = body.read(&mut buffer)?;
        if read == 0 {
            return Ok(());
        }
        file.write_all(&buffer[..read])?;
        done += read as u64;
        let quarters = (done * 4 / total).min(4);
        if quarters > shown {
            shown = quarters;
            eprintln!("  {name}: {}% of {} MB", quarters * 25, total / 1_000_000);
        }
    }
}

/// A package is a `.tar.bz2`, or a zip named `.conda` whose payload is a `pkg-*.tar.zst`.
fn unpack(archive: &Path, to: &Path) -> Result<()> {
    let file = File::open(archive)?;
    if archive.extension().is_some_and(|extension| extension == "bz2") {
        return Ok(tar::Archive::new(bzip2::read::BzDecoder::new(file)).unpack(to)?);
    }
    let mut zip = zip::ZipArchive::new(file)?;
    let payload = zip.file_names().find(|name| name.starts_with("pkg-")).context("no payload")?;
    let payload = payload.to_owned();
    Ok(tar::Archive::new(zstd::Decoder::new(zip.by_name(&payload)?)?).unpack(to)?)
}
