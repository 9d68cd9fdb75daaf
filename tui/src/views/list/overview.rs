//! What the overview says: needs, agents by project and node, and channels.

use ratatui::style::Style;
use tabmesh_protocol::reply::{Agent, Budget, Message};

use super::{
    Row,
    rows::{label, row, section},
};
use crate::{
    action::Action,
    app::{App, Need, Subject},
    text,
    views::{
        budgets, chart, lamp, people::whose, privacy, short_name, spans, unread, work::progress,
    },
};

impl App {
    pub(super) fn overview(&self, width: u16) -> Vec<Row<'_>> {
        let (theme, mesh, mut rows) = (self.theme, &self.mesh, Vec::new());
        let Some(status) = &*mesh.status else { return rows };
        rows.extend(self.needs());
        let projects = mesh.projects();
        for (project, agents) in &projects {
            rows.extend(section(*project, theme.accent(), spans![]));
            for agents in agents.chunk_by(|a, b| a.node == b.node) {
                let mut host = spans![&agents[0].node => Style::new().bold(), "  "];
                host.extend(self.link_note(&agents[0].node));
                rows.push(label(host));
                rows.extend(agents.iter().flat_map(|agent| self.agent(agent, width)));
            }
        }
        let mut nodes = vec![&status.node];
        let peers = status.peers.iter().map(|peer| &peer.name);
        for node in mesh.agents.iter().map(|agent| &agent.node).chain(peers) {
            nodes.extend((!nodes.contains(&node)).then_some(node));
        }
        nodes.retain(|&node| projects.is_empty() || mesh.agents.iter().all(|it| it.node != *node));
        for node in nodes {
            rows.extend(section(node, Style::new(), self.link_note(node)));
            let before = rows.len();
            let agents = mesh.agents.iter().filter(|agent| agent.node == *node);
            rows.extend(agents.flat_map(|agent| self.agent(agent, width)));
            if rows.len() == before {
                let words = format!(" no agents; {} starts one", self.chord(Action::Start));
                rows.push(label(spans![words => theme.faint()]));
            }
        }
        if status.peers.is_empty() {
            rows.extend(self.advice(format!("{} invites a machine", self.chord(Action::Invite))));
        }
        if !mesh.budgets.is_empty() {
            rows.extend(section("Budgets", Style::new(), spans!["tokens today" => theme.faint()]));
            rows.extend(mesh.budgets.iter().map(|budget| self.budget(budget)));
        }
        rows.extend(section("Channels", Style::new(), spans![]));
        rows.extend(mesh.channels.iter().filter(|channel| !channel.archived).map(|channel| {
            let topic = text::opening(&channel.topic);
            let about = format!("{}  {topic}", privacy(channel));
            let name = spans![" # " => theme.faint(), &channel.name, about => theme.faint()];
            let note = unread(channel).map(|count| format!("{count} unread"));
            let note = spans![note.unwrap_or_default() => theme.accent()];
            row(name, note, Subject::Channel(channel.name.clone()))
        }));
        for warning in &status.warnings {
            rows.push(Row::default());
            let lines = text::wrap(warning, width.saturating_sub(2));
            rows.extend(lines.map(|line| label(spans![line => theme.warning()])));
        }
        rows
    }

    pub(super) fn needs(&self) -> Vec<Row<'_>> {
        let (theme, mesh, mut rows) = (self.theme, &self.mesh, Vec::new());
        let needs = mesh.needs();
        if !needs.is_empty() {
            rows.extend(section("Needs you", theme.warning(), spans![]));
        }
        let more = mesh.needs.count.saturating_sub(needs.len() as u64);
        rows.extend(needs.into_iter().flat_map(|need| self.need(need)));
        if more > 0 {
            let words = format!("   and {more} more, which show as you settle these");
            rows.push(label(spans![words => theme.faint()]));
        }
        rows
    }

    fn budget(&self, budget: &Budget) -> Row<'_> {
        let (theme, Budget { scope, name, tokens, used, is_spent, .. }) = (self.theme, budget);
        let style = if *is_spent { theme.warning() } else { theme.good() };
        let line = spans![
            " ",
            text::column(&budgets::holder(*scope, name.as_deref()), 26),
            chart::meter(*used, tokens.unwrap_or(0), 12) => style,
            "  ",
            budgets::standing(budget),
        ];
        row(line, spans![], Subject::Budget(*scope, name.clone()))
    }

    /// A request for consent has a second row, with its first message.
    fn need(&self, Need { subject, who, what }: Need) -> Vec<Row<'_>> {
        let (theme, style) = (self.theme, self.theme.person(&who));
        let line = spans![" ▲ " => theme.warning(), who => style, " ", what];
        let mut rows = vec![row(line, spans![], subject.clone())];
        if let Subject::Request(person) = &subject
            && let Some(request) = self.mesh.request(person)
        {
            let Message { from, body, .. } = &request.first;
            let first = spans![format!("   {from}: ") => theme.faint(), text::opening(body)];
            let key = spans![format!("{} accepts", self.chord(Action::Accept)) => theme.accent()];
            rows.push(row(first, key, subject));
        }
        rows
    }

    fn agent<'a>(&'a self, agent: &'a Agent, width: u16) -> Vec<Row<'a>> {
        let (theme, Agent { name, state, roles, error, unread, owes, .. }) = (self.theme, agent);
        let widest = self.mesh.agents.iter().map(|it| short_name(it).len()).max().unwrap_or(0);
        let lamp = lamp(*state, theme);
        let head = spans![
            " ",
            lamp.clone(),
            format!(" {:widest$}  ", short_name(agent)) => theme.person(name),
            format!("{state:13}") => lamp.style,
            format!("{}{}", roles.join(", "), whose(&agent.person)).trim().to_owned() => theme.faint(),
        ];
        let subject = || Subject::Agent(name.clone());
        let counts = [(*unread, "unread"), (*owes, "to answer")].into_iter().filter(|it| it.0 > 0);
        let mail = Vec::from_iter(counts.map(|(count, what)| format!("{count} {what}"))).join(", ");
        let mut rows = vec![row(head, spans![mail => theme.accent()], subject())];
        if let Some(progress) = text::given(progress(agent)) {
            rows.push(row(spans!["   ", progress => theme.faint()], spans![], subject()));
        }
        let claims = self.mesh.claims.iter().filter(|claim| claim.holder == *name);
        let claims = Vec::from_iter(claims.map(|claim| self.resource(claim))).join(", ");
        if !claims.is_empty() {
            let line = spans![format!("   holds {}", text::opening(&claims)) => theme.faint()];
            rows.push(row(line, spans![], subject()));
        }
        let suspension = self.suspension_note(agent);
        let held = budgets::other_hold(agent).map(|why| format!("mail is held: {why}"));
        let error = error.as_ref().map(|why| format!("its last turn failed: {why}"));
        for line in suspension
            .iter()
            .chain(&error)
            .chain(&held)
            .flat_map(|note| text::wrap(note, width.saturating_sub(5)))
        {
            rows.push(row(spans!["   ", line => theme.warning()], spans![], subject()));
        }
        rows
    }
}
