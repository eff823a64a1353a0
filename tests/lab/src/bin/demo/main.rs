//! `cargo xtask demo`: shows each job, and some faults, on a real control plane.

mod cidrs;
mod drains;
mod labels;
mod policies;
mod rollouts;
mod runs;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use nodeward_lab::{Lab, User, assets};

/// With a short Lease, so that a takeover is quick to watch.
const FLAGS: &str = "--enforce=all --cluster-cidr=10.244.0.0/16 --cidr-policy=by-rack \
    --leader-elect-lease-duration=4s --leader-elect-renew-deadline=3s --leader-elect-retry-period=500ms";

#[derive(Parser)]
#[command(bin_name = "cargo xtask demo")]
struct Args {
    /// Leave the cluster up, until Ctrl-C
    #[arg(long)]
    keep: bool,
    #[arg(long, hide = true)]
    nodeward: PathBuf,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    // Returning, unlike dying of the signal, stops the servers and removes their folder.
    tokio::select! {
        biased;
        stopped = nodeward_lab::interrupted() => stopped,
        result = demo(&args) => result,
    }
}

async fn demo(args: &Args) -> Result<()> {
    let kubectl = assets::program("kubectl")?;
    step(&format!("Starting etcd and kube-apiserver {} on loopback", assets::KUBERNETES_VERSION));
    let lab = Lab::start(&args.nodeward).await?;
    lab.install_roles().await;
    lab.install_crds().await;
    lab.install_upstream_crds().await;

    let controller = cidrs::run(&lab, &kubectl).await?;
    let controller = labels::run(&lab, &kubectl, controller).await?;
    let _workloads = drains::run(&lab, &kubectl).await?;
    policies::run(&lab).await?;
    let _pods = runs::run(&lab, &kubectl).await?;
    let _hosts = rollouts::run(&lab, &kubectl).await?;
    for command in [&["status"][..], &["explain", "worker-5"]] {
        step(&format!("nodeward {}", command.join(" ")));
        print!("{}", lab.nodeward(command).ok());
    }

    if args.keep {
        step("The cluster stays up until you press Ctrl-C. In another terminal:");
        let [kubectl, nodeward] =
            [&kubectl, &args.nodeward].map(|program| program.with_file_name(""));
        println!("  export KUBECONFIG='{}'", lab.plane.kubeconfig(User::Admin).display());
        println!("  export PATH='{}:{}':\"$PATH\"", kubectl.display(), nodeward.display());
        println!(
            r#"  echo '{{"apiVersion":"v1","kind":"Node","metadata":{{"name":"mine"}}}}' | kubectl create -f -"#
        );
        println!(
            "  nodeward explain mine\n  nodeward status\n  curl http://{}/metrics",
            controller.address()
        );
        std::future::pending::<()>().await;
    }
    Ok(())
}

fn step(title: &str) {
    println!("\n==> {title}");
}

/// Prints a command's output from this heading on.
fn print_from(output: &str, heading: &str) {
    print!("{}", &output[output.find(heading).unwrap_or(0)..]);
}
