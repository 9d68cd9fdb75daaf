//! Plugins' questions to the person. Each is open for as long as its request waits.

use tabmesh_protocol::{
    Code, limits,
    reply::PluginDialog,
    request::{DialogAnswer, DialogOpen},
};

use super::text;
use crate::hub::{
    context::Context,
    error::{Result, refuse},
    event::Event,
    io::{ClientId, Response},
    validate,
};

#[derive(Default)]
pub struct Dialogs {
    last: u64,
    /// Oldest first.
    open: Vec<Open>,
}

struct Open {
    client: ClientId,
    shown: PluginDialog,
    /// As the plugin gave them, which is how it is to get one back.
    choices: Vec<String>,
}

impl Dialogs {
    pub fn list(&self) -> Vec<PluginDialog> {
        self.open.iter().map(|open| open.shown.clone()).collect()
    }

    pub fn open(&mut self, cx: &Context, client: ClientId, call: &DialogOpen) -> Result<()> {
        if self.open.len() >= limits::DIALOGS {
            let message = format!("{} dialogs are open already", limits::DIALOGS);
            return refuse(Code::TooLarge, message, "wait for an answer to one");
        }
        if call.choices.len() > limits::CHOICES {
            let message = format!("a dialog has at most {} choices", limits::CHOICES);
            return refuse(Code::TooLarge, message, "offer fewer, or ask for text");
        }
        // A screen may still show a dialog of the node's last run.
        self.last = cx.now.wall.max(self.last + 1);
        let shown = PluginDialog {
            id: self.last,
            plugin: text::label(&call.plugin),
            title: text::label(&call.title),
            text: text::prose(&call.text),
            choices: call.choices.iter().map(|choice| text::label(choice)).collect(),
        };
        self.open.push(Open { client, shown, choices: call.choices.clone() });
        Ok(())
    }

    pub fn answer(&mut self, cx: &mut Context, call: &DialogAnswer) -> Result<()> {
        let Some(at) = self.open.iter().position(|open| open.shown.id == call.id) else {
            let hint = "it has been answered on another screen, or withdrawn";
            return refuse(Code::NotFound, "that dialog is no longer open", hint);
        };
        let answer = call.answer.as_deref().map(|typed| self.open[at].read(typed)).transpose()?;
        cx.publish(Event::Answer(self.open.remove(at).client, Response::ok(answer)));
        Ok(())
    }

    /// Returns whether that request had one.
    pub fn withdraw(&mut self, client: ClientId) -> bool {
        self.open.extract_if(.., |open| open.client == client).count() > 0
    }
}

impl Open {
    fn read(&self, typed: &str) -> Result<String> {
        let (typed, shown) = (validate::prose("answer", typed)?, &self.shown.choices);
        let in_any_case = || shown.iter().position(|it| it.to_lowercase() == typed.to_lowercase());
        match shown.iter().position(|choice| *choice == typed).or_else(in_any_case) {
            Some(at) => Ok(self.choices[at].clone()),
            None if shown.is_empty() => Ok(typed),
            None => {
                let hint = format!("give one of: {}", shown.join(", "));
                refuse(Code::Invalid, "that is none of the dialog's choices", hint)
            }
        }
    }
}
