//! Numbers in a few characters.

/// "12ms", "1.9s", "42s", "4m12s", "1h05m".
pub fn duration(ms: i64) -> String {
    match ms.max(0) {
        ms @ ..1000 => format!("{ms}ms"),
        ms @ ..10_000 => format!("{}.{}s", ms / 1000, ms % 1000 / 100),
        ms => clock(ms),
    }
}

/// Whole seconds, for a time that is still running.
pub fn clock(ms: i64) -> String {
    match ms.max(0) / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// How long ago: "now", "12s", "3m", "2h", "5d".
pub fn ago(ms: i64) -> String {
    match ms / 1000 {
        ..1 => "now".into(),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// "212", "9.1k", "32k", "1.0M".
pub fn tokens(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..10_000 => format!("{}.{}k", count / 1000, count % 1000 / 100),
        10_000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{}.{}M", count / 1_000_000, count % 1_000_000 / 100_000),
    }
}
