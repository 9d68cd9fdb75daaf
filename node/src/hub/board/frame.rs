//! Frames: a layout as the requests that build it, one a line.

use std::path::Path;

use serde_json::{Value, json};
use tabmesh_protocol::{
    Code, Error,
    reply::Frame,
    request::{FrameLoad, Open, Panes},
};
use tabmesh_sync::canonical_json;

use super::{
    layout::Board,
    tree::{PTY, Share},
};
use crate::hub::{
    error::{Fault, Result},
    validate,
};

impl Board {
    pub(in crate::hub) fn frame(&self, cwd: &Path) -> Frame {
        let (mut opened, mut contents) = (vec![PTY], String::new());
        for step in self.tree.steps() {
            let Some(panel) = self.panels.get(&step.pane) else { continue };
            let mut open = panel.request(cwd);
            open.split = opened.iter().position(|&id| id == step.host).map(|n| n.to_string());
            (open.dir, open.side) = (Some(step.cut.dir), Some(step.cut.side));
            match step.cut.share {
                Share::Percent(percent) => open.ratio = Some(percent),
                Share::Cells(cells) => open.cells = Some(cells),
            }
            opened.push(step.pane);
            let mut line = json!(Panes::Open(open));
            if let Some(fields) = line.as_object_mut() {
                fields.retain(|_, value| ![Value::Null, json!(false), json!([])].contains(value));
            }
            contents += &format!("{}\n", canonical_json(line));
        }
        Frame { contents }
    }

    pub(in crate::hub) fn load(&mut self, call: &FrameLoad) -> Result<()> {
        self.close_all();
        let mut opened = vec![PTY];
        for (number, mut open) in requests(call)? {
            if let Some(earlier) = open.split.as_ref().and_then(|it| it.parse::<usize>().ok()) {
                let unknown = Error::new(
                    Code::Invalid,
                    format!("no earlier line opens pane {earlier}"),
                    "in a frame, the Nth request opens pane N",
                );
                open.split = Some(opened.get(earlier).ok_or(on(number, unknown))?.to_string());
            }
            // The frame's author has no say in these.
            (open.caller_cwd, open.within) = (call.caller_cwd.clone(), call.within.clone());
            opened.push(self.open(&open).map_err(|fault| match fault {
                Fault::Refused(error) => on(number, error).into(),
                fault => fault,
            })?);
        }
        Ok(())
    }
}

/// Each with the number of its line.
pub(in crate::hub) fn requests(call: &FrameLoad) -> Result<Vec<(usize, Open)>> {
    validate::prose("frame", &call.contents)?;
    let lines = (1..).zip(call.contents.trim_start_matches('\u{feff}').lines());
    let request = |(number, line)| {
        let cause = match serde_json::from_str(line) {
            Ok(Panes::Open(open)) => return Ok((number, open)),
            Ok(_) => "only `open` belongs in a frame".into(),
            Err(cause) => cause.to_string(),
        };
        let hint = "`tabmesh frame save` writes one request a line";
        Err(on(number, Error::new(Code::Invalid, cause, hint)).into())
    };
    lines.filter(|(_, line)| !line.trim().is_empty()).map(request).collect()
}

fn on(line: usize, error: Error) -> Error {
    Error { message: format!("line {line} of the frame: {}", error.message), ..error }
}
