//! What the report says: the totals, each agent, the tasks that are left, and what needs the person.

use ratatui::{
    style::Style,
    text::{Line, Span},
};
use tabmesh_protocol::reply::{AgentReport, Finished, Report, Task, TimeSpent, Unlanded, Used};

use super::{
    Row,
    rows::{label, row, section},
};
use crate::{
    action::Action,
    app::{App, Subject},
    text,
    theme::Theme,
    views::{
        chart::{self, Scale},
        dialog::Choice,
        lamp, spans,
    },
};

const HOUR: u64 = 3_600_000;
const PERIODS: [(u64, &str); 6] = [
    (HOUR, "hour"),
    (8 * HOUR, "8 hours"),
    (12 * HOUR, "12 hours"),
    (24 * HOUR, "24 hours"),
    (7 * 24 * HOUR, "7 days"),
    (30 * 24 * HOUR, "30 days"),
];
/// The columns before a chart, which hold its name.
const GUTTER: u16 = 10;
/// The rows of the chart of all tokens.
const HEIGHT: u64 = 4;

impl App {
    pub(super) fn choose_period(&mut self) {
        let choices = PERIODS.into_iter().zip('1'..).map(|((period, words), key)| {
            Choice::new(key, format!("The last {words}"), move |app| app.mesh.report_on(period))
        });
        self.menu("Report on", "", choices.collect());
    }

    pub(super) fn report_rows(&self, width: u16) -> Vec<Row<'_>> {
        let Some(report) = &*self.mesh.report else {
            return self.advice("The node has yet to send the report.".into()).into();
        };
        let (theme, period) = (self.theme, report.since..report.until);
        let scale = Scale { period, width: width.saturating_sub(GUTTER + 2) };
        let mut rows = self.totals(report, &scale);
        for agent in &report.agents {
            rows.extend(self.agent_report(agent, report, &scale));
        }
        if report.agents.is_empty() {
            rows.extend(self.advice("You had no agents in this period.".into()));
        }
        if !report.tasks.is_empty() {
            let more = if report.has_more_tasks { "only the latest" } else { "" };
            rows.extend(section("Not done", Style::new(), spans![more => theme.warning()]));
            rows.extend(report.tasks.iter().flat_map(|task| self.unfinished(task, width)));
        }
        match self.for_you(report) {
            0 => rows.extend(self.advice("Nothing needs you.".into())),
            _ => rows.extend(self.needs()),
        }
        rows
    }

    fn for_you(&self, report: &Report) -> u64 {
        self.mesh.needs.count + report.tasks.iter().filter(|it| needs_you(it)).count() as u64
    }

    fn totals(&self, report: &Report, scale: &Scale) -> Vec<Row<'_>> {
        let (theme, Report { since, until, step, agents, used, .. }) = (self.theme, report);
        let length = text::duration(until.saturating_sub(*since));
        let head = spans![
            format!("Since {}", self.clock(*since)) => Style::new().bold(),
            format!("  {length}") => theme.faint(),
        ];
        let finished = agents.iter().flat_map(|it| &it.finished).filter(|it| !it.failed).count();
        let to_land: usize = agents.iter().map(|it| it.to_land.len()).sum();
        let (left, more) = (report.tasks.len(), if report.has_more_tasks { "+" } else { "" });
        let yours = self.for_you(report);
        let counts = format!(
            "{finished} done · {to_land} to land · {left}{more} not done · {yours} for you"
        );
        let mut rows = vec![Row::default(), row(head, counts.into(), Subject::Period)];
        rows.extend(report.offline.iter().map(|node| {
            let words = format!("{node} is out of reach, and may have more to tell");
            label(spans![words => theme.warning()])
        }));
        rows.push(self.named("used", spent(used).into()));
        if let Some(peak @ 1..) = used.series.iter().copied().max() {
            let names = [text::tokens(peak), format!("in {}", text::duration(*step))];
            for (index, bars) in scale.bars(&used.series, *step, peak, HEIGHT).iter().enumerate() {
                let name = names.get(index).map_or("", String::as_str);
                rows.push(self.named(name, spans![bars.clone() => theme.accent()]));
            }
            rows.push(self.axis(scale));
        }
        rows
    }

    fn agent_report<'a>(
        &'a self,
        agent: &'a AgentReport,
        report: &Report,
        scale: &Scale,
    ) -> Vec<Row<'a>> {
        let (theme, AgentReport { name, node, state, used, time, answered, .. }) =
            (self.theme, agent);
        let lamp = lamp(*state, theme);
        let mut head = spans![name => theme.person(name), format!(" on {node}  ") => theme.faint()];
        head.extend(spans![lamp.clone(), format!(" {state}") => lamp.style]);
        head.extend(self.mesh.agent(name).and_then(|it| self.suspension_mark(it)));
        let answers = (*answered > 0).then(|| text::count(*answered, "answer"));
        let answers = spans![answers.unwrap_or_default() => theme.faint()];
        let mut rows = vec![Row::default(), row(head, answers, Subject::Agent(name.clone()))];
        rows.extend(agent.finished.iter().map(|it| self.finished(it)));
        rows.extend(agent.to_land.iter().map(|it| self.unlanded(it)));
        rows.push(self.named("used", spent(used).into()));
        if used.series.iter().any(|&tokens| tokens > 0) {
            // One scale for all agents, so that they can be compared.
            let peak = report.agents.iter().flat_map(|it| &it.used.series).max().unwrap_or(&0);
            let bars = scale.bars(&used.series, report.step, *peak, 1).concat();
            rows.push(self.named("tokens", spans![bars => theme.accent()]));
        }
        if !time.is_empty() {
            rows.push(self.named("when", scale.timeline(&agent.timeline, theme)));
            rows.push(self.axis(scale));
            rows.push(self.named("time", chart::split(time, scale.width, theme)));
            rows.extend(legend(time, scale.width, theme).into_iter().map(|it| self.named("", it)));
        }
        rows
    }

    fn finished(&self, Finished { task, title, failed, note, at }: &Finished) -> Row<'_> {
        let theme = self.theme;
        let (word, style) = if *failed { ("failed", theme.bad()) } else { ("done", theme.good()) };
        let note = format!("  {}", text::opening(note));
        let line = spans![gutter(word) => style, text::opening(title), note => theme.faint()];
        row(line, spans![self.clock(*at) => theme.faint()], Subject::Finished(*task, *at))
    }

    fn unlanded(&self, Unlanded { name, title, changes, .. }: &Unlanded) -> Row<'_> {
        let theme = self.theme;
        let line = spans![gutter("to land") => theme.accent(), text::opening(title)];
        let changes = changes.as_ref().map(|it| format!("{it}  ")).unwrap_or_default();
        let key = format!("{} lands", self.chord(Action::Land));
        let note = spans![changes => theme.faint(), key => theme.accent()];
        row(line, note, Subject::Unlanded(name.clone()))
    }

    fn unfinished(&self, task: &Task, width: u16) -> Vec<Row<'_>> {
        let (theme, subject) = (self.theme, || Subject::Task(task.id));
        let mark = if needs_you(task) { " ▲ " } else { "   " };
        let line = spans![mark => theme.warning(), text::opening(&task.title)];
        let note = spans![format!("{} {:.4}", task.state, task.id) => theme.faint()];
        let reason = task.why.iter().flat_map(|it| text::wrap(&it.reason, width.saturating_sub(7)));
        let reason =
            reason.map(|it| row(spans!["     ", it => theme.faint()], spans![], subject()));
        [row(line, note, subject())].into_iter().chain(reason).collect()
    }

    fn axis(&self, scale: &Scale) -> Row<'static> {
        self.named("", spans![scale.axis(|at| self.clock(at)) => self.theme.faint()])
    }

    fn named(&self, name: &str, mut line: Line<'static>) -> Row<'static> {
        line.spans.insert(0, Span::styled(gutter(name), self.theme.faint()));
        label(line)
    }
}

