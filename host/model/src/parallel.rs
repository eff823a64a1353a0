//! Calls one policy about many objects on several cores.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{panic, thread};

use crate::policy::{Hook, Policy};

/// Runs `ask` for each item on one of the policy's [parallel instances](Policy::split). It ends early
/// once `ask` returns None or `should_stop` returns true. The caller must ask the policy itself about
/// every item that has no result.
pub fn ask_all<H: Hook, I: Sync, T: Send>(
    policy: &dyn Policy<H>,
    items: &[I],
    should_stop: &mut dyn FnMut() -> bool,
    ask: impl Fn(&mut dyn Policy<H>, &I) -> Option<T> + Sync,
) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let work = |instance: &mut dyn Policy<H>, should_stop: &mut dyn FnMut() -> bool| {
        let taken = std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed)));
        let results = taken.map_while(|item| (!should_stop()).then(|| ask(instance, item))?);
        let results = Vec::from_iter(results);
        // The other threads end when this one does.
        next.store(items.len(), Relaxed);
        results
    };
    let mut instances = policy.split();
    let Some((first, others)) = instances.split_first_mut() else { return Vec::new() };
    thread::scope(|scope| {
        let spawn = others.iter_mut().map(|it| scope.spawn(|| work(&mut **it, &mut || false)));
        let threads = Vec::from_iter(spawn);
        let mut results = work(&mut **first, should_stop);
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results
    })
}
