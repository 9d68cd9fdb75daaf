//! The demo's stand-in for a model. It runs its part, if it has one, with the real verbs. Then it
//! is woken by what is typed into its tab, and answers what it owes.

use std::{env, io, path::Path, process, thread, time::Duration};

use tabmesh_protocol::{
    Client, Code, Home, Result,
    reply::{Kind, Message, WorkTree},
    request::{Inbox, Reply},
};
use tabmesh_terminal::{Declarer, declare, text::safe};

use super::{
    program,
    project::{self, Edit, FILE, FIX},
    stage::PARTS,
};
use crate::{
    context::{self, Context},
    failure::{Failure, Outcome},
    output,
};

/// Names the agent's entry in [`PARTS`].
pub const PART_VARIABLE: &str = "TABMESH_DEMO_PART";
/// Before each step, so that a person can follow.
const PAUSE: Duration = Duration::from_millis(700);

/// Each question of the demo, with its answer.
pub const SCRIPT: [(&str, &str); 3] = [
    ("Is this back-off safe to land?", "Not yet: it retries fatal errors. Here is a fix."),
    ("I applied your fix. Good now?", "Yes, land it."),
    (super::stage::MENTION, "It passes, with the server down too."),
];
const OFF_SCRIPT: &str = "That is not in my script.";

pub enum Step {
    Verb(&'static [&'static str]),
    Edit(Edit),
    /// Asks reviewer this, with its code, and applies the code of the answer.
    Review(&'static str),
}

pub fn run(cx: &Context) -> Outcome {
    let tab = context::tab().ok_or_else(|| {
        Failure::new(Code::Usage, "this agent is part of the demo", "run `tabmesh demo`")
    })?;
    let part = PARTS.iter().find(|(name, _)| env::var(PART_VARIABLE).is_ok_and(|it| it == *name));
    report("working")?;
    declare(&Home::from_env()?, tab, Declarer::Program { pid: Some(process::id()) }, None)?;
    for step in part.map_or(&[][..], |(_, steps)| steps) {
        thread::sleep(PAUSE);
        perform(step)?;
    }
    report("idle")?;
    for _typed in io::stdin().lines().map_while(Result::ok) {
        cx.across_restarts(None, |mut node| answer(&mut node))?;
    }
    Ok(())
}

fn report(state: &str) -> Outcome {
    output::write(&format!("\x1b]7501;state={state}\x1b\\"))
}

fn perform(step: &Step) -> Outcome {
    let here = Path::new(".");
    match *step {
        Step::Verb(words) => {
            show(words)?;
            match program::output(&mut program::verb(here, words)?) {
                Ok(said) if words[0] == "ask" => show_result(&said),
                Ok(_) => Ok(()),
                // The person at the UI may have got there first, as by taking the task.
                Err(error) => show_result(&error.message),
            }
        }
        Step::Edit(edit) => {
            show(&["edit", FILE])?;
            Ok(project::edit(here, edit)?)
        }
        Step::Review(question) => {
            let ask = ["ask", "reviewer", question, "--code", "--wait=60"];
            show(&ask)?;
            let answer: Message = program::json(&mut program::verb(here, &ask)?)?;
            show_result(&answer.body)?;
            let apply = ["apply", &answer.id.to_string()];
            show(&apply)?;
            Ok(program::output(&mut program::verb(here, &apply)?).map(drop)?)
        }
    }
}

/// Leaves out the options that have values, which only arrange things.
fn show(words: &[&str]) -> Outcome {
    let is_shown = |word: &&str| !(word.starts_with("--") && word.contains('='));
    let shown = Vec::from_iter(words[1..].iter().copied().filter(is_shown));
    output::line(format!(" \x1b[32m●\x1b[m \x1b[1m{}\x1b[m {}", words[0], shown.join(" ")))
}

fn show_result(text: &str) -> Outcome {
    output::line(format!("   \x1b[2m└ {}\x1b[m", safe(text).lines().next().unwrap_or_default()))
}

fn mend(id: &str) -> Result<()> {
    let tree: WorkTree = program::json(&mut program::verb(Path::new("."), &["checkout", id])?)?;
    project::edit(&tree.path, FIX)?;
    program::output(&mut program::verb(&tree.path, &["reply", id, SCRIPT[0].1, "--code"])?)
        .map(drop)
}

fn answer(node: &mut Client) -> Result<()> {
    let inbox = node.call(Inbox {})?;
    for message in inbox.to_answer.into_iter().chain(inbox.unread) {
        let known = SCRIPT.iter().find(|(asked, _)| message.body.ends_with(asked));
        if known.is_none() && !message.from.starts_with("operator") {
            continue;
        }
        let id = message.id.to_string();
        if known == SCRIPT.first() {
            mend(&id)?;
            continue;
        }
        node.call(Reply {
            key: Some(id.clone()),
            id,
            text: known.map_or(OFF_SCRIPT, |(_, answer)| answer).into(),
            decline: known.is_none() && message.kind == Kind::Ask,
            ..Reply::default()
        })?;
    }
    Ok(())
}
