//! A harness's request for a permission, and the person's answer.

use tabmesh_protocol::{reply::Approval, request::Decide};

use super::dialog::Choice;
use crate::app::{App, View};

impl App {
    pub(super) fn open_approval(&mut self, approval: Approval) {
        let Approval { id, agent, node, tool, subject, input, answerable, .. } = approval;
        let title = format!("{agent} on {node} asks to use {tool}");
        let decide = move |app: &mut Self, allow, reason| {
            app.request(Decide { id: id.to_string(), allow, reason }, |app, decision| {
                app.tell(format!("{} for {}", decision.resolution, decision.approval.agent));
            });
        };
        let denial = format!("Deny {agent} the use of {tool}");
        let mut choices = Vec::new();
        if answerable {
            choices.push(Choice::new('y', "Allow it once", move |app| decide(app, true, None)));
            choices.push(Choice::new('n', "Deny it", move |app| decide(app, false, None)));
            choices.push(Choice::new('r', "Deny it, and say why", move |app| {
                app.form_about(
                    ("deny", id.to_string()),
                    &denial,
                    "",
                    [("Why", "", "")],
                    move |app, [why]| decide(app, false, Some(why)),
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
