//! One turn: the model and its tools take steps, until it has no more to call and nobody steers it.

use std::mem;

use serde_json::Value;
use tabmesh_protocol::{Code, Error, Result};

use super::{Runtime, calls::Toolbox};
use crate::{
    conversation::{Ending, Entry},
    event::Event,
    instructions,
    mesh::Mesh,
    model::{Failure, Model, Progress, Question, Remedy, Reply},
};

/// The share of the context, in percent, past which it is compacted. The rest is for the reply.
const FULL: u64 = 80;
/// A model that repeats one step this often, with the same outcome, will not stop by itself.
const MOST_REPEATS: usize = 20;
/// How often in one turn a reply that was cut off is asked to go on.
const MOST_CUTS: usize = 2;
const GO_ON: &str = "(tabmesh) Your reply was cut off at its limit. Go on from there.";

impl<M: Mesh> Runtime<M> {
    pub(super) async fn turn(&mut self, prompt: String) -> Result<()> {
        self.close_calls(
            "the agent's process ended during this call, which may or may not have run",
        )?;
        self.record(Entry::Prompt { text: prompt })?;
        if self.briefing.is_none() {
            self.briefing = self.mesh.brief(&self.conversation).await;
        }
        let ((), others) = tokio::join!(self.mesh.begin(&self.conversation), self.mesh.tools());
        let (model, tools) = (self.model.clone()?, Toolbox::new(&self.workspace, others));

        self.workspace.fit_results_to(model.window());

        let (mut last_step, mut repeats, mut cuts) = (String::new(), 0, 0);
        loop {
            let Reply { text, calls, usage, signed, is_cut } =
                self.next_reply(&model, &tools).await?;
            let (is_last, start) = (calls.is_empty(), self.conversation.context().len());
            self.partial.clear();
            self.record(Entry::Reply { model: model.name().into(), text, calls, usage, signed })?;
            (self.emit)(Event::Context {
                used: self.conversation.tokens(),
                window: model.window(),
            });

            self.run_calls(&tools).await?;
            if is_last && is_cut {
                cuts += 1;
                if cuts <= MOST_CUTS {
                    self.record(Entry::Prompt { text: GO_ON.into() })?;
                    continue;
                }
                (self.emit)(Event::Notice("The reply was cut off at the model's limit.".into()));
            }
            if !is_last && let Some(text) = self.mesh.mail().await {
                self.record(Entry::Prompt { text })?;
            }
            if !self.take_steering()? && is_last {
                return Ok(());
            }

            let step =
                self.conversation.context()[start..].iter().filter_map(Entry::recital).collect();
            repeats = if mem::replace(&mut last_step, step) == last_step { repeats + 1 } else { 1 };
            if repeats == MOST_REPEATS {
                let message = format!("the model made the same call {repeats} times in a row");
                return Err(Error::new(Code::Failed, message, "tell it what to do instead"));
            }
        }
    }

    /// Says whether there was any.
    fn take_steering(&mut self) -> Result<bool> {
        let mut is_steered = false;
        while let Some(text) = self.inbox.next_prompt() {
            if self.mesh.accept(&text) {
                self.record(Entry::Prompt { text })?;
                is_steered = true;
            }
        }
        Ok(is_steered)
    }

    async fn next_reply(&mut self, model: &Model, tools: &Toolbox) -> Result<Reply> {
        if self.conversation.tokens() > model.window() * FULL / 100 && self.can_compact() {
            self.compact().await?;
        }
        match self.ask(model, tools).await {
            Err(Failure { remedy: Remedy::Compact, .. }) if self.can_compact() => {
                self.compact().await?;
                self.ask(model, tools).await
            }
            reply => reply,
        }
        .map_err(|failure| failure.error)
    }

    async fn ask(&mut self, model: &Model, tools: &Toolbox) -> Result<Reply, Failure> {
        let question = Question {
            instructions: &instructions::compose(&self.workspace.folder, self.briefing.as_deref()),
            context: self.conversation.context(),
            tools: &tools.definitions,
            number: self.conversation.requests(),
        };
        let (partial, emit) = (&mut self.partial, &self.emit);
        partial.clear();
        let tell = |progress: Progress| match progress {
            Progress::Text(text) => {
                *partial += text;
                emit(Event::Streamed(text.into()));
            }
            Progress::Retrying(error, pause) => {
                partial.clear();
                emit(Event::Retrying { cause: error.message.clone(), pause });
            }
        };
        model.ask(&question, tell).await
    }

    /// Leaves the conversation such that any model can go on from it.
    pub(super) async fn end_turn(&mut self, ending: Ending) -> Ending {
        let ending = match self.record_end(ending.clone()) {
            Ok(()) => ending,
            Err(error) => error.into(),
        };
        self.mesh.end(&ending).await;
        (self.emit)(Event::Ended(ending.clone()));
        ending
    }

    fn record_end(&mut self, ending: Ending) -> Result<()> {
        let text = mem::take(&mut self.partial);
        if let (Ending::Cancelled, Ok(model), false) = (&ending, &self.model, text.is_empty()) {
            let (model, calls) = (model.name().into(), Vec::new());
            self.record(Entry::Reply { model, text, calls, usage: None, signed: Value::Null })?;
        }
        self.close_calls("the turn was interrupted before this call had ended")?;
        let resets_at = self.model.as_ref().ok().and_then(|model| model.resets_at.take());
        self.record(Entry::End { ending, resets_at })?;
        self.conversation.flush()
    }

    pub(super) fn close_calls(&mut self, why: &str) -> Result<()> {
        while let Some(call) = self.conversation.open_call() {
            let (tool, subject) = (call.tool.clone(), String::new());
            self.record(Entry::Result {
                tool,
                subject,
                text: why.into(),
                failed: true,
                diff: None,
            })?;
        }
        Ok(())
    }
}
