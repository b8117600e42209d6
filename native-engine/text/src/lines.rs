//! Files as editors save them.

use std::borrow::Cow;

/// Drops one leading byte order mark, and turns CRLF and CR into LF.
pub fn normalise(text: &str) -> Cow<'_, str> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}
