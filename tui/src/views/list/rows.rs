//! What the inbox, the task board, the claims and the people say.

use ratatui::{style::Style, text::Line};
use tabmesh_protocol::reply::{Claim, ClaimStatus, Kind, Message, Person, Task, TaskState, Why};

use super::{List, Row};
use crate::{
    action::Action,
    app::{App, OPERATOR, Subject},
    text,
    views::{
        mail::{kind_of, quote, stage},
        people::{consent, whose},
        spans,
    },
};

const NARROWEST_COLUMN: u16 = 20;

pub(super) fn row<'a>(left: Line<'a>, right: Line<'a>, subject: Subject) -> Row<'a> {
    Row { left, right, subject: Some(subject) }
}

pub(super) fn label(left: Line<'_>) -> Row<'_> {
    Row { left, ..Row::default() }
}

pub(super) fn section<'a>(title: impl Into<String>, style: Style, note: Line<'a>) -> [Row<'a>; 2] {
    let mut line = spans![title.into() => style.bold(), "  "];
    line.extend(note);
    [Row::default(), label(line)]
}

impl App {
    pub(super) fn columns(&self, list: List, width: u16) -> Vec<Vec<Row<'_>>> {
        match list {
            List::Overview => vec![self.overview(width)],
            List::Inbox => vec![self.inbox(width)],
            List::Claims => vec![self.claims()],
            List::People => vec![self.people()],
            List::Report => vec![self.report_rows(width)],
            List::Tasks => self.board(width),
        }
    }

    /// The number beside a list's name.
    pub(in crate::views) fn tally(&self, list: List) -> usize {
        let totals = self.mesh.inbox.as_ref().map(|inbox| &inbox.totals);
        match list {
            List::Overview => self.mesh.needs().len(),
            List::Inbox => totals.map_or(0, |it| it.to_answer + it.to_consume + it.unread) as usize,
            List::Tasks => self.mesh.tasks.iter().filter(|it| it.state != TaskState::Done).count(),
            List::Claims => self.mesh.claims.len(),
            List::People => self.mesh.people.iter().filter(|person| !person.you).count(),
            List::Report => 0,
        }
    }

    pub(super) fn advice(&self, words: String) -> [Row<'_>; 2] {
        [Row::default(), label(spans![words => self.theme.faint()])]
    }

    /// A task by its title.
    pub(in crate::views) fn resource<'a>(&'a self, claim: &'a Claim) -> &'a str {
        let task = claim.task.and_then(|id| self.mesh.task(id));
        task.map_or(&claim.resource, |task| &task.title)
    }

    fn inbox(&self, width: u16) -> Vec<Row<'_>> {
        let (theme, mut rows) = (self.theme, Vec::new());
        let Some(inbox) = &*self.mesh.inbox else { return rows };
        for (title, messages, total) in [
            ("To answer", &inbox.to_answer, inbox.totals.to_answer),
            ("Answers", &inbox.to_consume, inbox.totals.to_consume),
            ("Unread", &inbox.unread, inbox.totals.unread),
            ("Waiting on", &inbox.waiting_on, inbox.totals.waiting_on),
        ] {
            let note = match messages.len() as u64 {
                0 => continue,
                shown if shown < total => format!("the oldest {shown} of {total}"),
                _ => total.to_string(),
            };
            rows.extend(section(title, Style::new(), spans![note => theme.faint()]));
            for message in messages {
                let Message { id, from, to, body, sent_at, held, person, .. } = message;
                let (who, mut note) =
                    if from == OPERATOR { (to, stage(message, theme)) } else { (from, spans![]) };
                note.extend(spans![" ", text::age(self.now, *sent_at) => theme.faint()]);
                let mut line =
                    spans![" ", who => theme.person(who), whose(person) => theme.warning()];
                line.extend(kind_of(message, theme).filter(|_| message.kind == Kind::Decline));
                line.extend(spans!["  ", text::opening(body)]);
                rows.push(row(line, note, Subject::Message(*id)));
                if let Some(mut quote) = message.quote.as_ref().map(|it| quote(it, theme)) {
                    quote.spans.insert(0, "   ".into());
                    rows.push(row(quote, spans![], Subject::Message(*id)));
                }
                let held = held.as_ref().map(|why| format!("held: {why}"));
                for line in held.iter().flat_map(|held| text::wrap(held, width.saturating_sub(5))) {
                    let line = spans!["   ", line => theme.warning()];
                    rows.push(row(line, spans![], Subject::Message(*id)));
                }
            }
        }
        if rows.is_empty() {
            rows.extend(self.advice("Nothing to answer, and nothing unread.".into()));
        }
        rows
    }

    fn claims(&self) -> Vec<Row<'_>> {
        let (theme, claims) = (self.theme, &self.mesh.claims);
        if claims.is_empty() {
            return self.advice("Nobody holds a path, task or name.".into()).into();
        }
        let widest = claims.iter().map(|claim| claim.holder.len()).max().unwrap_or(0);
        let rows = claims.iter().map(|claim| {
            let Claim { holder, node, status, .. } = claim;
            let style =
                if *status == ClaimStatus::Confirmed { theme.good() } else { theme.warning() };
            let name = format!("{holder:widest$}  ");
            let project = claim.project.as_ref().map(|it| format!("{it}: ")).unwrap_or_default();
            let left = spans![name => theme.person(holder), project => theme.faint(), text::opening(self.resource(claim))];
            let right = spans![node => theme.faint(), format!("{status:>13}") => style];
            row(left, right, claim.into())
        });
        [Row::default()].into_iter().chain(rows).collect()
    }

    fn people(&self) -> Vec<Row<'_>> {
        let (theme, mut rows) = (self.theme, Vec::new());
        for person in self.mesh.people.iter() {
            let Person { name, machines, you, owner, accepted, accepts_you, held, .. } = person;
            let style = if *accepted { theme.good() } else { theme.warning() };
            let mut head = spans![name => theme.person(name), "  ", consent(person) => style];
            head.extend(spans![if *owner { "  owner" } else { "" } => theme.accent()]);
            let held = (*held > 0).then(|| format!("{} held", text::count(*held, "message")));
            let held = spans![held.unwrap_or_default() => theme.warning()];
            let mutual = if *accepts_you && !you { " · accepts you" } else { "" };
            let foot = spans![format!("  on {}{mutual}", machines.join(", ")) => theme.faint()];
            // There is nothing to decide of oneself.
            let subject = (!you).then(|| Subject::Person(name.clone()));
            rows.extend([
                Row::default(),
                Row { left: head, right: held, subject: subject.clone() },
                Row { left: foot, right: spans![], subject },
            ]);
        }
        if self.mesh.people.len() == 1 {
            let advice = format!("Nobody else is here; {} invites.", self.chord(Action::Invite));
            rows.extend(self.advice(advice));
        }
        rows
    }

    /// A column for each stage, or one below another where there is no room for that.
    fn board(&self, width: u16) -> Vec<Vec<Row<'_>>> {
        use TaskState::{Blocked, Claimed, Done, Failed, Ready};
        let theme = self.theme;
        if self.mesh.tasks.is_empty() {
            let advice = format!("No tasks; {} adds one.", self.chord(Action::NewTask));
            return vec![self.advice(advice).into()];
        }
        let stages: [(_, &[_], _); 4] = [
            ("Blocked", &[Blocked], theme.faint()),
            ("Ready", &[Ready], theme.accent()),
            ("Claimed", &[Claimed], theme.warning()),
            ("Finished", &[Done, Failed], theme.good()),
        ];
        let across = width / 4 >= NARROWEST_COLUMN;
        let several = self.mesh.tasks.windows(2).any(|pair| pair[0].project != pair[1].project);
        let columns = stages.map(|(title, states, style)| {
            let mut tasks =
                Vec::from_iter(self.mesh.tasks.iter().filter(|it| states.contains(&it.state)));
            if states.contains(&Done) {
                tasks.reverse();
            }
            let count = spans![tasks.len().to_string() => theme.faint()];
            let width = if across { width / 4 } else { width };
            let cards = tasks.into_iter().flat_map(|task| self.card(task, width, several));
            Vec::from_iter(section(title, style, count).into_iter().chain(cards))
        });
        if across { columns.into() } else { vec![columns.into_iter().flatten().collect()] }
    }

    fn card<'a>(&self, task: &'a Task, width: u16, with_project: bool) -> Vec<Row<'a>> {
        let theme = self.theme;
        let note = match (task.state, &task.holder, &task.role) {
            (TaskState::Failed, ..) => spans!["failed" => theme.bad()],
            (_, Some(holder), _) if task.status == Some(ClaimStatus::Provisional) => {
                spans![format!("{holder}, provisional") => theme.warning()]
            }
            (_, Some(holder), _) => spans![holder => theme.person(holder)],
            (_, _, Some(role)) => spans![format!("role:{role}") => theme.faint()],
            _ => spans![],
        };
        let mut foot = spans![format!("{:.4} ", task.id) => theme.faint()];
        foot.extend(note);
        let title = text::wrap(&task.title, width.saturating_sub(3)).take(3).map(Line::from);
        let author = task.person.iter().map(|it| spans![format!("from {it}") => theme.warning()]);
        let project = task.project.iter().filter(|_| with_project);
        let ignored = (!task.ignored.is_empty()).then(|| {
            spans![format!("{} ignored", text::count(task.ignored.len(), "link")) => theme.warning()]
        });
        // Its column and its holder tell the rest.
        let why = task.why.iter().filter(|it| it.needs_you || task.state == TaskState::Ready);
        let why = why.flat_map(|Why { reason, needs_you, .. }| {
            let (mark, style) =
                if *needs_you { ("▲ ", theme.warning()) } else { ("", theme.faint()) };
            let cause = format!("{mark}{}", reason.split("; ").next().unwrap_or_default());
            let cause = spans![text::opening(&cause) => style];
            text::wrap_line(&cause, width.saturating_sub(3), usize::MAX)
        });
        let card = title
            .chain(project.map(|it| spans![it => theme.accent()]))
            .chain(author)
            .chain(ignored)
            .chain(why)
            .chain([foot])
            .map(|line| row(line, spans![], Subject::Task(task.id)));
        [Row::default()].into_iter().chain(card).collect()
    }
}
