//! Opening files in a tab, and commenting on their lines. The comments live in the node.

use std::{cell::Cell, rc::Rc};

use tabmesh_protocol::{
    reply::{Comment, Place},
    request::{CommentAdd, CommentEdit, Comments, Open, ReviewSubmit},
};

use super::{Panel, Tab};
use crate::{
    app::App,
    text,
    views::{
        dialog::{Choice, Dialog},
        pager::Pager,
    },
};

pub const TOO_MANY: &str = "select fewer rows; some of these have not been fetched";

/// How far the node has got with the lines of a new comment.
#[derive(Clone, Copy)]
enum Quoting {
    Asked,
    Taken(u32),
    /// The person finished first.
    Overtaken,
}

impl Tab {
    fn pager(&self) -> Option<&Pager> {
        Some(&self.panels.get(&self.focus)?.pager)
    }

    fn comment_at_cursor(&self) -> Option<u32> {
        self.pager().and_then(|pager| pager.row(pager.cursor)?.comment)
    }
}

impl App {
    pub(super) fn open_file(&mut self, name: &str) {
        let (name, fields) = (name.to_owned(), [("Path", "", "its uncommitted changes")]);
        self.form(&format!("Open beside {name}"), fields, move |app, [path]| {
            let diff = path.is_empty().then(|| "HEAD".into());
            let (path, name) = (diff.is_none().then(|| path.into()), name.clone());
            let open = Open { agent: Some(name.clone()), path, diff, ..Open::default() };
            app.request(open, move |app, opened| {
                if let Some(tab) = app.tabs.get_mut(&name) {
                    tab.focus = opened.pane;
                }
            });
        });
    }

    /// Rewrites the comment at the cursor, or starts one on the selected lines.
    pub(super) fn comment(&mut self, name: &str) {
        let Some(tab) = self.tabs.get_mut(name) else { return };
        let name = name.to_owned();
        if let Some(id) = tab.comment_at_cursor() {
            return self.request(Comments { agent: Some(name.clone()) }, move |app, comments| {
                match comments.into_iter().find(|comment| comment.id == id && !comment.sent) {
                    Some(Comment { id, place, quote, text, .. }) => {
                        app.comment_form(
                            &name.clone(),
                            &place,
                            &quote.join("\n"),
                            &text,
                            move |app, text| app.edit_comment(&name, id, text),
                        );
                    }
                    None => app.tell("that comment has been sent; write another on its line"),
                }
            });
        }
        let Some((rows, quote)) =
            tab.pager().and_then(|it| it.selected_rows().zip(it.selected_text()))
        else {
            return self.tell(TOO_MANY);
        };
        let Some(first) = rows.into_iter().find_map(|row| row.place.clone()) else {
            return self.tell("move to a line of the file");
        };
        let selection = tab.panels.get(&tab.focus).map(Panel::selection);
        let (agent, pane) = (tab.address(), tab.focus.to_string());
        let add = CommentAdd { agent, pane, selection, ..Default::default() };
        tab.panels.values_mut().for_each(|panel| panel.pager.anchor = None);
        self.new_comment(name, add, &first, &quote);
    }

    /// The node quotes the lines at once, since the file may change while the person writes. The
    /// form does not wait for that, or their first words would be taken for commands.
    fn new_comment(&mut self, name: String, add: CommentAdd, place: &Place, quote: &str) {
        let quoting = Rc::new(Cell::new(Quoting::Asked));
        let (state, tab) = (quoting.clone(), name.clone());
        self.out.call(add.clone(), move |app, comment| match (comment, state.get()) {
            (Ok(comment), Quoting::Asked) => state.set(Quoting::Taken(comment.id)),
            (Ok(comment), _) => app.edit_comment(&tab, comment.id, String::new()),
            (Err(error), Quoting::Asked) => {
                match app.dialogs.pop_if(|it| matches!(it, Dialog::Form(_))) {
                    Some(Dialog::Form(form)) => app.refuse(Some(form), &error),
                    _ => app.complain(&error),
                }
            }
            (Err(_), _) => {}
        });
        let tab = name.clone();
        let finish = move |app: &mut Self, text: String| match quoting.get() {
            Quoting::Taken(id) => app.edit_comment(&tab, id, text),
            _ => {
                quoting.set(Quoting::Overtaken);
                if !text.is_empty() {
                    app.request(CommentAdd { text, ..add.clone() }, |_, _| {});
                }
            }
        };
        self.comment_form(&name, place, quote, "", finish.clone());
        if let Some(Dialog::Form(form)) = self.dialogs.last_mut() {
            form.on_cancel(move |app| finish(app, String::new()));
        }
    }

    fn comment_form(
        &mut self,
        name: &str,
        place: &Place,
        quote: &str,
        text: &str,
        save: impl Fn(&mut Self, String) + 'static,
    ) {
        let title = format!("Comment on {}:{}", place.path, place.line);
        let (purpose, fields) = ((name, &title, quote), [("Comment", text, "")]);
        self.form_about(purpose, &title, quote, fields, move |app, [text]| save(app, text));
    }

    /// Without text, it is removed.
    fn edit_comment(&mut self, name: &str, id: u32, text: String) {
        self.request(CommentEdit { agent: Some(name.into()), id, text }, |_, _| {});
    }

    pub(super) fn remove_comment(&mut self, name: &str) {
        let Some(id) = self.tabs.get(name).and_then(Tab::comment_at_cursor) else {
            return self.tell("move to a comment");
        };
        let name = name.to_owned();
        let remove =
            Choice::new('y', "Remove it", move |app| app.edit_comment(&name, id, String::new()));
        self.menu("Remove this comment?", "", vec![remove]);
    }

    pub(super) fn submit_review(&mut self, name: &str) {
        let unsent =
            self.tabs.get(name).and_then(|tab| tab.layout.as_ref()).map_or(0, |it| it.unsent);
        let title = format!("Send {} to {name}", text::count(unsent, "comment"));
        let tab = Some(name.to_owned());
        let fields = [("Summary", "", "none")];
        self.form_about(("submit", name), &title, "", fields, move |app, [text]| {
            app.request(ReviewSubmit { agent: tab.clone(), text }, |app, sent| {
                let held = sent.held.map(|why| format!("; held: {why}")).unwrap_or_default();
                app.tell(format!("review sent to {}: {}{held}", sent.to, sent.delivery));
                app.warn(sent.warning);
            });
        });
    }
}
