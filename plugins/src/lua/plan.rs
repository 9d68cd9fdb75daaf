//! What a view's `render` returns, as a plan that the node accepts.

use mlua::{Result, Table, Value};
use tabmesh_protocol::{
    Size, limits,
    reply::{Component, Phrase, Placed, Plan, Rect, Slot, TableRow, Tone},
};
use tabmesh_terminal::text::safe;
use unicode_width::UnicodeWidthStr;

use super::{
    message,
    values::{Expected, Fields, expect, invalid, word},
};

const PLACE: [&str; 5] = ["kind", "x", "y", "width", "height"];
/// What JSON adds to a phrase's text, at least.
const BYTES_OF_A_PHRASE: usize = 3;

pub fn read(value: Value, size: Size, slot: Slot) -> Result<Plan> {
    let items = match value {
        Value::Nil => Vec::new(),
        Value::Table(ref table) if table.is_empty() || is_list(table) => expect(value, "a plan")?,
        single => vec![single],
    };
    if items.len() > limits::PLAN_ITEMS {
        return Err(invalid(format!("a plan has at most {} items", limits::PLAN_ITEMS)));
    }
    let (mut reader, mut plan) = (Reader { size, slot, room: limits::PLAN }, Plan::default());
    for (item, number) in items.into_iter().zip(1..) {
        let placed =
            reader.item(item).map_err(|it| invalid(format!("item {number}: {}", message(&it))))?;
        plan.items.extend(Some(placed).filter(|it| it.rect.width > 0 && it.rect.height > 0));
    }
    if serde_json::to_vec(&plan).is_ok_and(|json| json.len() > limits::PLAN) {
        return Err(too_large());
    }
    Ok(plan)
}

struct Reader {
    size: Size,
    slot: Slot,
    /// Stops early at a plan that repeats one table many times.
    room: usize,
}

impl Reader {
    fn item(&mut self, item: Value) -> Result<Placed> {
        let Value::Table(table) = item else {
            let text = expect::<String>(item, "it")
                .map_err(|_| invalid("it must be a table or a string"))?;
            let mut lines = vec![Vec::new()];
            self.add(&mut lines, &text, Tone::Plain)?;
            return self.place(Component::Text { lines, wrap: false }, &Fields::NONE);
        };
        let kind = expect::<Option<String>>(table.raw_get("kind")?, "`kind`")?;
        let fields = |own: &[&str]| Fields::new(table.clone(), &[&PLACE[..], own].concat());
        let (component, fields) = match kind.as_deref().unwrap_or("text") {
            "text" => {
                let fields = fields(&["lines", "text", "tone", "wrap"])?;
                (self.text(&fields)?, fields)
            }
            "box" => {
                let fields = fields(&["title"])?;
                (
                    Component::Box { title: self.inline(&fields.or("title", String::new())?)? },
                    fields,
                )
            }
            "table" => {
                let fields = fields(&["header", "rows"])?;
                (self.table(&fields)?, fields)
            }
            "gauge" => {
                let fields = fields(&["ratio", "label", "tone"])?;
                // Nothing out of nothing is NaN.
                let is_nan = fields.get::<Value>("ratio")?.as_number().is_some_and(f64::is_nan);
                let ratio = if is_nan { 0.0 } else { fields.get::<f64>("ratio")?.clamp(0.0, 1.0) };
                let label = self.inline(&fields.or("label", String::new())?)?;
                (Component::Gauge { ratio, label, tone: tone(&fields, Tone::Plain)? }, fields)
            }
            other => {
                return Err(invalid(format!(
                    "there is no kind {other:?}; there are text, box, table, gauge"
                )));
            }
        };
        self.place(component, &fields)
    }

    /// A screen can be any size, so what lies beyond it is cut off and is no error.
    fn place(&self, component: Component, fields: &Fields) -> Result<Placed> {
        let cells = |name, default: u16, most: u16| -> Result<u16> {
            Ok((fields.or(name, f64::from(default))? as u16).min(most))
        };
        let Size { cols, rows } = self.size;
        let (x, y) = (cells("x", 0, cols)?, cells("y", 0, rows)?);
        let (width, height) = match &component {
            Component::Text { lines, .. } if self.slot == Slot::Status => {
                let width: usize = lines.iter().take(1).flatten().map(|it| it.text.width()).sum();
                (width.try_into().unwrap_or(cols), rows)
            }
            Component::Gauge { .. } => (cols, 1),
            _ => (cols, rows),
        };
        let (width, height) =
            (cells("width", width, cols - x)?, cells("height", height, rows - y)?);
        Ok(Placed { rect: Rect { x, y, width, height }, component })
    }

