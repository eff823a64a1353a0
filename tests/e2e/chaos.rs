//! A short run of `cargo xtask chaos`.

use nodeward_lab::chaos::{self, Length, STEPS_FOR_EVERY_MISHAP};

use crate::support::*;

#[test]
fn chaos_that_meets_every_mishap_breaks_no_guarantee_and_then_everything_settles() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let seed = std::env::var("NODEWARD_SEED").map_or(1, |seed| seed.parse().unwrap());
    let length = Length::Steps(STEPS_FOR_EVERY_MISHAP);
    let samples = runtime.block_on(chaos::run(&program(), seed, length)).unwrap();
    assert!(samples.iter().all(|sample| sample.descriptors < 200), "{samples:?}");
}
