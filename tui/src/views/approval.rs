//! A harness's request for a permission, and the person's answer.

use ratatui::style::Style;
use tabmesh_protocol::{reply::Approval, request::Decide};

use super::dialog::Choice;
use crate::{
    action::Action,
    app::{App, Target, View},
    canvas::{Canvas, inset, take_top},
    text,
};

impl App {
    /// Across the top of the screen, where a plugin's dialog or an error could hide the request.
    pub(super) fn draw_approval_banner(&self, canvas: &mut Canvas) {
        let Some(Approval { agent, tool, .. }) = self.mesh.needs.approvals.first() else { return };
        let (top, key) = (take_top(self.screen, 1).0, self.chord(Action::Attention));
        canvas.rule(top, " ", Style::reset().patch(self.theme.alert()));
        canvas.put(inset(top), text::opening(&format!("▲ {agent} asks to use {tool}: {key}")));
        canvas.target(top, Target::Action(Action::Attention));
    }

    pub(super) fn open_approval(&mut self, approval: Approval) {
        let Approval { id, agent, node, tool, subject, input, answerable, always_in, .. } =
            approval;
        let title = format!("{agent} on {node} asks to use {tool}");
        let decide = move |app: &mut Self, allow, always, reason| {
            app.request(Decide { id: id.to_string(), allow, always, reason }, |app, decision| {
                app.tell(format!("{} for {}", decision.resolution, decision.approval.agent));
            });
        };
        let denial = format!("Deny {agent} the use of {tool}");
        let mut choices = Vec::new();
        if answerable {
            choices
                .push(Choice::new('y', "Allow it once", move |app| decide(app, true, false, None)));
            choices.extend(always_in.map(|project| {
                let words = format!("Allow exactly this always, in {project}");
                // Not `a`, which opens this menu: pressed twice, it would allow a call unread.
                Choice::new('!', &words, move |app| decide(app, true, true, None))
            }));
            choices.push(Choice::new('n', "Deny it", move |app| decide(app, false, false, None)));
            choices.push(Choice::new('r', "Deny it, and say why", move |app| {
                app.form_about(
                    ("deny", id.to_string()),
                    &denial,
                    "",
                    [("Why", "", "")],
                    move |app, [why]| decide(app, false, false, Some(why)),
                );
            }));
        }
        choices.push(Choice::new('t', "Go to its tab", |app| app.show(View::Tab(agent))));
        self.menu(
            &title,
            &format!("{}\n\n{}", Approval::escaped(&subject), Approval::escaped(&input)),
            choices,
        );
    }
}
