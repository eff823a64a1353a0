//! What `cargo xtask dist` has made, and what `cargo install` makes, as a user would get them.

mod cluster;
mod programs;

use std::path::PathBuf;

use nodeward_lab::Lab;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A file of the release, such as `-image.tar`.
fn released(ending: &str) -> PathBuf {
    let target = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("dist");
    let file = target.join(format!("nodeward-{VERSION}{ending}"));
    assert!(file.exists(), "there is no {}; run `cargo xtask dist`", file.display());
    file
}

fn scenario(program: PathBuf, test: impl AsyncFnOnce(&Lab)) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let lab = Lab::start(program).await.unwrap();
        test(&lab).await;
        assert_eq!(lab.violations().await, [""; 0]);
    });
}
