//! `cargo xtask bench`. Only ratios within one run mean anything.

mod agent;
mod cel;
mod cidr;
mod costs;
mod drain;
mod fleet;
mod floor;
mod labels;
mod policy;
mod roll;
mod run;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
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
    /// Pod CIDRs from a cold start, against kube-controller-manager and the floor; then one more node
    Cidr {
        #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..=32_000))]
        nodes: u32,
        /// Each program runs this many times, taking turns, and the medians are shown
        #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
        rounds: u32,
    },
    /// Labels from a cold start: nodeward, the floor and, if it is given, nfd-master
    Labels {
        #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=6000))]
        nodes: u32,
        /// Each program runs this many times, taking turns, and the medians are shown
        #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
        rounds: u32,
        /// An nfd-master binary to compare with, in cost and in result
        #[arg(long, value_name = "FILE")]
        nfd_master: Option<PathBuf>,
    },
    /// All jobs and two replicas: a cold start, rest, rule edits, joins and a failover
    Fleet {
        /// The size of the fleet. A fleet of a tenth of this size is measured first
        #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(10..=15_000))]
        nodes: u32,
        /// Kernel options in each NodeFeature. With both defaults, the API server needs about 15 GB
        #[arg(long, default_value_t = 3000, value_parser = clap::value_parser!(u32).range(..=10_000))]
        kernel_options: u32,
    },
    /// The hand-over of a slot, and a rolling drain in two orders
    Drain,
    /// The controller's CPU and the time of a decision, in a roll over a large fleet whose pods churn
    Roll {
        /// The size of the fleet. There are 30 pods for each node
        #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(200..=5000))]
        nodes: u32,
    },
    /// How long slots stand idle in a MaintenanceRun whose work takes no time
    Run {
        #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=5000))]
        nodes: u32,
        /// The pool's maxParallel
        #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100))]
        slots: u32,
    },
    /// A live swap, a simple call, and the built-in label rules in wasm and natively
    Policy,
    /// A CEL label policy on 5,000 nodes, and the start of a controller that has none
    Cel,
    /// An idle agent's memory and requests, and a change that needs no drain
    Agent,
    /// The floors, as processes of their own so that they can be measured like the others
    #[command(hide = true)]
    CidrFloor { kubeconfig: PathBuf },
    #[command(hide = true)]
    JoinFloor {
        kubeconfig: PathBuf,
        #[arg(long)]
        with_ledger: bool,
    },
    #[command(hide = true)]
    LabelsFloor { kubeconfig: PathBuf },
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    tokio::select! {
        biased;
        stopped = nodeward_lab::interrupted() => stopped.and(Err(anyhow!("the benchmark was interrupted"))),
        result = run(args) => result,
    }
}

async fn run(Args { benchmark, nodeward }: Args) -> Result<()> {
    match benchmark {
        Benchmark::Cidr { nodes, rounds } => cidr::run(&nodeward, nodes, rounds).await,
        Benchmark::Labels { nodes, rounds, nfd_master } => {
            labels::run(&nodeward, nfd_master.as_deref(), nodes, rounds).await
        }
        Benchmark::Drain => drain::run(&nodeward).await,
        Benchmark::Roll { nodes } => roll::run(&nodeward, nodes as usize).await,
        Benchmark::Fleet { nodes, kernel_options } => {
            fleet::run(&nodeward, nodes, kernel_options).await
        }
        Benchmark::Cel => cel::run(&nodeward).await,
        Benchmark::Run { nodes, slots } => run::run(&nodeward, nodes, slots).await,
        Benchmark::Agent => agent::run(&nodeward).await,
        Benchmark::Policy => policy::run(&nodeward).await,
        Benchmark::CidrFloor { kubeconfig } => floor::assign_cidrs(&kubeconfig).await,
        Benchmark::JoinFloor { kubeconfig, with_ledger } => {
            floor::serve_joins(&kubeconfig, with_ledger).await
        }
        Benchmark::LabelsFloor { kubeconfig } => floor::copy_labels(&kubeconfig).await,
    }
}
