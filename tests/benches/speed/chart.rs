//! The rows as bars, on a logarithmic scale around "as fast as the peer".

use crate::bench::Row;

/// The x coordinate of "as fast as the peer".
const EVEN: f64 = 600.0;
/// The length of a bar for each doubling of the ratio.
const PER_DOUBLING: f64 = 45.0;
const SLOWER_COLOUR: &str = "#c77d2e";
const FASTER_COLOUR: &str = "#2a7f9e";

pub fn draw(rows: &[Row]) -> String {
    let height = 22 * rows.len() + 40;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="900" height="{height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{EVEN}" y="16" text-anchor="middle">slower than the peer ← | → faster than the peer</text>
<line x1="{EVEN}" x2="{EVEN}" y1="24" y2="{height}" stroke="#555"/>
"##
    );
    for (index, row) in rows.iter().enumerate() {
        svg += &draw_row(row, 22 * index + 30);
    }
    svg + "</svg>\n"
}

fn draw_row(row: &Row, top: usize) -> String {
    let label = format!("{} / {}", row.work, row.peer).replace('`', "");
    let speedup = row.speedup;
    let length = speedup.log2() * PER_DOUBLING;
    let colour = if length < 0.0 {
        SLOWER_COLOUR
    } else {
        FASTER_COLOUR
    };
    let left = EVEN + length.min(0.0);
    let width = length.abs();
    let after = EVEN + length.max(0.0) + 6.0;
    let line = top + 12;
    [
        format!(r#"<text x="8" y="{line}">{label}</text>"#),
        format!(
            r#"<rect x="{left:.0}" y="{top}" width="{width:.0}" height="15" fill="{colour}"/>"#
        ),
        format!(r#"<text x="{after:.0}" y="{line}">{speedup:.2}×</text>"#),
    ]
    .concat()
        + "\n"
}
