//! The local date.

use jiff::civil::Date;

/// Through libc, because jiff lists the whole time zone database first, at a millisecond a run.
#[cfg(unix)]
pub fn today() -> Date {
    let mut parts = std::mem::MaybeUninit::<libc::tm>::uninit();
    // SAFETY: both pointers are valid for the calls, and the result is null or points to `parts`.
    let local = unsafe {
        libc::localtime_r(&libc::time(std::ptr::null_mut()), parts.as_mut_ptr()).as_ref()
    };
    let date = |it: &libc::tm| {
        Date::new((it.tm_year + 1900) as i16, (it.tm_mon + 1) as i8, it.tm_mday as i8).ok()
    };
    local.and_then(date).unwrap_or_default()
}

#[cfg(not(unix))]
pub fn today() -> Date {
    jiff::ZonedDateTime::now().date()
}
