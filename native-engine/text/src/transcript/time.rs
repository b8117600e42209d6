//! Clock times, as seconds.

pub fn digits(text: &str) -> Option<u64> {
    let digit = |number: u64, byte: u8| number.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into());
    text.bytes().try_fold(0, digit).filter(|_| !text.is_empty())
}

/// `[H:]MM:SS`, one of `marks`, and three digits.
pub fn subtitle_time(text: &str, marks: &[u8], needs_hours: bool) -> Option<f64> {
    let (hours, rest) = text.split_at_checked(text.len().checked_sub("MM:SS.mmm".len())?)?;
    if !rest.is_ascii() || &rest[2..3] != ":" || !marks.contains(&rest.as_bytes()[5]) {
        return None;
    }
    let hours = if hours.is_empty() && !needs_hours { 0 } else { digits(hours.strip_suffix(':')?)? };
    let seconds = hours as f64 * 3600.0 + (digits(&rest[..2])? * 60 + digits(&rest[3..5])?) as f64;
    Some((seconds * 1000.0 + digits(&rest[6..])? as f64) / 1000.0)
}

/// `S`, `M:S` or `H:M:S`, with an optional fraction.
pub fn spoken_time(text: &str) -> Option<f64> {
    let (larger, seconds) = text.rsplit_once(':').unwrap_or(("0", text));
    let (hours, minutes) = larger.split_once(':').unwrap_or(("0", larger));
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, "0"));
    digits(whole).filter(|_| !fraction.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit()))?;
    Some(digits(hours)? as f64 * 3600.0 + digits(minutes)? as f64 * 60.0 + seconds.parse::<f64>().ok()?)
}
