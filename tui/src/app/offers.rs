//! What the node offers for the selection. Keys, hints and the palette all ask here.

use tabmesh_protocol::{
    Error,
    reply::{Action as Act, Actions, Agent, BudgetScope, Channel, Claim, Message, Offer, Task},
    request::{Deliver, Interrupt},
};

use super::{App, Mesh, Subject, View};
use crate::{
    action::Action,
    views::{
        chat::{CHANNEL_ACTS, Room},
        mail::{is_unread, opens_thread},
    },
};

/// The items that a key would act on.
#[derive(Default)]
pub struct Selected<'a> {
    pub agent: Option<&'a Agent>,
    pub task: Option<&'a Task>,
    pub claim: Option<&'a Claim>,
    pub message: Option<&'a Message>,
    pub channel: Option<&'a Channel>,
    /// The keyboard is in a terminal whose program has ended.
    has_ended: bool,
    /// The report lists it as work to land.
    is_unlanded: bool,
}

pub enum Verdict<'a> {
    /// It asks nothing of the node's offers, as when it only moves about.
    Free,
    Offered(Act, &'a Offer),
    Refused(&'a Error),
    /// It makes no sense here, for this reason.
    Absent(String),
}

impl Verdict<'_> {
    pub fn allows(&self) -> bool {
        matches!(self, Self::Free | Self::Offered(..))
    }
}

/// The first of `wanted` that is offered, or else the first refusal.
pub fn choose<'a>(actions: &'a Actions, wanted: &[Act], item: &str) -> Verdict<'a> {
    let known = wanted.iter().filter_map(|act| Some((*act, actions.get(act)?)));
    match known.min_by_key(|(_, offer)| offer.refusal.is_some()) {
        Some((_, Offer { refusal: Some(refusal), .. })) => Verdict::Refused(refusal),
        Some((act, offer)) => Verdict::Offered(act, offer),
        None => Verdict::Absent(format!("that does not apply to {item}")),
    }
}

impl<'a> Selected<'a> {
    pub fn verdict(&self, action: Action) -> Verdict<'a> {
        let agent = |act| {
            let Agent { name, state, actions, .. } = self.agent?;
            Some(choose(actions, &[act], &format!("{name}, which is {state}")))
        };
        let task = |acts: &[Act]| {
            let Task { state, actions, .. } = self.task?;
            Some(choose(actions, acts, &format!("this task, which is {state}")))
        };
        let message = |acts: &[Act]| Some(choose(&self.message?.actions, acts, "this message"));
        let channel = |acts: &[Act]| Some(choose(&self.channel?.actions, acts, "this channel"));
        let claim = || Some(choose(&self.claim?.actions, &[Act::Release], "this claim"));
        let work = |act| task(&[act]).or_else(|| agent(act));
        let (verdict, item) = match (action, self.message) {
            (Action::Stop, _) => (agent(Act::Stop), "an agent"),
            (Action::Interrupt, _) => (agent(Act::Interrupt), "an agent"),
            (Action::Deliver, _) => (agent(Act::Deliver), "an agent"),
            (Action::Pause, _) => (agent(Act::Pause), "an agent"),
            (Action::Resume, _) => (agent(Act::Resume), "an agent"),
            (Action::Shell, _) => (agent(Act::Shell), "an agent"),
            (Action::Move, _) => (agent(Act::Move), "an agent"),
            (Action::Open, _) if self.has_ended => (agent(Act::Start), "an agent"),
            (Action::Diff | Action::Land, _) if self.is_unlanded => return Verdict::Free,
            (Action::Diff, _) => (work(Act::Diff), "an agent or a finished task"),
            (Action::Land, _) => (work(Act::Land), "an agent or a finished task"),
            (Action::Take, _) => (task(&[Act::Take, Act::TakeProvisionally]), "a task"),
            (Action::Finish, _) => (task(&[Act::Finish]), "a task"),
            (Action::Reopen, _) => (task(&[Act::Reopen]), "a task"),
            (Action::EditTask, _) => (task(&[Act::Edit]), "a task"),
            (Action::Release, _) => (task(&[Act::Release]).or_else(claim), "a task or a claim"),
            (Action::Dismiss, _) if self.task.is_some() => (task(&[Act::Delete]), "a task"),
            (Action::Dismiss, Some(it)) if it.owed || !is_unread(it) => {
                (message(&[Act::Decline, Act::Resolve]), "a message")
            }
            (Action::Reply, Some(it)) if !opens_thread(it) => {
                (message(&[Act::Answer, Act::Reply]), "a message")
            }
            (Action::Retract, _) => (message(&[Act::Retract]), "a message"),
            (Action::Readers, _) => (channel(&[Act::Readers]), "a private channel"),
            (Action::ChannelMenu, _) => (channel(&CHANNEL_ACTS), "a channel"),
            _ => return Verdict::Free,
        };
        verdict.unwrap_or_else(|| Verdict::Absent(format!("select {item} first")))
    }
}

