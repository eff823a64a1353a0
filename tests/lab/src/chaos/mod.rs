//! All four jobs at once, under faults and edits that a seed chooses.
//!
//! The seed fixes what is done and in which order, but not how that falls against the controllers' own work.

mod edits;
mod faults;
mod world;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use crate::{ControlPlane, Lab};
use world::World;

const SAMPLES: usize = 12;

/// What the replica that is never killed was using.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub after: Duration,
    pub memory_bytes: u64,
    pub descriptors: usize,
    pub threads: u64,
}

/// Printed if the run fails.
struct History {
    seed: u64,
    steps: Vec<String>,
}

/// Panics if a guarantee is broken at any event, or if things do not settle once the faults have stopped.
pub async fn run(nodeward: &Path, seed: u64, steps: usize) -> Result<Vec<Sample>> {
    let lab = Lab::on(ControlPlane::start_restartable().await?, nodeward).await?;
    let (mut world, mut random) = (World::build(&lab).await?, Rng::with_seed(seed));
    let (mut history, mut samples) = (History { seed, steps: Vec::new() }, Vec::new());
    let began = Instant::now();
    for step in 1..=steps {
        // A step's own choices must not depend on how many an earlier one made.
        let mut choices = random.fork();
        let what = match random.u8(..5) {
            0 | 1 => world.strike(&mut choices).await,
            _ => world.edit(&mut choices).await,
        };
        history.steps.push(format!("{step:>5} {:>8.1}s  {what}", began.elapsed().as_secs_f64()));
        tokio::time::sleep(Duration::from_millis(random.u64(..800))).await;
        world.tend().await;
        assert_eq!(lab.violations_so_far(), [""; 0]);
        if step % steps.div_ceil(SAMPLES) == 0 {
            samples.push(world.sample(began.elapsed())?);
        }
    }
    history.steps.push("the faults stop".into());
    world.settle().await;
    assert_eq!(lab.violations().await, [""; 0]);
    Ok(samples)
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the history of seed {}\n{}", self.seed, self.steps.join("\n"));
        }
    }
}