fn needs_you(task: &Task) -> bool {
    task.why.as_ref().is_some_and(|why| why.needs_you)
}

fn gutter(name: &str) -> String {
    format!("{name:>0$} ", usize::from(GUTTER) - 1)
}

fn spent(Used { input, cached, output, cost, .. }: &Used) -> String {
    let figures = [(input, "input"), (cached, "cached"), (output, "output")];
    let mut parts = match figures.iter().all(|it| it.0.is_none()) {
        true => vec!["unknown".into()],
        false => Vec::from_iter(figures.map(|(tokens, kind)| {
            format!("{} {kind}", tokens.map_or("unknown".into(), text::tokens))
        })),
    };
    parts.extend(cost.map(|cost| format!("cost {cost:.*}", if cost < 0.1 { 4 } else { 2 })));
    parts.join(" · ")
}

/// Each shape with its meaning and its time, in rows that break between them.
fn legend(time: &[TimeSpent], width: u16, theme: Theme) -> Vec<Line<'static>> {
    let mut lines = Vec::<Line>::new();
    for TimeSpent { doing, label, millis, .. } in time {
        let words = format!(" {} {}", text::opening(label), text::duration(*millis));
        let item = spans![chart::mark(*doing, 1, theme), words];
        match lines.last_mut().filter(|it| it.width() + 3 + item.width() <= usize::from(width)) {
            Some(line) => line.extend(spans!["   "].into_iter().chain(item)),
            None => lines.push(item),
        }
    }
    lines
}
