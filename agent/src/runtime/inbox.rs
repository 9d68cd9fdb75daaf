//! The inputs that come while a job runs.

use std::{cell::RefCell, collections::VecDeque, future::pending};

use tokio::sync::{mpsc::UnboundedReceiver, oneshot};

use crate::event::{Answer, Event, Input};

#[derive(Default)]
pub struct Inbox {
    /// Prompts for the turn's next step, and jobs for after it.
    waiting: RefCell<VecDeque<Input>>,
    /// For the open request, with its id.
    answer: RefCell<Option<(u64, oneshot::Sender<Answer>)>>,
}

impl Inbox {
    /// Sorts the inputs, until one cancels the job.
    pub async fn fill(&self, inputs: &mut UnboundedReceiver<Input>, emit: &dyn Fn(Event)) {
        while let Some(input) = inputs.recv().await {
            match input {
                Input::Cancel => return,
                Input::Quit => return self.waiting.borrow_mut().push_front(input),
                Input::Answer(id, answer) => {
                    let open = self.answer.borrow_mut().take_if(|(open, _)| *open == id);
                    drop(open.map(|(_, open)| open.send(answer)));
                }
                _ => {
                    if let Input::Prompt(text) = &input {
                        emit(Event::Queued(text.clone()));
                    }
                    self.waiting.borrow_mut().push_back(input);
                }
            }
        }
        pending().await
    }

    pub fn next(&self) -> Option<Input> {
        self.waiting.borrow_mut().pop_front()
    }

    pub fn has_prompt(&self) -> bool {
        matches!(self.waiting.borrow().front(), Some(Input::Prompt(_)))
    }

    /// One that follows another job, such as `/clear`, is meant for after that.
    pub fn next_prompt(&self) -> Option<String> {
        match self.waiting.borrow_mut().pop_front_if(|it| matches!(it, Input::Prompt(_)))? {
            Input::Prompt(text) => Some(text),
            _ => None,
        }
    }

    pub fn answer(&self, request: u64) -> oneshot::Receiver<Answer> {
        let (sender, answer) = oneshot::channel();
        self.answer.replace(Some((request, sender)));
        answer
    }
}