impl Mesh {
    /// For the agent, task or channel of this name or id.
    pub fn offer(&self, act: Act, name: &str) -> Option<&Offer> {
        let task = || self.task(name.parse().ok()?)?.actions.get(&act);
        let channel = || self.channel(name.trim_start_matches('#'))?.actions.get(&act);
        self.agent(name).and_then(|it| it.actions.get(&act)).or_else(task).or_else(channel)
    }
}

/// The key that does it to the selection.
pub fn key_for(act: Act) -> Option<Action> {
    Some(match act {
        Act::Answer | Act::Reply => Action::Reply,
        Act::Decline | Act::Resolve => Action::Dismiss,
        Act::Retract => Action::Retract,
        Act::Take | Act::TakeProvisionally => Action::Take,
        Act::Finish => Action::Finish,
        Act::Release => Action::Release,
        Act::Reopen => Action::Reopen,
        Act::Shell => Action::Shell,
        Act::Interrupt => Action::Interrupt,
        Act::Deliver => Action::Deliver,
        Act::Pause => Action::Pause,
        Act::Resume => Action::Resume,
        Act::Budget => Action::Budget,
        Act::Stop => Action::Stop,
        Act::Move => Action::Move,
        Act::Diff => Action::Diff,
        Act::Land => Action::Land,
        Act::Readers => Action::Readers,
        Act::Join | Act::Leave | Act::Archive | Act::Unarchive => Action::ChannelMenu,
        Act::Accept => Action::Accept,
        _ => return None,
    })
}

/// Comes before the item's name. Each that [`App::carry_out`] knows has one.
pub fn verb(act: Act) -> Option<&'static str> {
    Some(match act {
        Act::Start => "Start",
        Act::Attach => "Go to",
        Act::Shell => "Open a shell beside",
        Act::Interrupt => "Interrupt",
        Act::Deliver => "Release the mail of",
        Act::Pause => "Pause",
        Act::Resume => "Resume",
        Act::Budget => "Set the budget of",
        Act::Stop => "Stop",
        Act::Move => "Move",
        Act::Take => "Take",
        Act::TakeProvisionally => "Take provisionally",
        Act::Finish => "Finish",
        Act::Reopen => "Reopen",
        Act::Resolve => "Resolve",
        Act::Join => "Join",
        Act::Leave => "Leave",
        Act::Archive => "Archive",
        Act::Unarchive => "Unarchive",
        Act::Accept => "Accept",
        _ => return None,
    })
}

impl App {
    pub fn selected(&self) -> Selected<'_> {
        let mesh = &self.mesh;
        let agent = self.this_agent().and_then(|name| mesh.agent(&name));
        let mut it = Selected { agent, ..Selected::default() };
        match self.view() {
            View::Tab(name) => it.has_ended = self.tabs.get(name).is_some_and(|it| it.is_at_end()),
            View::Chat(room) => {
                it.message = self.chats.get(room).and_then(|chat| chat.selection());
                if let Room::Channel(name) | Room::Thread(name, _) = room {
                    it.channel = mesh.channel(name);
                }
            }
            View::List(list) => match self.selection(*list) {
                Some(Subject::Task(id) | Subject::Finished(id, _)) => it.task = mesh.task(id),
                Some(Subject::Unlanded(_)) => it.is_unlanded = true,
                Some(Subject::Message(id)) => it.message = mesh.message(id),
                Some(Subject::Channel(name)) => it.channel = mesh.channel(&name),
                Some(subject) => {
                    it.claim = mesh.claims.iter().find(|claim| Subject::from(*claim) == subject);
                }
                None => {}
            },
            View::Page(_) => {}
        }
        it
    }

    /// Does something to the item of this name or id, on or to that node.
    pub fn carry_out(&mut self, act: Act, name: String, node: Option<String>) {
        match act {
            Act::Start => self.start_on(name, node),
            Act::Attach => self.show(View::Tab(name)),
            Act::Shell => self.open_shell(name),
            Act::Interrupt => self.request(Interrupt { name }, |app, it| {
                app.tell(if it.interrupted { "interrupted" } else { "it was in no turn" });
            }),
            Act::Deliver => {
                let told = format!("released the mail of {name}");
                self.request(Deliver { name }, |app, _| app.tell(told));
            }
            Act::Pause => self.pause(name),
            Act::Resume => self.resume(name),
            Act::Budget => self.edit_budget(BudgetScope::Agent, Some(name)),
            Act::Stop => self.stop(name),
            Act::Move => {
                self.move_agent(name);
                if let Some((form, node)) = self.top_form().zip(node) {
                    form.suggest(&node);
                }
            }
            Act::Take => self.take_task(name, false),
            Act::TakeProvisionally => self.take_task(name, true),
            Act::Finish => self.finish_task(name),
            Act::Reopen => self.reopen_task(name),
            Act::Resolve => self.resolve(name),
            Act::Join | Act::Leave | Act::Archive | Act::Unarchive => self.set_channel(act, name),
            Act::Accept => self.open_person(&name),
            _ => {}
        }
    }
}
