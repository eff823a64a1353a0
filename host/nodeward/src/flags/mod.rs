//! Flags that more than one command has, and parsers whose errors show a valid form.

mod connection;
mod sandbox;

use std::net::SocketAddr;

use nodeward_model::quantity;

pub use connection::Connection;
pub use nodeward_jobs::flags::duration;
pub use sandbox::SandboxArgs;

/// Parses a positive Kubernetes quantity, such as `64Mi`.
fn amount(text: &str) -> Result<u64, &'static str> {
    let amount = quantity::parse(text).filter(|amount| *amount >= 1.0);
    amount
        .map(|amount| amount as u64)
        .ok_or("give a positive quantity such as 1000000, 50M or 64Mi")
}

/// Parses an address to listen on. `:PORT` means every IPv4 interface.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = match text.split_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        // A pod's host IP is empty until an external cloud provider has run. Its probes then go here.
        Some(("localhost" | "[]", port)) => format!("127.0.0.1:{port}"),
        // Brackets around an IPv4 address are accepted, as in Go, so that a manifest can use one
        // form for a pod IP of either family.
        Some((host, port)) if host.starts_with('[') && host.ends_with(']') => {
            format!("{}:{port}", host.trim_matches(['[', ']']))
        }
        _ => text.to_owned(),
    };
    text.parse().map_err(|_| "give an address and port such as 127.0.0.1:9440, [::1]:9440 or :9440")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_whose_node_has_no_address_yet_listens_on_loopback() {
        assert_eq!(address("[]:9440").unwrap().to_string(), "127.0.0.1:9440");
    }
}
