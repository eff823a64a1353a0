//! Makes glibc's allocator return the memory that is freed after a list, a compile or a cold start.
#![expect(unsafe_code)]

use std::time::Duration;

const TRIM_PERIOD: Duration = Duration::from_secs(20);

/// Tunes the allocator. Call this before a second thread is started.
pub fn configure() {
    // SAFETY: these only set thresholds, and no other thread is allocating.
    unsafe {
        // By default glibc raises these thresholds once a large block is freed, and would then keep
        // the memory of later pages of a list.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
        // Planning runs on several threads, and each would otherwise keep an arena of its own.
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Periodically returns free memory to the kernel, because glibc by itself returns only the top of
/// the heap.
pub async fn keep_trimmed() {
    loop {
        tokio::time::sleep(TRIM_PERIOD).await;
        // SAFETY: it takes the allocator's lock, and touches only free memory.
        unsafe { libc::malloc_trim(0) };
    }
}