    fn text(&mut self, fields: &Fields) -> Result<Component> {
        let (tone, mut lines) = (tone(fields, Tone::Plain)?, Vec::new());
        let given = fields.or("lines", Vec::<Value>::new())?;
        for line in fields.get::<Option<Value>>("text")?.into_iter().chain(given) {
            lines.push(Vec::new());
            self.spend("")?;
            let phrases = match line {
                Value::Table(ref table) if table.is_empty() || is_list(table) => {
                    expect(line, "a line")?
                }
                single => vec![single],
            };
            for it in phrases {
                let Phrase { text, tone } = phrase(it, tone)?;
                self.add(&mut lines, &text, tone)?;
            }
        }
        Ok(Component::Text { lines, wrap: fields.or("wrap", false)? })
    }

    /// Adds to the last line, and starts another at each newline.
    fn add(&mut self, lines: &mut Vec<Vec<Phrase>>, text: &str, tone: Tone) -> Result<()> {
        for (index, part) in text.split('\n').enumerate() {
            let phrase = Phrase { text: self.inline(part)?, tone };
            match lines.last_mut() {
                Some(line) if index == 0 => line.push(phrase),
                _ => lines.push(vec![phrase]),
            }
        }
        Ok(())
    }

    fn table(&mut self, fields: &Fields) -> Result<Component> {
        let header = fields.or("header", Vec::<String>::new())?;
        let header = header.iter().map(|text| self.inline(text)).collect::<Result<_>>()?;
        let rows = fields.get::<Vec<Table>>("rows")?;
        Ok(Component::Table {
            header,
            rows: rows.iter().map(|row| self.row(row)).collect::<Result<_>>()?,
        })
    }

    fn row(&mut self, row: &Table) -> Result<TableRow> {
        let command = expect::<Option<String>>(row.raw_get("command")?, "`command`")?;
        let command = command.map(|line| self.inline(line.trim_start_matches(':'))).transpose()?;
        let mut cells = Vec::new();
        for cell in row.sequence_values() {
            let Phrase { text, tone } = phrase(cell?, Tone::Plain)?;
            cells.push(Phrase { text: self.inline(&text)?, tone });
        }
        if row.pairs::<Value, Value>().count() > cells.len() + usize::from(command.is_some()) {
            return Err(invalid(
                "a row is a list of cells, none of them nil, and may have a `command`",
            ));
        }
        Ok(TableRow { cells, command })
    }

    fn inline(&mut self, text: &str) -> Result<String> {
        self.spend(text)?;
        Ok(safe(text).replace(['\n', '\t'], " "))
    }

    fn spend(&mut self, text: &str) -> Result<()> {
        self.room = self.room.checked_sub(text.len() + BYTES_OF_A_PHRASE).ok_or_else(too_large)?;
        Ok(())
    }
}

fn phrase(value: Value, default: Tone) -> Result<Phrase> {
    let Some(table) = Table::read(value.clone()) else {
        return Ok(Phrase { text: expect(value, "a phrase")?, tone: default });
    };
    let fields = Fields::new(table, &["text", "tone"])?;
    Ok(Phrase { text: fields.get("text")?, tone: tone(&fields, default)? })
}

fn tone(fields: &Fields, default: Tone) -> Result<Tone> {
    fields.get::<Option<String>>("tone")?.map_or(Ok(default), |tone| word(&tone, "tone"))
}

fn is_list(table: &Table) -> bool {
    table.pairs::<Value, Value>().flatten().any(|(key, _)| key.is_integer())
}

fn too_large() -> mlua::Error {
    invalid(format!(
        "a plan holds at most {} KiB; return only what fits the view",
        limits::PLAN >> 10
    ))
}
