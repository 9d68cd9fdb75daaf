//! What has been typed and not sent. It stays until it is sent or the person discards it.

use serde::{Deserialize, Serialize};

use super::{App, Attempt};
use crate::views::dialog::{Choice, Dialog, Form};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draft {
    /// Of the form or the message box that it goes back into.
    pub place: u64,
    pub title: String,
    pub fields: Vec<Typed>,
    /// It has been sent before, and may have arrived.
    pub attempt: Option<Attempt>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Typed {
    pub label: String,
    /// What the field held before the person changed it.
    pub was: String,
    pub text: String,
}

impl Draft {
    pub fn text(&self) -> String {
        Vec::from_iter(self.fields.iter().map(|field| &*field.text)).join("\n")
    }
}

impl App {
    /// All that would be lost if the UI ended now.
    pub fn unsent(&self) -> Vec<Draft> {
        let boxes = self.chats.values().filter_map(|chat| chat.draft());
        let forms = self.dialogs.iter().filter_map(|dialog| match dialog {
            Dialog::Form(form) => form.draft(),
            _ => None,
        });
        let pending = self.requests.pending.iter().filter_map(|(_, draft)| draft.clone());
        boxes.chain(forms).chain(pending).chain(self.drafts.clone()).collect()
    }

    pub(super) fn discard_unsent(&mut self) {
        self.chats.clear();
        self.dialogs.clear();
        self.requests.pending.clear();
        self.drafts.clear();
    }

    pub fn take_draft(&mut self, place: u64) -> Option<Draft> {
        let index = self.drafts.iter().position(|draft| draft.place == place)?;
        Some(self.drafts.remove(index))
    }

    pub(super) fn forget_draft(&mut self, form: &Form) {
        let draft = form.draft();
        self.drafts.retain(|it| Some(it) != draft.as_ref());
    }

    /// Its form may be one that cannot be opened again, as for a question that has been settled.
    pub fn open_draft(&mut self, index: usize) {
        let Some(draft) = self.drafts.get(index).cloned() else { return };
        let (title, text) = (format!("Unsent: {}", draft.title), draft.text());
        let about = format!("It comes back when you next write there.\n\n{text}");
        let choices = vec![
            Choice::new('y', "Copy it", |app| app.copy(text)),
            Choice::new('x', "Discard it", move |app| app.drafts.retain(|it| *it != draft)),
        ];
        self.menu(&title, &about, choices);
    }
}
