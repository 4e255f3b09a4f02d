//! The rows as bars, on a logarithmic scale around "as fast as the peer".

use crate::bench::Row;

const EVEN: f64 = 600.0;
const PER_DOUBLING: f64 = 55.0;

pub fn draw(rows: &[Row]) -> String {
    let height = 22 * rows.len() + 40;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="900" height="{height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{EVEN}" y="16" text-anchor="middle">slower than the peer ← | → faster than the peer</text>
<line x1="{EVEN}" x2="{EVEN}" y1="24" y2="{height}" stroke="#555"/>
"##
    );
    for (
        index,
        Row {
            work,
            peer,
            speedup,
        },
    ) in rows.iter().enumerate()
    {
        let (top, length) = (22 * index + 30, speedup.log2() * PER_DOUBLING);
        let (left, colour) = if length < 0.0 {
            (EVEN + length, "#c77d2e")
        } else {
            (EVEN, "#2a7f9e")
        };
        let label = format!("{work} / {peer}").replace('`', "");
        svg += &format!(
            r#"<text x="8" y="{line}">{label}</text><rect x="{left:.0}" y="{top}" width="{width:.0}" height="15" fill="{colour}"/><text x="{after:.0}" y="{line}">{speedup:.2}×</text>
"#,
            line = top + 12,
            width = length.abs(),
            after = EVEN + length.max(0.0) + 6.0,
        );
    }
    svg + "</svg>\n"
}
