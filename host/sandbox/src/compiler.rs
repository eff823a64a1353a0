//! Compiles in a child process, since nothing else bounds the compiler's time or memory.
//!
//! The child reads a component from its standard input, and writes machine code to its output.

use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nodeward_model::policy::MAX_TEXT_BYTES;
use nodeward_model::text::printable;
use rustix::process::{Resource, Rlimit, Signal, setrlimit};

use crate::LoadError;
use crate::engine::new_engine;
use crate::error::describe;

/// The program's first argument when it is to call [`serve`]. The two limits follow.
pub const SUBCOMMAND: &str = "compile-policy";

/// The child's exit code for a component that is not valid.
const INVALID: u8 = 3;

const POLL: Duration = Duration::from_millis(2);

/// A child that is starved of CPU is stopped after this many times its allowance.
const WALL_CLOCK_FACTOR: u32 = 10;

/// The child's nice value, which lets decisions come first.
const NICENESS: i32 = 5;

/// Runs the compiler as a child process, with limits on its CPU time and memory.
#[derive(Debug, Hash)]
pub struct Compiler {
    program: PathBuf,
    cpu_seconds: u64,
    memory: u64,
}

impl Compiler {
    /// Creates a compiler that runs `program`. That must be this very build, since its output is
    /// run unchecked.
    pub fn new(program: PathBuf, cpu_time: Duration, memory: u64) -> Self {
        let cpu_seconds = cpu_time.as_secs_f64().ceil() as u64;
        Self { program, cpu_seconds, memory }
    }

    /// Returns the machine code of a component.
    pub(crate) fn compile(
        &self,
        wasm: &[u8],
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Vec<u8>, LoadError> {
        let ran = self.run(wasm, is_wanted);
        let (status, code, stderr) =
            ran.map_err(|error| LoadError::Interrupted(error.to_string()))?;
        if !status.success() {
            return Err(self.classify(status, &String::from_utf8_lossy(&stderr)));
        }
        Ok(code)
    }

    /// Returns how the child ended, and what it wrote to its output and to its error stream.
    fn run(
        &self,
        wasm: &[u8],
        is_wanted: &dyn Fn() -> bool,
    ) -> io::Result<(ExitStatus, Vec<u8>, Vec<u8>)> {
        let mut command = Command::new(&self.program);
        command
            .arg(SUBCOMMAND)
            .args([self.cpu_seconds, self.memory].map(|limit| limit.to_string()));
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let (input, output, errors) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        thread::scope(|scope| {
            scope.spawn(|| input.map(|mut input| input.write_all(wasm)));
            let readers = [scope.spawn(|| read_all(output)), scope.spawn(|| read_all(errors))];
            let status = self.wait(&mut child, is_wanted).inspect_err(|_| {
                let _ = child.kill();
                let _ = child.wait();
            })?;
            let [code, stderr] = readers
                .map(|reader| reader.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())));
            Ok((status, code?, stderr?))
        })
    }

    fn wait(&self, child: &mut Child, is_wanted: &dyn Fn() -> bool) -> io::Result<ExitStatus> {
        let (began, time_limit) =
            (Instant::now(), Duration::from_secs(self.cpu_seconds) * WALL_CLOCK_FACTOR);
        while is_wanted() && began.elapsed() < time_limit {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            thread::sleep(POLL);
        }
        Err(io::Error::other(format!("this machine gave it too little CPU in {time_limit:?}")))
    }

    /// Works out from a failed child's status and standard error which limit it hit, if any.
    fn classify(&self, status: ExitStatus, stderr: &str) -> LoadError {
        let message = printable(stderr.trim(), MAX_TEXT_BYTES);
        let is_out_of_memory = [
            "memory allocation of",
            "out of memory",
            "Cannot allocate memory",
            "ThreadPoolBuildError",
        ]
        .iter()
        .any(|sign| stderr.contains(sign));
        match (status.code(), status.signal()) {
            (_, Some(signal)) if signal == Signal::XCPU.as_raw() => {
                LoadError::SlowToCompile(Duration::from_secs(self.cpu_seconds))
            }
            _ if is_out_of_memory => LoadError::TooBigToCompile(self.memory),
            (Some(code), _) if code == i32::from(INVALID) => LoadError::Invalid(message),
            _ => LoadError::Interrupted(format!("{status} {message}").trim_end().into()),
        }
    }
}

fn read_all(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.map(|mut pipe| pipe.read_to_end(&mut bytes)).transpose()?;
    Ok(bytes)
}

/// Compiles standard input to standard output in the child process, and returns its exit code.
pub fn serve(cpu_seconds: u64, memory: u64) -> io::Result<u8> {
    confine(cpu_seconds, memory)?;
    let wasm = read_all(Some(io::stdin()))?;
    match new_engine()?.precompile_component(&wasm) {
        Ok(code) => io::stdout().write_all(&code).and(io::stdout().flush()).map(|()| 0),
        Err(error) => io::stderr().write_all(describe(&error).as_bytes()).map(|()| INVALID),
    }
}

/// Applies the limits to this process.
fn confine(cpu_seconds: u64, memory: u64) -> io::Result<()> {
    // SIGXCPU comes at the soft limit, and SIGKILL at the hard one.
    setrlimit(
        Resource::Cpu,
        Rlimit { current: Some(cpu_seconds), maximum: Some(cpu_seconds + 5) },
    )?;
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    let _ = rustix::process::nice(NICENESS);
    if cfg!(target_os = "linux") {
        setrlimit(Resource::Data, Rlimit { current: Some(memory), maximum: Some(memory) })?;
        // If the container runs out of memory first, the kernel should pick this process.
        let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    }
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    Ok(())
}
