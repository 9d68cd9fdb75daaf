//! The inputs that come while a job runs.

use std::{cell::RefCell, collections::VecDeque, future::pending};

use tokio::sync::{mpsc::UnboundedReceiver, oneshot};

use crate::event::{Event, Input};

#[derive(Default)]
pub struct Inbox {
    /// Prompts for the turn's next step, and jobs for after it.
    waiting: RefCell<VecDeque<Input>>,
    /// Present while a request is open. An error denies it, with these words.
    answer: RefCell<Option<oneshot::Sender<Result<(), String>>>>,
}

impl Inbox {
    /// Sorts the inputs, until one cancels the job.
    pub async fn fill(&self, inputs: &mut UnboundedReceiver<Input>, emit: &dyn Fn(Event)) {
        while let Some(input) = inputs.recv().await {
            let answer = |answer| drop(self.answer.take().map(|open| open.send(answer)));
            match input {
                Input::Cancel => return,
                Input::Quit => return self.waiting.borrow_mut().push_front(input),
                Input::Approve => answer(Ok(())),
                Input::Deny(words) => answer(Err(words)),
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

    /// One that follows another job, such as `/clear`, is meant for after that.
    pub fn next_prompt(&self) -> Option<String> {
        match self.waiting.borrow_mut().pop_front_if(|it| matches!(it, Input::Prompt(_)))? {
            Input::Prompt(text) => Some(text),
            _ => None,
        }
    }

    /// Takes no answer that was given before this call.
    pub fn answer(&self) -> impl Future<Output = Result<(), String>> + use<> {
        let (sender, answer) = oneshot::channel();
        self.answer.replace(Some(sender));
        async { answer.await.unwrap_or(Err(String::new())) }
    }
}
