//! `cargo xtask chaos`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Parser;
use nodeward_lab::chaos::{self, Length, Sample};

#[derive(Parser)]
#[command(bin_name = "cargo xtask chaos")]
struct Args {
    /// Chooses the faults, edits and mishaps [default: a random seed]
    #[arg(long)]
    seed: Option<u64>,
    /// The number of faults, edits and mishaps. Each takes about half a second
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
    /// Run for this many minutes, in place of a number of steps
    #[arg(long, conflicts_with = "steps", value_parser = clap::value_parser!(u32).range(1..))]
    minutes: Option<u32>,
    #[arg(long, hide = true)]
    nodeward: PathBuf,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Args { seed, steps, minutes, nodeward } = Args::parse();
    let seed = seed.unwrap_or_else(|| fastrand::u64(..));
    let (length, how_long) = match minutes {
        Some(minutes) => {
            (Length::Time(Duration::from_secs(60) * minutes), format!("{minutes} minutes"))
        }
        None => (Length::Steps(steps as usize), format!("{steps} steps")),
    };
    println!("==> {how_long} from seed {seed}");
    let samples = tokio::select! {
        biased;
        stopped = nodeward_lab::interrupted() => return stopped.and(Err(anyhow!("the run was interrupted"))),
        samples = chaos::run(&nodeward, seed, length) => samples?,
    };
    println!(
        "No guarantee was broken, and everything has settled. The replica that is never killed had:"
    );
    println!("{:>9} {:>12} {:>12} {:>8}", "AFTER", "OWN MEMORY", "DESCRIPTORS", "THREADS");
    for Sample { after, memory_bytes, descriptors, threads } in samples {
        println!(
            "{:>7} s {:>9} MB {descriptors:>12} {threads:>8}",
            after.as_secs(),
            memory_bytes / 1_000_000
        );
    }
    Ok(())
}
