//! `cargo xtask bench`. Only ratios within one run mean anything.

mod cidr;
mod floor;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Args {
    #[command(subcommand)]
    benchmark: Benchmark,
    #[arg(long, hide = true, default_value = "nodeward")]
    nodeward: PathBuf,
}

#[derive(Subcommand)]
enum Benchmark {
    /// Pod CIDRs from a cold start: nodeward, kube-controller-manager and the floor
    Cidr {
        #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..=32_000))]
        nodes: u32,
        /// Each program runs this many times, taking turns, and the medians are shown
        #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100))]
        rounds: u32,
    },
    /// The floor, as a process of its own so that it can be measured like the others
    #[command(hide = true)]
    CidrFloor { kubeconfig: PathBuf },
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    match args.benchmark {
        Benchmark::CidrFloor { kubeconfig } => floor::assign_cidrs(&kubeconfig).await,
        Benchmark::Cidr { nodes, rounds } => tokio::select! {
            biased;
            stopped = nodeward_lab::interrupted() => stopped,
            result = cidr::run(&args.nodeward, nodes, rounds) => result,
        },
    }
}
