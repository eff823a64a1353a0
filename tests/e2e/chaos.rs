//! A short run of `cargo xtask chaos`.

use crate::support::*;

#[test]
fn a_minute_of_chaos_breaks_no_guarantee_and_then_everything_settles() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let samples = runtime.block_on(nodeward_lab::chaos::run(NODEWARD.as_ref(), 1, 100)).unwrap();
    assert!(samples.iter().all(|sample| sample.descriptors < 200), "{samples:?}");
}
