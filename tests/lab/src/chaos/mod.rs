//! All the jobs at once, under faults, edits and mishaps that a seed chooses.
//!
//! The seed fixes what is done and in which order, but not how that falls against the controllers' own work.

mod absences;
mod edits;
mod ending;
mod faults;
mod history;
mod mishaps;
mod tools;
mod work;
mod world;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use crate::{ControlPlane, Lab};
use mishaps::MISHAPS;
use world::World;

const SAMPLES: usize = 12;

/// One step in this many is a mishap.
const MISHAP_EVERY: usize = 4;

/// A run of this many steps meets every mishap once.
pub const STEPS_FOR_EVERY_MISHAP: usize = MISHAP_EVERY * MISHAPS.len();

/// How long a run goes on before it lets things settle.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    Steps(usize),
    Time(Duration),
}

impl Length {
    /// How much of the run is over, as a share of 1.
    fn progress(self, steps: usize, elapsed: Duration) -> f64 {
        match self {
            Self::Steps(all) => steps as f64 / all as f64,
            Self::Time(all) => elapsed.div_duration_f64(all),
        }
    }
}

/// What the replica that is never killed was using.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub after: Duration,
    pub memory_bytes: u64,
    pub descriptors: usize,
    pub threads: u64,
}

/// Panics if a guarantee is broken at any event, or if things do not settle once the faults have stopped.
pub async fn run(nodeward: &Path, seed: u64, length: Length) -> Result<Vec<Sample>> {
    let lab = Lab::on(ControlPlane::start_restartable().await?, nodeward).await?;
    let (mut world, mut random) = (World::build(&lab, seed).await?, Rng::with_seed(seed));
    let (mut mishaps, mut samples) = (MISHAPS, Vec::new());
    let began = Instant::now();
    for step in 0.. {
        if step % STEPS_FOR_EVERY_MISHAP == 0 {
            random.shuffle(&mut mishaps);
        }
        // A step's own choices must not depend on how many an earlier one made.
        let mut choices = random.fork();
        let what = if step % MISHAP_EVERY == 0 {
            world.suffer(mishaps[step / MISHAP_EVERY % mishaps.len()], &mut choices).await
        } else if random.u8(..3) == 0 {
            world.strike(&mut choices).await
        } else {
            world.edit(&mut choices).await
        };
        world.history.note(format!("{step:>5}  {what}"));
        tokio::time::sleep(Duration::from_millis(random.u64(..800))).await;
        world.tend().await;

        let progress = length.progress(step + 1, began.elapsed());
        if progress * SAMPLES as f64 >= (samples.len() + 1) as f64 {
            let sample = world.sample(began.elapsed())?;
            world.history.note(format!("{sample:?}"));
            samples.push(sample);
        }
        if progress >= 1.0 {
            break;
        }
    }
    world.history.note("the faults stop".into());
    world.settle().await;
    assert_eq!(lab.violations().await, [""; 0]);
    Ok(samples)
}
