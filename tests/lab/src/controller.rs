//! A running `nodeward controller`.

use std::ops::{Deref, DerefMut};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Process, until, until_some};

#[must_use = "dropping it kills the controller"]
pub struct Controller {
    process: Process,
    address: String,
}

impl Controller {
    /// Waits until it says which port it listens on.
    pub(crate) async fn started(mut process: Process) -> Self {
        let address = until_some("the controller is listening", async || {
            let log = process.log();
            assert_eq!(process.exit_status(), None, "the controller did not start:\n{log}");
            let (_, rest) = log.split_once("listen")?;
            let rest = &rest[rest.find("127.0.0.1:")?..];
            Some(rest[..rest.find(['"', ' ', '\n'])?].to_owned())
        });
        Self { address: address.await, process }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// The status line and headers, and the body.
    pub async fn http(&self, path: &str) -> (String, String) {
        let exchange = async {
            let mut stream = TcpStream::connect(&self.address).await?;
            stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
            let mut reply = String::new();
            stream.read_to_string(&mut reply).await.map(|_| reply)
        };
        let reply =
            exchange.await.unwrap_or_else(|error| panic!("GET {path}: {error}\n{}", self.log()));
        let (head, body) = reply.split_once("\r\n\r\n").expect("the reply is HTTP");
        (head.into(), body.into())
    }

    /// The sum of the series whose name and labels begin so.
    pub async fn metric(&self, prefix: &str) -> f64 {
        let (_, body) = self.http("/metrics").await;
        let lines = body.lines().filter(|line| line.starts_with(prefix));
        lines.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
    }

    pub async fn ready(&self) {
        until("the controller is ready", async || self.http("/readyz").await.0.contains(" 200 "))
            .await;
    }

    /// Waits until `/readyz` fails, and says this.
    pub async fn unready(&self, cause: &str) {
        until(&format!("/readyz says {cause:?}"), async || {
            let (head, body) = self.http("/readyz").await;
            head.contains(" 503 ") && body.contains(cause)
        })
        .await;
    }

    pub async fn logged(&self, text: &str) {
        until(&format!("the log says {text:?}"), async || self.log().contains(text)).await;
    }

    pub async fn is_leader(&self) -> bool {
        self.metric("nodeward_leader ").await == 1.0
    }

    pub async fn leading(&self) {
        until("the controller leads", async || self.is_leader().await).await;
    }

    /// SIGTERM, which must end it cleanly.
    pub async fn stop(mut self) {
        let status = self.terminate().await;
        assert!(status.success(), "the controller ended with {status}:\n{}", self.log());
    }

    /// SIGKILL.
    pub fn kill(self) {}
}

impl Deref for Controller {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Controller {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
