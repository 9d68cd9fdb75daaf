//! Labelled fields, and what to do with them.

use std::{array, rc::Rc};

use tabmesh_protocol::Error;

use super::{Dialog, Reader};
use crate::{
    app::{App, explain},
    canvas::{Canvas, take_left, take_top},
    editor::Editor,
    input::{Code, Gesture, SHIFT},
    text,
    views::spans,
};

const LABEL: u16 = 9;
const TALLEST_FIELD: u16 = 6;

type Submit = Rc<dyn Fn(&mut App, &[Field])>;
type Cancel = Rc<dyn Fn(&mut App)>;

#[derive(Clone)]
pub struct Form {
    title: String,
    about: Reader,
    fields: Vec<Field>,
    focus: usize,
    error: Option<String>,
    submit: Submit,
    cancel: Option<Cancel>,
}

#[derive(Clone)]
struct Field {
    label: &'static str,
    /// What leaving it empty means.
    placeholder: &'static str,
    editor: Editor,
}

/// A field's label, first text and placeholder.
type Blank<'a> = (&'static str, &'a str, &'static str);

impl Form {
    pub fn on_cancel(&mut self, cancel: impl Fn(&mut App) + 'static) {
        self.cancel = Some(Rc::new(cancel));
    }

    pub(super) fn cancel(self, app: &mut App) {
        self.cancel.inspect(|cancel| cancel(app));
    }
}

impl App {
    pub fn form<const N: usize>(
        &mut self,
        title: &str,
        blanks: [Blank; N],
        submit: impl Fn(&mut Self, [String; N]) + 'static,
    ) {
        self.form_about(title, "", blanks, submit);
    }

    pub fn form_about<const N: usize>(
        &mut self,
        title: &str,
        about: &str,
        blanks: [Blank; N],
        submit: impl Fn(&mut Self, [String; N]) + 'static,
    ) {
        let fields = blanks.map(|(label, text, placeholder)| Field {
            label,
            placeholder,
            editor: text.into(),
        });
        self.dialogs.push(Dialog::Form(Form {
            title: title.into(),
            about: Reader::new("", about, self.dialog_width()),
            fields: fields.into(),
            focus: 0,
            error: None,
            submit: Rc::new(move |app, fields| {
                submit(app, array::from_fn(|index| fields[index].editor.text().trim().into()));
            }),
            cancel: None,
        }));
    }

    /// Brings back the form that led to the error, with all that was written in it.
    pub fn refuse(&mut self, form: Option<Form>, error: &Error) {
        let Some(form) = form else { return self.complain(error) };
        self.notice = None;
        self.dialogs.push(Dialog::Form(Form { error: Some(explain(error)), ..form }));
    }

    pub(super) fn fill_in(&mut self, mut form: Form, gesture: &Gesture) {
        let count = form.fields.len();
        if let (false, Gesture::Key(key)) = (form.fields[form.focus].editor.edit(gesture), gesture)
        {
            match (key.code, key.mods) {
                (Code::Enter, _) => {
                    self.submitted = Some(form.clone());
                    (form.submit)(self, &form.fields);
                    return self.submitted = None;
                }
                (Code::Tab, SHIFT) | (Code::Up, _) => form.focus = (form.focus + count - 1) % count,
                (Code::Tab | Code::Down, _) => form.focus = (form.focus + 1) % count,
                _ => {
                    let height = self.about_height(&form.about);
                    form.about.turn(Some(*key), height);
                }
            }
        }
        self.dialogs.push(Dialog::Form(form));
    }

    pub(super) fn draw_form(&self, canvas: &mut Canvas, form: &Form) {
        let (theme, width) = (self.theme, self.dialog_width());
        let height =
            |field: &Field| field.editor.height(width.saturating_sub(LABEL), TALLEST_FIELD);
        let error =
            Vec::from_iter(form.error.iter().flat_map(|error| text::wrap(error, width)).take(4));
        let rows = form.fields.iter().map(height).sum::<u16>() + error.len() as u16;
        let next = if form.fields.len() > 1 { " · tab: next" } else { "" };
        let keys = format!("enter: done{next} · esc: cancel");
        let mut rest = self.draw_box(canvas, &form.title, &keys, &form.about, rows);
        for (index, field) in form.fields.iter().enumerate() {
            let (area, active);
            ((area, rest), active) = (take_top(rest, height(field)), index == form.focus);
            let (label, area) = take_left(area, LABEL);
            canvas.put(
                label,
                spans![field.label => if active { theme.accent() } else { theme.faint() }],
            );
            field.editor.draw(canvas, area, field.placeholder, active);
        }
        for (line, row) in error.into_iter().zip(rest.rows()) {
            canvas.put(row, spans![line => theme.bad()]);
        }
    }
}
