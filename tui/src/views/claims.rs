//! Releasing a claim, on a task or on anything else.

use tabmesh_protocol::{
    reply::Claim,
    request::{Checkout, Release, Resources, TaskRelease},
};

use super::dialog::Choice;
use crate::app::App;

impl App {
    pub fn release(&mut self) {
        let selected = self.selected();
        let (what, holder, task) = match (selected.task, selected.claim) {
            (Some(task), _) => (&*task.title, task.holder.as_deref(), Some(task.id)),
            (_, Some(claim)) => (self.resource(claim), Some(&*claim.holder), claim.task),
            _ => return,
        };
        let about = format!("{what}\n\nIt is held by {}.", holder.unwrap_or("nobody"));
        let resources = selected.claim.map(resources).unwrap_or_default();
        let release = Choice::new('y', "Release it", move |app| match task {
            Some(id) => {
                app.request(TaskRelease { id: id.to_string() }, |app, _| app.tell("released"))
            }
            None => app.request(Release { resources, all: false }, |app, _| app.tell("released")),
        });
        self.menu("Release this claim?", &about, vec![release]);
    }
}

fn resources(Claim { resource, repository, .. }: &Claim) -> Resources {
    match repository.clone() {
        Some(root_commit) => Resources {
            places: vec![Checkout { root_commit, folder: resource.into() }],
            ..Resources::default()
        },
        None => Resources { names: vec![resource.clone()], ..Resources::default() },
    }
}
