//! Packs a release. `cargo xtask dist` runs it in the checkout, with a program that needs no libraries.

mod archive;
mod image;
mod notices;

use std::env::{self, consts};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use anyhow::{Result, bail, ensure};

use archive::{Archive, gzip, sha256};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The name of the file of licence notices, in the archive and in the image.
const NOTICES: &str = "THIRD-PARTY-NOTICES";

fn main() -> Result<()> {
    let args: Vec<PathBuf> = env::args_os().skip(1).map(Into::into).collect();
    let [program, folder] = &args[..] else { bail!("usage: nodeward-dist PROGRAM FOLDER") };
    let (bytes, platform) = (fs::read(program)?, format!("{}-{}", consts::ARCH, consts::OS));
    let notices = notices::collect()?;
    // Each of the two compresses the program, which is most of the work.
    let (archive, image) = thread::scope(|scope| {
        let image = scope.spawn(|| image::build(&bytes, &notices));
        (release_archive(program, &bytes, &notices), image.join().expect("it returns its errors"))
    });
    let files = [
        (format!("nodeward-{VERSION}-{platform}.tar.gz"), archive?),
        (format!("nodeward-{VERSION}-image.tar"), image?),
        (format!("nodeward-{VERSION}.tgz"), chart()?),
        ("install.yaml".into(), fs::read("deploy/install.yaml")?),
        ("compatible-crds.yaml".into(), fs::read("deploy/compatible-crds.yaml")?),
    ];

    fs::create_dir_all(folder)?;
    let mut sums = String::new();
    for (name, contents) in &files {
        fs::write(folder.join(name), contents)?;
        sums += &format!("{}  {name}\n", sha256(contents));
        println!("{:>8} KB  {}", contents.len().div_ceil(1000), folder.join(name).display());
    }
    Ok(fs::write(folder.join("SHA256SUMS"), sums)?)
}

fn release_archive(program: &Path, bytes: &[u8], notices: &str) -> Result<Vec<u8>> {
    let mut archive = Archive::below(&format!("nodeward-{VERSION}/"));
    archive.program("nodeward", bytes)?;
    archive.file(NOTICES, notices.as_bytes())?;
    archive.link("kubectl-nodeward", "nodeward")?;
    for (shell, name) in
        [("bash", "nodeward.bash"), ("zsh", "_nodeward"), ("fish", "nodeward.fish")]
    {
        let output = Command::new(program).args(["completion", shell]).output()?;
        ensure!(output.status.success(), "`nodeward completion {shell}` failed");
        archive.file(&format!("completions/{name}"), &output.stdout)?;
    }
    for name in ["LICENSE", "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs", "deploy/chart"]
    {
        archive.copy(name, name.as_ref())?;
    }
    gzip(&archive.finish()?)
}

/// What `helm package` would make.
fn chart() -> Result<Vec<u8>> {
    let mut archive = Archive::below("");
    archive.copy("nodeward", "deploy/chart".as_ref())?;
    gzip(&archive.finish()?)
}
