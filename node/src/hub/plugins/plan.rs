//! Checking a render plan, so that no client has to.

use serde_json::Value;
use tabmesh_protocol::{
    Size, limits,
    reply::{Component, Placed, Plan, Rect},
};

use super::text;

/// The error says what is wrong with it.
pub fn check(value: Value, size: Size) -> Result<Plan, String> {
    if value["items"].as_array().is_some_and(|items| items.len() > limits::PLAN_ITEMS) {
        return Err(format!("it has more than {} items", limits::PLAN_ITEMS));
    }
    if value.to_string().len() > limits::PLAN {
        return Err(format!("it holds more than {} KiB", limits::PLAN >> 10));
    }
    let mut plan: Plan =
        serde_json::from_value(value).map_err(|cause| text::label(&cause.to_string()))?;
    for (number, Placed { rect, component }) in (1..).zip(&mut plan.items) {
        let Rect { x, y, width, height } = *rect;
        let fits =
            |start: u16, length, room| start.checked_add(length).is_some_and(|it| it <= room);
        if !fits(x, width, size.cols) || !fits(y, height, size.rows) {
            let Size { cols, rows } = size;
            return Err(format!(
                "item {number} is {width}x{height} at {x},{y}, and the view is only {cols}x{rows}"
            ));
        }
        tidy(component);
    }
    Ok(plan)
}

fn tidy(component: &mut Component) {
    let clean = |it: &mut String| *it = text::line(it);
    match component {
        Component::Text { lines, .. } => {
            lines.iter_mut().flatten().for_each(|phrase| clean(&mut phrase.text))
        }
        Component::Box { title } => clean(title),
        Component::Table { header, rows } => {
            header.iter_mut().for_each(clean);
            for row in rows {
                let cells = row.cells.iter_mut().map(|cell| &mut cell.text);
                cells.chain(&mut row.command).for_each(clean);
            }
        }
        // JSON has no number that is not finite.
        Component::Gauge { ratio, label, .. } => {
            *ratio = ratio.clamp(0.0, 1.0);
            clean(label);
        }
    }
}
