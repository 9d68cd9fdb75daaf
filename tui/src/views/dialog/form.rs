//! Labelled fields, and what to do with them.

use std::{array, hash::Hash, rc::Rc};

use tabmesh_protocol::{Code::Conflict, Error};

use super::{Dialog, Reader};
use crate::{
    app::{App, Attempt, Draft, Typed},
    canvas::{Canvas, take_left, take_top},
    editor::Editor,
    input::{Code, Gesture, SHIFT},
    text,
    views::spans,
};

const NARROWEST_LABEL: usize = 8;
const TALLEST_FIELD: u16 = 6;
const TALLEST_ERROR: usize = 8;

type Submit = Rc<dyn Fn(&mut App, &[Field])>;
type Cancel = Rc<dyn Fn(&mut App)>;

#[derive(Clone)]
pub struct Form {
    title: String,
    about: Reader,
    fields: Vec<Field>,
    /// How many of them show. The rest are folded away.
    shown: usize,
    focus: usize,
    error: Option<String>,
    submit: Submit,
    cancel: Option<Cancel>,
    /// What its draft is kept under, if it is worth keeping.
    place: Option<u64>,
    if_match: Option<String>,
    /// Its last request, if that failed.
    pub attempt: Option<Attempt>,
}

#[derive(Clone)]
struct Field {
    label: &'static str,
    /// What leaving it empty means.
    placeholder: &'static str,
    first: String,
    editor: Editor,
}

/// A field's label, first text and placeholder.
type Blank<'a> = (&'static str, &'a str, &'static str);

impl Form {
    pub fn on_cancel(&mut self, cancel: impl Fn(&mut App) + 'static) {
        self.cancel = Some(Rc::new(cancel));
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    /// Folds the fields after so many, unless one of them holds something.
    pub fn fold_after(&mut self, count: usize) {
        if self.fields[count..].iter().all(|field| field.editor.is_blank()) {
            self.shown = count;
        }
    }

    /// Fills in the first field.
    pub fn suggest(&mut self, text: &str) {
        (self.fields[0].first, self.fields[0].editor) = (text.into(), text.into());
    }

    /// The label of what a request calls `field`, if it is here.
    pub fn label_of(&self, field: &str) -> Option<&'static str> {
        let name = match field {
            "on" => "node",
            "cwd" => "folder",
            "worktree" => "work tree",
            name => name,
        };
        self.fields.iter().map(|it| it.label).find(|label| label.eq_ignore_ascii_case(name))
    }

    /// What the person has written in it, if anything.
    pub fn draft(&self) -> Option<Draft> {
        let changed = self.fields.iter().filter(|it| it.editor.text() != it.first);
        let fields = Vec::from_iter(changed.map(|Field { label, first, editor, .. }| Typed {
            label: label.to_string(),
            was: first.clone(),
            text: editor.text().into(),
        }));
        let place = self.place.filter(|_| fields.iter().any(|it| !it.text.trim().is_empty()))?;
        Some(Draft { place, title: self.title.clone(), fields, attempt: self.attempt.clone() })
    }

    fn restore(&mut self, draft: Draft) {
        self.attempt = draft.attempt;
        for Typed { label, was, text } in draft.fields {
            let Some(field) = self.fields.iter_mut().find(|it| it.label == label) else { continue };
            if field.first != was && field.first != text {
                let now = text::opening(&field.first);
                self.error = Some(format!("since you wrote this, {label} has become: {now}"));
            }
            field.editor = Editor::from(&*text);
        }
    }

    pub(super) fn cancel(self, app: &mut App) {
        if let Some(draft) = self.draft() {
            app.drafts.push(draft);
            app.tell("what you wrote is kept, and comes back with that form");
        }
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
        self.form_about(title, title, "", blanks, submit);
    }

