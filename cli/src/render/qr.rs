//! QR codes for a terminal.

use qrcodegen::{QrCode, QrCodeEcc};

/// The margin that scanners expect, in modules.
const QUIET_ZONE: i32 = 4;

/// Two modules to a character, with the light ones drawn. Without `colours` that suits only a dark
/// terminal. Nothing if the text is too long for any code.
pub fn draw(text: &str, colours: bool) -> String {
    let Ok(code) = QrCode::encode_text(text, QrCodeEcc::Low) else { return String::new() };
    let (start, end) = if colours { ("\x1b[38;5;231;48;5;16m", "\x1b[m") } else { ("", "") };
    let span = -QUIET_ZONE..code.size() + QUIET_ZONE;
    let row = |y| {
        let cell = |x| match (code.get_module(x, y), code.get_module(x, y + 1)) {
            (false, false) => '█',
            (false, true) => '▀',
            (true, false) => '▄',
            (true, true) => ' ',
        };
        format!("{start}{}{end}\n", String::from_iter(span.clone().map(cell)))
    };
    span.clone().step_by(2).map(row).collect()
}
