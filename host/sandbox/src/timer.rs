//! The wall-clock backstop. It counts ticks, which unlike a clock stand still while the whole
//! process is paused, and it sleeps while no policy runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;
use std::{io, thread};

use wasmtime::{Engine, Store};

const TICK: Duration = Duration::from_millis(50);

/// Advances the engine's epoch while a policy runs. Its thread ends with the last clone.
#[derive(Clone)]
pub(crate) struct Timer {
    running: Arc<AtomicUsize>,
    wake: SyncSender<()>,
}

impl Timer {
    pub fn start(engine: Engine) -> io::Result<Self> {
        let (wake, woken) = sync_channel(1);
        let timer = Self { running: Arc::default(), wake };
        let running = timer.running.clone();
        thread::Builder::new().name("policy-timer".into()).spawn(move || {
            while running.load(SeqCst) > 0 || woken.recv().is_ok() {
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        })?;
        Ok(timer)
    }

    /// Guest code that `run` calls traps once `timeout` has passed.
    pub fn limit<S, T>(
        &self,
        store: &mut Store<S>,
        timeout: Duration,
        run: impl FnOnce(&mut Store<S>) -> T,
    ) -> T {
        // One tick more, as the first may come at once.
        store.set_epoch_deadline(u64::from(timeout.div_duration_f64(TICK).ceil() as u32) + 1);
        self.running.fetch_add(1, SeqCst);
        // If the channel is full, the thread has yet to see an earlier call, and will see this one too.
        let _ = self.wake.try_send(());
        let result = run(store);
        self.running.fetch_sub(1, SeqCst);
        result
    }
}
