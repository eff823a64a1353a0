//! Keeps glibc's allocator from holding on to what a list, a compile or a cold start has freed.
#![expect(unsafe_code)]

use std::time::Duration;

const TRIM_PERIOD: Duration = Duration::from_secs(20);

/// Call it before there is a second thread.
pub fn configure() {
    // SAFETY: these only set thresholds, and no other thread is allocating.
    unsafe {
        // Once it has freed one page of a list, it would keep the next ones.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
        // Plans run on whichever thread is free, and each would keep an arena of its own.
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// By itself, it gives back only the top of the heap.
pub async fn keep_trimmed() {
    loop {
        tokio::time::sleep(TRIM_PERIOD).await;
        // SAFETY: it takes the allocator's lock, and touches only free memory.
        unsafe { libc::malloc_trim(0) };
    }
}
