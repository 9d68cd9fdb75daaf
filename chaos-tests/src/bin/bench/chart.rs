//! Each goal as a bar, from a line that stands for just meeting it.

use crate::report::{Finding, number};

const WIDTH: f64 = 900.0;
const TOP: f64 = 58.0;
const PITCH: f64 = 21.0;
/// Where the line stands, and how far from it a factor of two is.
const GOAL: f64 = 470.0;
const OCTAVE: f64 = 50.0;
/// Bars stop at these factors.
const TICKS: [(f64, &str); 5] = [(0.25, "¼"), (0.5, "½"), (1.0, "goal"), (2.0, "2×"), (4.0, "4×+")];

/// It has a background of its own, since a page's theme need not be the system's.
const STYLE: &str = "\
text { font: 12px system-ui, sans-serif; fill: #1f2328 } .note { fill: #59636e } \
.page { fill: #fff } line { stroke: #d1d9e0 } .goal { stroke: #1f2328 } \
.met { fill: #2f81d8 } .missed { fill: #e16f24 } \
@media (prefers-color-scheme: dark) { text { fill: #f0f6fc } .note { fill: #9198a1 } \
.page { fill: #0d1117 } line { stroke: #3d444d } .goal { stroke: #f0f6fc } }";

pub fn draw(findings: &[Finding]) -> String {
    let rows = findings.iter().filter(|finding| finding.goal.is_some());
    let bars = Vec::from_iter(rows.zip(0..).filter_map(|(finding, row)| bar(finding, row)));
    let bottom = TOP + PITCH * bars.len() as f64;
    let ticks = TICKS.map(|(factor, label)| {
        let (x, class) = (position(factor), if factor == 1.0 { "goal" } else { "" });
        format!(
            r#"<line class="{class}" x1="{x}" x2="{x}" y1="{TOP}" y2="{bottom}"/>
<text class="note" x="{x}" y="{}" text-anchor="middle">{label}</text>"#,
            TOP - 6.0
        )
    });
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" role="img">
<style>{STYLE}</style>
<rect class="page" width="100%" height="100%" rx="6"/>
<text x="{GOAL}" y="26" text-anchor="middle" style="font-size: 14px; font-weight: 600">How many times better than its goal each measure is</text>
{}
{}
</svg>
"#,
        bottom + 14.0,
        ticks.join("\n"),
        bars.join("\n"),
    )
}

fn bar(finding: &Finding, row: u16) -> Option<String> {
    let (margin, goal) = (finding.margin()?, finding.goal?);
    let (end, top) = (position(margin), TOP + PITCH * f64::from(row) + 4.0);
    let (x, width, y) = (end.min(GOAL), (end - GOAL).abs().max(2.0), top + 11.0);
    let class = if margin >= 1.0 { "met" } else { "missed" };
    let (left, right) = (position(0.0) - 12.0, position(f64::MAX) + 12.0);
    let (measure, baseline) = (text(&finding.measure), text(&finding.baseline));
    let ratio = number(finding.ratio());
    Some(format!(
        r#"<text x="{left}" y="{y}" text-anchor="end">{measure}</text>
<rect class="{class}" x="{x:.1}" y="{top}" width="{width:.1}" height="13"/>
<text x="{right}" y="{y}">{ratio}× {baseline} <tspan class="note">(goal {goal})</tspan></text>"#
    ))
}

fn position(factor: f64) -> f64 {
    GOAL + OCTAVE * factor.clamp(TICKS[0].0, TICKS[TICKS.len() - 1].0).log2()
}

/// From Markdown to XML.
fn text(label: &str) -> String {
    label.replace('`', "").replace('&', "&amp;").replace('<', "&lt;")
}
