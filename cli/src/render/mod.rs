//! Replies as compact text, for people and for models. All that a peer wrote is made safe
//! here, and in a list a body is indented, so that it cannot pass for another entry.

mod branches;
mod mail;
mod panes;
mod people;
pub mod qr;
mod report;
mod usage;
mod work;

pub use self::{branches::*, mail::*, panes::*, people::*, report::*, usage::*, work::*};
use tabmesh_protocol::{
    Error, now,
    reply::{Agent, Status},
};
use tabmesh_terminal::text::safe;

use self::people::whose;

/// Who reads the text, and so how a verb is named to them.
#[derive(Clone, Copy)]
pub enum Reader {
    Shell,
    Model,
}

impl Reader {
    fn verb(self, words: &str) -> String {
        match self {
            Self::Shell => format!("`tabmesh {words}`"),
            Self::Model => format!("`{words}`"),
        }
    }
}

/// Text that must stay on one line.
pub fn inline(text: &str) -> String {
    safe(text).replace(['\n', '\t'], " ")
}

pub fn error(error: &Error) -> String {
    let hang = |text: &str| safe(text).trim_end().replace('\n', "\n  ");
    format!("error: {}\nhint: {}", hang(&error.message), hang(&error.hint))
}

/// A span of time in its largest whole unit, of those that options take.
pub fn span(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3_600 => format!("{}m", seconds / 60),
        3_600..172_800 => format!("{}h", seconds / 3_600),
        _ => format!("{}d", seconds / 86_400),
    }
}

pub fn age(moment: u64) -> String {
    format!("{} ago", span(now().saturating_sub(moment) / 1_000))
}

pub fn table<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.map(|row| row.map(|cell| inline(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).filter(|(_, width)| *width > 0);
        let line: String = cells.map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", line.trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn status(status: &Status) -> String {
    let Status { node, pid, version, .. } = status;
    let mut text = inline(&format!("{node} is up (pid {pid}, version {version})")) + "\n";
    if !status.addresses.is_empty() {
        text += &format!("listening on {}\n", inline(&status.addresses.join(", ")));
    }
    text += &match status.peers.len() {
        0 => "no peers; `tabmesh add` or `tabmesh invite` adds one\n".into(),
        _ => format!("peers:\n{}", indent(&peers(status))),
    };
    if status.behind > 0 {
        text += &format!("catching up: about {} records to fetch\n", status.behind);
    }
    text.extend(status.warnings.iter().map(|warning| format!("warning: {}\n", inline(warning))));
    text
}

fn peers(status: &Status) -> String {
    table(status.peers.iter().map(|peer| {
        let rights = match (peer.mine, peer.allowed) {
            (true, true) => "yours, controls this node",
            (true, false) => "yours",
            (false, true) => "controls this node",
            (false, false) => "",
        };
        let link = match (peer.online, &peer.path, peer.rtt_ms) {
            (true, Some(path), Some(rtt)) => format!("online at {path}, {rtt:.1} ms"),
            (true, ..) => "online".into(),
            (false, ..) => "offline".into(),
        };
        let backlog = match peer.backlog {
            0 => "up to date".into(),
            records => format!("{records} to send"),
        };
        let version = peer.version.as_ref().map(|it| format!("version {it}")).unwrap_or_default();
        [peer.name.clone(), link, backlog, version, rights.into()]
    }))
}

pub fn agents(agents: &[Agent]) -> String {
    if agents.is_empty() {
        return "no agents; `tabmesh run NAME` starts one".into();
    }
    let rows = table(agents.iter().map(|agent| {
        let you = if agent.you { " (you)" } else { "" };
        let roles: Vec<_> = agent.roles.iter().map(|role| format!("role:{role}")).collect();
        let error = agent.error.as_ref().map(|why| format!("error: {why}"));
        let held = agent.held.as_ref().map(|why| format!("held: {why}"));
        let mut notes = Vec::from_iter(error.into_iter().chain(held));
        let suspended = agent.suspended.as_ref().map(|it| it.reason.clone());
        notes.splice(..0, suspended.filter(|it| agent.held.as_ref() != Some(it)));
        notes.extend(agent.stalled.clone().filter(|_| notes.is_empty()));
        notes.splice(..0, agent.needs_you.then(|| "NEEDS YOU".into()));
        let name = format!("{}{you}{}", agent.name, whose(&agent.person));
        [
            name,
            format!("on {}", agent.node),
            agent.state.to_string(),
            agent.branch.clone().unwrap_or_default(),
            agent
                .changes
                .as_ref()
                .filter(|it| it.files > 0)
                .map(ToString::to_string)
                .unwrap_or_default(),
            roles.join(" "),
            notes.join("  "),
        ]
    }));
    if agents.iter().all(|agent| agent.project.is_none()) {
        return rows;
    }
    let (mut rows, mut text) = (rows.lines(), String::new());
    for group in agents.chunk_by(|a, b| a.project == b.project) {
        text += &format!("{}:\n", inline(group[0].project.as_deref().unwrap_or("no project")));
        text.extend(rows.by_ref().take(group.len()).map(indent));
    }
    text
}

pub fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect()
}
