//! Writing to the controller's log.

/// Logs each panic as an error, because the host shows the last logged error beside a trap.
#[cfg(target_family = "wasm")]
pub fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        crate::log(crate::Level::Error, &panic.to_string().replacen(":\n", ": ", 1))
    }));
}

/// Logs a debug message, given as for `format!`. Lines past the host's cap are dropped.
#[macro_export]
macro_rules! debug {
    ($($format:tt)+) => {
        $crate::log($crate::Level::Debug, &::std::format!($($format)+))
    };
}

/// Logs an informational message, given as for `format!`. Lines past the host's cap are dropped.
#[macro_export]
macro_rules! info {
    ($($format:tt)+) => {
        $crate::log($crate::Level::Info, &::std::format!($($format)+))
    };
}

/// Logs a warning, given as for `format!`. Lines past the host's cap are dropped.
#[macro_export]
macro_rules! warn {
    ($($format:tt)+) => {
        $crate::log($crate::Level::Warn, &::std::format!($($format)+))
    };
}

/// Logs an error, given as for `format!`. Lines past the host's cap are dropped.
#[macro_export]
macro_rules! error {
    ($($format:tt)+) => {
        $crate::log($crate::Level::Error, &::std::format!($($format)+))
    };
}
