//! A tool call, from the model's asking to its result. Each is held until rules, the mode or a
//! person have settled it.

use std::{path::Path, pin::pin, rc::Rc};

use tabmesh_protocol::{Result, reply::Verdict};

use super::Runtime;
use crate::{
    conversation::{Call, Entry},
    event::{Answer, Event, Request},
    mesh::Mesh,
    tools::{self, Action, Definition, Output, Tool, Workspace},
};

/// The tools of one turn.
pub struct Toolbox {
    tools: Vec<Rc<dyn Tool>>,
    pub definitions: Vec<Definition>,
    turn: String,
}

impl Toolbox {
    pub fn new(workspace: &Rc<Workspace>, others: Vec<Rc<dyn Tool>>) -> Self {
        let tools = [tools::built_in(workspace), others].concat();
        let mut definitions = Vec::<Definition>::new();
        for mut definition in tools.iter().map(|tool| tool.definition()) {
            if definitions.iter().any(|earlier| earlier.name == definition.name) {
                definition.name.insert_str(0, "mesh_");
            }
            definitions.push(definition);
        }
        Self { tools, definitions, turn: format!("{:016x}", rand::random::<u64>()) }
    }

    fn prepare(&self, Call { tool, arguments, .. }: &Call) -> Result<Action, String> {
        let Some(index) = self.definitions.iter().position(|it| it.name == *tool) else {
            let names = Vec::from_iter(self.definitions.iter().map(|it| &*it.name)).join(", ");
            return Err(format!("there is no tool {tool:?}; the tools are {names}"));
        };
        if !arguments.is_object() {
            return Err("the arguments are no JSON object; if they were cut off, send less".into());
        }
        self.tools[index].prepare(arguments.clone())
    }
}

impl<M: Mesh> Runtime<M> {
    /// Those of the last reply, until a person speaks: what they say may be "stop".
    pub(super) async fn run_calls(&mut self, tools: &Toolbox) -> Result<()> {
        self.is_overruled = false;
        while let Some(call) = self.conversation.open_call().cloned() {
            if self.is_overruled || self.inbox.has_prompt() {
                return self
                    .close_calls("not run, so that you first see what has been said meanwhile");
            }
            self.call(tools, call).await?;
        }
        Ok(())
    }

    async fn call(&mut self, tools: &Toolbox, call: Call) -> Result<()> {
        self.workspace.put_off_limits(self.mesh.off_limits(&self.workspace.folder));
        let (subject, outcome) = match tools.prepare(&call) {
            Ok(action) => {
                let subject = self.workspace.shown(Path::new(&action.subject)).to_string();
                (subject.clone(), self.perform(tools, &call, action, subject).await?)
            }
            Err(why) => (String::new(), Err(why)),
        };
        let failed = outcome.is_err();
        let Output { text, diff } = outcome.unwrap_or_else(Into::into);
        let text = tools::clip(text, self.workspace.longest_result());
        self.record(Entry::Result { tool: call.tool, subject, text, failed, diff })
    }

    /// The inner error is for the model, and the outer one ends the turn.
    async fn perform(
        &mut self,
        tools: &Toolbox,
        Call { tool, arguments, .. }: &Call,
        Action { subject, is_routine, only_reads, change, run }: Action,
        shown: String,
    ) -> Result<Result<Output, String>> {
        let (path, diff) = change.unzip();
        if let Some(refusal) = self.claim_on(path.as_deref()).await {
            return Ok(Err(refusal));
        }
        let (cwd, turn) = (self.workspace.folder.clone(), tools.turn.clone());
        let input = arguments.clone();
        let request = Request {
            id: rand::random(),
            tool: tool.clone(),
            subject,
            input,
            diff,
            is_routine,
            only_reads,
            cwd,
            turn,
        };
        let ruled = self.mesh.rule(&request).await;
        let has_waited = ruled.is_none();
        let Verdict { allow, reason } = match ruled {
            Some(verdict) => verdict,
            None => self.ask_person(&request).await,
        };
        self.record(Entry::Decision { tool: tool.clone(), allow, reason: reason.clone() })?;
        if !allow {
            self.is_overruled = has_waited;
            return Ok(Err(reason));
        }
        if let Some(refusal) = self.claim_on(path.as_deref().filter(|_| has_waited)).await {
            return Ok(Err(refusal));
        }
        // Whoever resumes after a power cut must know that this may have run.
        if !only_reads {
            self.conversation.flush()?;
        }
        (self.emit)(Event::Running { tool: tool.clone(), subject: shown });
        Ok(run.await)
    }

    async fn claim_on(&self, path: Option<&Path>) -> Option<String> {
        self.mesh.claim_on(path?).await
    }

    /// Whichever answers first counts: the agent's own screen, or any of its person's machines.
    async fn ask_person(&self, request: &Request) -> Verdict {
        let (here, mut elsewhere) = (self.inbox.answer(request.id), pin!(self.mesh.ask(request)));
        (self.emit)(Event::Asked(request.clone()));
        tokio::select! {
            biased;
            verdict = &mut elsewhere => verdict.unwrap_or_else(|| Verdict {
                allow: false,
                reason: "Denied, since it needs your user's approval and none came".into(),
            }),
            Ok(answer) = here => {
                let allow = answer == Answer::Allow;
                self.mesh.answered(allow).await;
                let reason = match answer {
                    Answer::Allow => "Allowed by your user".into(),
                    Answer::Deny(words) if words.is_empty() => "Denied by your user".into(),
                    Answer::Deny(words) => format!("Denied by your user: {words}"),
                };
                Verdict { allow, reason }
            }
        }
    }
}
