//! The demo's stand-in for a model: woken by what is typed into its tab, it answers what it owes.

use std::{io, process};

use tabmesh_protocol::{
    Code, Home,
    request::{Inbox, Reply},
};
use tabmesh_terminal::{Declarer, declare};

use crate::{
    context::{self, Context},
    failure::{Failure, Outcome},
};

/// Each question of the demo, with its answer.
pub const SCRIPT: [(&str, &str); 2] = [
    ("Is the retry loop safe to merge?", "Not yet: it never backs off."),
    ("I added a back-off. Good now?", "Yes, merge it."),
];

pub fn run(cx: &Context) -> Outcome {
    let tab = context::tab().ok_or_else(|| {
        Failure::new(Code::Usage, "this agent is part of the demo", "run `tabmesh demo`")
    })?;
    declare(&Home::from_env()?, tab, Declarer::Program { pid: Some(process::id()) })?;
    for _typed in io::stdin().lines().map_while(Result::ok) {
        cx.across_restarts(None, |mut node| {
            for question in node.call(Inbox {})?.to_answer {
                let known = SCRIPT.iter().find(|(asked, _)| *asked == question.body);
                let text = known.map_or("That is not in my script.", |(_, answer)| answer).into();
                let id = question.id.to_string();
                node.call(Reply {
                    key: Some(id.clone()),
                    id,
                    text,
                    decline: known.is_none(),
                    ..Reply::default()
                })?;
            }
            Ok(())
        })?;
    }
    Ok(())
}
