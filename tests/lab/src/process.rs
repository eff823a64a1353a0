//! A child process that logs to a file, and that never outlives its owner.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn start(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(log)?;
        isolate(command).stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        die_with_parent(command);
        let child =
            command.spawn().with_context(|| format!("starting {:?}", command.get_program()))?;
        Ok(Self { child, log: log.into() })
    }

    /// The kernel kills a child when the thread that started it ends. This starts it from a thread
    /// that lasts as long as our process, and gives the command back.
    pub(crate) fn start_lasting(mut command: Command, log: PathBuf) -> Result<(Command, Self)> {
        type Task = Box<dyn FnOnce() + Send>;
        static PARENT: LazyLock<mpsc::Sender<Task>> = LazyLock::new(|| {
            let (sender, tasks) = mpsc::channel::<Task>();
            std::thread::spawn(move || tasks.into_iter().for_each(|task| task()));
            sender
        });
        let (reply, started) = mpsc::channel();
        let start = move || _ = reply.send(Self::start(&mut command, &log).map(|it| (command, it)));
        PARENT.send(Box::new(start)).expect("the thread never ends");
        started.recv()?
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the process is our child")
    }

    pub fn pause(&self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    /// SIGKILL, for an owner that cannot drop it yet.
    pub(crate) fn kill_in_place(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Sends SIGTERM, and waits for the exit.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        crate::until_some("the process exits", async || self.exit_status()).await
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the process is running");
    }

    /// The most memory that it has had resident, in bytes.
    pub fn peak_memory(&self) -> Result<u64> {
        Ok(self.figure("VmHWM:")? * 1024)
    }

    /// Makes the peak start again from what is resident now, and returns that.
    pub fn forget_peak_memory(&self) -> Result<u64> {
        fs::write(format!("/proc/{}/clear_refs", self.child.id()), "5")?;
        self.peak_memory()
    }

    pub fn resident_memory(&self) -> Result<u64> {
        Ok(self.figure("VmRSS:")? * 1024)
    }

    /// Without what is mapped from files.
    pub fn anonymous_memory(&self) -> Result<u64> {
        Ok(self.figure("RssAnon:")? * 1024)
    }

    pub fn threads(&self) -> Result<u64> {
        self.figure("Threads:")
    }

    pub fn descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.child.id()))?.count())
    }

    pub fn mappings(&self) -> Result<usize> {
        Ok(fs::read_to_string(format!("/proc/{}/maps", self.child.id()))?.lines().count())
    }

    /// How many processes it has started that are still there.
    pub fn children(&self) -> Result<usize> {
        let parent = format!("PPid:\t{}\n", self.child.id());
        let all = fs::read_dir("/proc")?.flatten();
        let statuses = all.filter_map(|entry| fs::read_to_string(entry.path().join("status")).ok());
        Ok(statuses.filter(|status| status.contains(&parent)).count())
    }

    fn figure(&self, name: &str) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line =
            status.lines().find_map(|line| line.strip_prefix(name)).context("it has exited")?;
        Ok(line.trim().trim_end_matches(" kB").parse()?)
    }

    /// User and system time so far.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let fields = stat.rsplit_once(')').context("no name in stat")?.1.split_whitespace();
        let ticks = fields.skip(11).take(2).map(str::parse::<u64>).sum::<Result<u64, _>>()?;
        Ok(Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64))
    }
}

/// Dropping it is SIGKILL.
impl Drop for Process {
    fn drop(&mut self) {
        self.kill_in_place();
    }
}

/// Prints the end of a log, if a test is failing.
pub(crate) fn show_on_failure(log: &Path) {
    const LINES: usize = 40;
    if let (true, Ok(text)) = (std::thread::panicking(), fs::read_to_string(log)) {
        let lines: Vec<_> = text.lines().collect();
        eprintln!(
            "--- {}\n{}",
            log.display(),
            lines[lines.len().saturating_sub(LINES)..].join("\n")
        );
    }
}

/// Keeps a command from finding any cluster but the one that it is given.
pub(crate) fn isolate(command: &mut Command) -> &mut Command {
    for name in
        ["KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"]
    {
        command.env_remove(name);
    }
    if !command.get_envs().any(|(name, _)| name == "KUBECONFIG") {
        command.env("KUBECONFIG", "/nonexistent");
    }
    command
}

/// Covers a parent that is killed, and so drops nothing. The parent is the thread that spawns.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn die_with_parent(command: &mut Command) {
    let ask = || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(ask) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_parent(_: &mut Command) {}
