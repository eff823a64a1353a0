//! What a run has done, which is printed if it fails.

pub struct History {
    pub seed: u64,
    lines: Vec<String>,
}

impl History {
    pub fn new(seed: u64) -> Self {
        Self { seed, lines: Vec::new() }
    }

    /// Each line has the time of day, to go with the controllers' logs.
    pub fn note(&mut self, what: String) {
        let now = k8s_openapi::jiff::Timestamp::now().strftime("%H:%M:%S%.3f");
        self.lines.push(format!("{now}  {what}"));
    }
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the history of seed {}\n{}", self.seed, self.lines.join("\n"));
        }
    }
}