    /// `submit` gets each field exactly as it shows, or empty if that is only spaces. A draft
    /// comes back in the next form with the same `purpose`, whatever that one's words are.
    pub fn form_about<const N: usize>(
        &mut self,
        purpose: impl Hash,
        title: &str,
        about: &str,
        blanks: [Blank; N],
        submit: impl Fn(&mut Self, [String; N]) + 'static,
    ) {
        let fields = blanks.map(|(label, text, placeholder)| Field {
            label,
            placeholder,
            first: text.into(),
            editor: text.into(),
        });
        let place = text::digest(purpose);
        let mut form = Form {
            title: title.into(),
            about: Reader::new("", about, self.dialog_width()),
            fields: fields.into(),
            shown: N,
            focus: 0,
            error: None,
            submit: Rc::new(move |app, fields| {
                let text = |it: &Editor| if it.is_blank() { "" } else { it.text() }.to_owned();
                submit(app, array::from_fn(|index| text(&fields[index].editor)));
            }),
            cancel: None,
            place: Some(place),
            if_match: self.requests.if_match.clone(),
            attempt: None,
        };
        self.take_draft(place).into_iter().for_each(|draft| form.restore(draft));
        self.dialogs.push(Dialog::Form(form));
    }

    /// A form for something to look for, which is not worth a draft.
    pub fn prompt(
        &mut self,
        title: &str,
        label: &'static str,
        submit: impl Fn(&mut Self, String) + 'static,
    ) {
        self.form(title, [(label, "", "")], move |app, [text]| submit(app, text));
        if let Some(form) = self.top_form() {
            form.place = None;
        }
    }

    pub fn top_form(&mut self) -> Option<&mut Form> {
        if let Dialog::Form(form) = self.dialogs.last_mut()? { Some(form) } else { None }
    }

    /// Brings back the form that led to the error, with all that was written in it.
    pub fn refuse(&mut self, form: Option<Form>, error: &Error) {
        let Some(form) = form else { return self.complain(error) };
        let mut words = self.explain(error, Some(&form));
        if error.code == Conflict && form.if_match.is_some() {
            words += ". Esc keeps your text; open this again to go on from how things are now";
        }
        self.notice = None;
        self.dialogs.push(Dialog::Form(Form { error: Some(words), ..form }));
    }

    /// For a mistake that is found before any request is made.
    pub fn reject(&mut self, error: &Error) {
        let form = self.requests.submitted.take();
        self.refuse(form, error);
    }

    pub(super) fn fill_in(&mut self, mut form: Form, gesture: &Gesture) {
        let count = form.fields.len();
        if let (false, Gesture::Key(key)) = (form.fields[form.focus].editor.edit(gesture), gesture)
        {
            match (key.code, key.mods) {
                (Code::Enter, _) => {
                    self.requests.submitted = Some(form.clone());
                    self.under(form.if_match.clone(), |app| (form.submit)(app, &form.fields));
                    return self.requests.submitted = None;
                }
                (Code::Tab, SHIFT) | (Code::Up, _) => {
                    form.focus = (form.focus + form.shown - 1) % form.shown;
                }
                (Code::Tab | Code::Down, _) => {
                    form.focus = (form.focus + 1) % count;
                    if form.focus == form.shown {
                        form.shown = count;
                    }
                }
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
        let (fields, folded) = form.fields.split_at(form.shown);
        let labels = form.fields.iter().map(|field| field.label.len());
        let indent = labels.fold(NARROWEST_LABEL, usize::max) as u16 + 1;
        let height =
            |field: &Field| field.editor.height(width.saturating_sub(indent), TALLEST_FIELD);
        let folded = Vec::from_iter(folded.iter().map(|field| field.label.to_lowercase()));
        let more =
            text::given(folded.join(", ")).map(|it| spans![format!("▸ {it}") => theme.faint()]);
        let error =
            form.error.iter().flat_map(|error| text::wrap(error, width)).take(TALLEST_ERROR);
        let notes =
            Vec::from_iter(more.into_iter().chain(error.map(|it| spans![it => theme.bad()])));
        let rows = fields.iter().map(height).sum::<u16>() + notes.len() as u16;
        let next = if form.fields.len() > 1 { " · tab: next" } else { "" };
        let keys = format!("enter: done{next} · esc: cancel");
        let mut rest = self.draw_box(canvas, &form.title, &keys, &form.about, rows);
        for (index, field) in fields.iter().enumerate() {
            let (area, active);
            ((area, rest), active) = (take_top(rest, height(field)), index == form.focus);
            let (label, area) = take_left(area, indent);
            canvas.put(
                label,
                spans![field.label => if active { theme.accent() } else { theme.faint() }],
            );
            field.editor.draw(canvas, area, field.placeholder, active);
        }
        notes.into_iter().zip(rest.rows()).for_each(|(line, row)| canvas.put(row, line));
    }
}
