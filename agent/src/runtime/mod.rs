//! Takes one job at a time: a turn, a compaction, or a change of conversation or model.

mod calls;
mod compact;
mod inbox;
#[cfg(test)]
mod tests;
mod turn;

use std::{path::Path, rc::Rc};

use tabmesh_protocol::Result;
use tokio::sync::mpsc::UnboundedReceiver;

use self::inbox::Inbox;
use crate::{
    conversation::{Conversation, Ending, Entry},
    event::{Event, Input},
    mesh::Mesh,
    model::{Choice, Model},
    tools::Workspace,
};

pub struct Runtime<M> {
    mesh: M,
    choice: Choice,
    /// Without one, each turn fails with the reason, until `/model` names another.
    model: Result<Rc<Model>>,
    conversation: Conversation,
    workspace: Rc<Workspace>,
    /// Absent until the node has given it.
    briefing: Option<String>,
    /// What has been streamed of the reply under way.
    partial: String,
    /// A person has denied a call of the reply under way.
    is_overruled: bool,
    inbox: Rc<Inbox>,
    emit: Rc<dyn Fn(Event)>,
}

impl<M: Mesh> Runtime<M> {
    pub fn new(
        mesh: M,
        mut choice: Choice,
        conversation: Conversation,
        folder: &Path,
        emit: impl Fn(Event) + 'static,
    ) -> Self {
        choice.name = choice.name.or(conversation.model().map(Into::into));
        Self {
            mesh,
            model: Model::choose(&choice).map(Rc::new),
            choice,
            conversation,
            workspace: Rc::new(Workspace::new(folder)),
            briefing: None,
            partial: String::new(),
            is_overruled: false,
            inbox: Rc::default(),
            emit: Rc::new(emit),
        }
    }

    /// Until [`Input::Quit`], or the inputs have ended and no job is left. Returns how the last
    /// turn ended.
    pub async fn run(mut self, mut inputs: UnboundedReceiver<Input>) -> Ending {
        let mut last = self.start().await;
        loop {
            let input = match self.inbox.next() {
                Some(input) => input,
                None => inputs.recv().await.unwrap_or(Input::Quit),
            };
            match input {
                Input::Prompt(text) if self.mesh.accept(&text) => {
                    let ending = self.attend(&mut inputs, async |it| it.turn(text).await).await;
                    last = self.end_turn(ending).await;
                }
                Input::Compact => {
                    let ending = self.attend(&mut inputs, async |it| it.compact().await).await;
                    (self.emit)(Event::Ended(ending));
                }
                Input::Clear => {
                    self.conversation = self.conversation.successor();
                    (self.emit)(Event::Cleared);
                    self.briefing = self.mesh.brief(&self.conversation).await;
                }
                Input::Model(name) => self.switch(name),
                Input::Quit => return last,
                Input::Prompt(_) | Input::Cancel | Input::Answer(..) => {}
            }
        }
    }

    async fn start(&mut self) -> Ending {
        for entry in self.conversation.take_replay() {
            (self.emit)(Event::Recorded(entry));
        }
        let ending = match &self.model {
            Ok(model) => {
                (self.emit)(Event::Ready { model: model.name().into() });
                Ending::Finished
            }
            Err(error) => {
                (self.emit)(Event::Ended(error.clone().into()));
                error.clone().into()
            }
        };
        self.briefing = self.mesh.brief(&self.conversation).await;
        self.model.iter().for_each(|model| model.warm_up());
        ending
    }

    /// Runs a job beside the inputs that may steer, answer or cancel it.
    async fn attend(
        &mut self,
        inputs: &mut UnboundedReceiver<Input>,
        job: impl AsyncFnOnce(&mut Self) -> Result<()>,
    ) -> Ending {
        let (inbox, emit) = (self.inbox.clone(), self.emit.clone());
        emit(Event::Began);
        tokio::select! {
            // The job comes first, so that its prompt is recorded before anything can cancel it.
            biased;
            result = job(self) => result.map_or_else(Into::into, |()| Ending::Finished),
            () = inbox.fill(inputs, &*emit) => Ending::Cancelled,
        }
    }

    fn switch(&mut self, name: String) {
        let choice = Choice { name: Some(name), mock: None, ..self.choice.clone() };
        match Model::choose(&choice) {
            Ok(model) => {
                (self.emit)(Event::Ready { model: model.name().into() });
                (self.choice, self.model) = (choice, Ok(Rc::new(model)));
            }
            Err(error) => (self.emit)(Event::Notice(format!("{}; {}", error.message, error.hint))),
        }
    }

    fn record(&mut self, entry: Entry) -> Result<()> {
        self.conversation.window = self.model.as_ref().ok().map(|model| model.window());
        self.conversation.append(entry.clone())?;
        (self.emit)(Event::Recorded(entry));
        Ok(())
    }
}
