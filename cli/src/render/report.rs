//! The report, to be read at a glance.

use tabmesh_protocol::reply::{
    AgentReport, Approval, Finished, Kind, Needs, Report, Task, TimeSpent, Unlanded, Used,
};

use super::{indent, inline, table, usage::grouped, whose};

/// The most of an agent's finished tasks that are listed.
const LISTED: usize = 20;
/// In characters.
const LONGEST_QUOTE: usize = 100;

pub fn report(report: &Report) -> String {
    let finished = || report.agents.iter().flat_map(|agent| &agent.finished);
    let failed = finished().filter(|it| it.failed).count();
    let to_land: usize = report.agents.iter().map(|agent| agent.to_land.len()).sum();
    let stuck = report.tasks.iter().filter(|task| needs_you(task)).count();
    let mut text = format!(
        "In the last {}: {} done, {failed} failed, {to_land} to land, {} for you\n",
        length(report.until - report.since),
        count((finished().count() - failed) as u64, "task"),
        count(report.needs.count + stuck as u64, "thing"),
    );
    if report.used.input.is_some() {
        let are_all_known = report.agents.iter().all(|agent| agent.used.input.is_some());
        let floor = if are_all_known { "" } else { "at least " };
        text += &format!("Used: {floor}{}\n", used(&report.used));
    }
    if !report.offline.is_empty() {
        let offline = inline(&report.offline.join(", "));
        text += &format!("Out of reach, so there may be more: {offline}\n");
    }
    if report.agents.is_empty() {
        text += "\nYou have no agents; `tabmesh run NAME` starts one.\n";
    }
    text.extend(report.agents.iter().map(agent));
    if !report.tasks.is_empty() {
        text += &format!("\nNot done:\n{}", indent(&open_tasks(report)));
    }
    match needs(&report.needs) {
        needs if !needs.is_empty() => text + "\nNeeds you:\n" + &indent(&needs),
        _ if stuck > 0 => text + "\nNothing else needs you.\n",
        _ => text + "\nNothing needs you.\n",
    }
}

fn agent(agent: &AgentReport) -> String {
    let AgentReport { name, node, state, finished, answered, to_land, time, .. } = agent;
    let hidden = finished.len().saturating_sub(LISTED);
    let mut rows = Vec::new();
    rows.extend((hidden > 0).then(|| ("earlier", count(hidden as u64, "task"))));
    rows.extend(finished[hidden..].iter().map(finish));
    rows.extend((*answered > 0).then(|| ("answered", count(*answered, "question"))));
    rows.extend(to_land.iter().map(|it| ("to land", unlanded(it))));
    rows.push(("used", used(&agent.used)));
    rows.extend((!time.is_empty()).then(|| ("time", shares(time))));
    let project = agent.project.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
    let rows = table(rows.into_iter().map(|(key, value)| [format!("{key:8}"), value]));
    format!("\n{}\n{}", inline(&format!("{name}{project} on {node}, now {state}")), indent(&rows))
}

fn finish(Finished { task, title, failed, note, .. }: &Finished) -> (&'static str, String) {
    let note = if note.is_empty() { String::new() } else { format!(": {}", quote(note)) };
    (if *failed { "failed" } else { "done" }, format!("{task} {}{note}", quote(title)))
}

fn unlanded(Unlanded { title, changes, command, .. }: &Unlanded) -> String {
    let what = changes.as_ref().map_or_else(|| quote(title), |it| format!("{it} in its folder"));
    format!("`{command}`  {what}")
}

fn used(used: &Used) -> String {
    let [Some(input), Some(cached), Some(output)] =
        [used.input, used.cached, used.output].map(|tokens| tokens.map(grouped))
    else {
        return "unknown".into();
    };
    let cost = match used.cost {
        Some(cost) => format!(", cost {cost:.*}", if cost < 0.1 { 4 } else { 2 }),
        None if used.series.iter().all(|tokens| *tokens == 0) => String::new(),
        None => ", cost unknown".into(),
    };
    format!("{input} tokens in, {cached} cached, {output} out{cost}")
}

/// What took under a second is left out, unless that is all there is.
fn shares(time: &[TimeSpent]) -> String {
    let shown = time.iter().enumerate().filter(|(index, it)| *index == 0 || it.millis >= 1_000);
    Vec::from_iter(shown.map(|(_, it)| format!("{} {}", length(it.millis), it.label))).join(", ")
}

fn needs_you(task: &Task) -> bool {
    task.why.as_ref().is_some_and(|why| why.needs_you)
}

/// Those that need a person come first.
fn open_tasks(report: &Report) -> String {
    let mut tasks = Vec::from_iter(&report.tasks);
    tasks.sort_by_key(|task| !needs_you(task));
    let mut text = String::new();
    for task in tasks {
        let mark = if needs_you(task) { "  NEEDS YOU" } else { "" };
        let title = quote(&task.title) + &whose(&task.person);
        let reason =
            task.why.as_ref().map_or_else(|| task.state.to_string(), |it| inline(&it.reason));
        text += &format!("{} {title}{mark}\n  {reason}\n", task.id);
    }
    if report.has_more_tasks {
        text += "and older ones; `tabmesh task list --help` says how to page through them\n";
    }
    text
}

fn needs(Needs { approvals, stalled, requests, mail, count, .. }: &Needs) -> String {
    let mut lines = Vec::new();
    for Approval { id, agent, tool, .. } in approvals {
        lines.push(format!("{agent} asks to use {tool}; `tabmesh approvals` shows {id} in full"));
    }
    for agent in stalled {
        lines.push(format!("{}: {}", agent.name, agent.stalled.as_deref().unwrap_or("stalled")));
    }
    for person in requests.iter().map(|request| &request.person) {
        lines.push(format!(
            "{person} has written to your agents; `tabmesh accept {person}` lets that through"
        ));
    }
    for message in mail {
        let (id, from, body) = (message.id, &message.from, quote(&message.body));
        lines.push(match message.kind {
            Kind::Ask => format!("{from} asks: {body}  `tabmesh reply {id} TEXT`"),
            _ => format!("notice {id}: {body}"),
        });
    }
    let more = count.saturating_sub(lines.len() as u64);
    lines.extend((more > 0).then(|| format!("and {more} more in `tabmesh inbox`")));
    lines.iter().map(|line| inline(line) + "\n").collect()
}

fn quote(text: &str) -> String {
    let text = inline(text.trim());
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// In its two largest units, or in minutes or seconds alone.
fn length(millis: u64) -> String {
    let (seconds, minutes, hours) = (millis / 1_000, millis / 60_000, millis / 3_600_000);
    match (minutes, hours) {
        (0, _) => format!("{seconds}s"),
        (_, 0) => format!("{minutes}m"),
        (_, 48..) if hours % 24 == 0 => format!("{}d", hours / 24),
        (_, 48..) => format!("{}d{}h", hours / 24, hours % 24),
        _ if minutes % 60 == 0 => format!("{hours}h"),
        _ => format!("{hours}h{:02}m", minutes % 60),
    }
}
