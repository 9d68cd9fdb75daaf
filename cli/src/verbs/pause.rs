//! `pause` and `resume`.

use tabmesh_protocol::{
    reply::Pauses,
    request::{Pause, Resume},
};

use crate::{context::Context, failure::Outcome, output, render::inline};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Args {
    /// Agents of yours, on any of your machines
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// All your agents, with any that is started meanwhile
    #[arg(long)]
    all: bool,
}

pub fn pause(cx: &Context, Args { names, all }: Args) -> Outcome {
    cx.print(&cx.call(Pause { names, all })?, describe)
}

pub fn resume(cx: &Context, Args { names, all }: Args) -> Outcome {
    let pauses = cx.call(Resume { names, all })?;
    pauses.notes.iter().for_each(|note| output::note(note));
    cx.print(&pauses, describe)
}

fn describe(Pauses { all, paused, offline, .. }: &Pauses) -> String {
    let later = all.then(|| "any agent that is started before `tabmesh resume --all`".into());
    let mut text = match &Vec::from_iter(paused.iter().cloned().chain(later))[..] {
        [] => "no agent is paused\n".into(),
        paused => format!("paused: {}\n", inline(&paused.join(", "))),
    };
    for node in offline {
        text += &format!("{} is out of reach, and hears of this when it is back\n", inline(node));
    }
    text
}
