//! Making a channel, and saying who reads a private one.

use ratatui::{layout::Rect, text::Line};
use tabmesh_protocol::{
    reply::{Action as Act, Channel},
    request::{ChannelCreate, ChannelReaders},
};

use super::Room;
use crate::{
    action::Action,
    app::{App, View, choose},
    canvas::{Canvas, inset, take_top},
    text,
    views::spans,
};

impl App {
    pub fn new_channel(&mut self, private: bool) {
        let (title, about) = match private {
            true => ("Make a private channel", "Only you, and the people you add, can read it."),
            false => ("Make a channel", "Every member can read it, with its history."),
        };
        let fields = [("Name", "", ""), ("Topic", "", "none")];
        self.form_about(title, about, fields, move |app, [channel, topic]| {
            let channel = channel.trim().into();
            let create = ChannelCreate { channel, topic: text::given(topic), private };
            app.request(create, |app, channel| app.show(View::Chat(Room::Channel(channel.name))));
        });
    }

    pub fn change_readers(&mut self) {
        let Some(Channel { name, readers: Some(readers), .. }) = self.selected().channel else {
            return;
        };
        let (name, readers) = (name.clone(), readers.join(", "));
        let about = format!(
            "It is private to {readers}. Whoever you add reads what is posted from then on, and \
            whoever you remove keeps what they have."
        );
        let fields = [("Add", "", "names of people"), ("Remove", "", "names of people")];
        self.form_about(&format!("Who reads #{name}"), &about, fields, move |app, names| {
            let [add, remove] = names.map(|names| text::words(&names));
            app.request(ChannelReaders { channel: name.clone(), add, remove }, |app, channel| {
                let readers = channel.readers.unwrap_or_default().join(", ");
                app.tell(format!("#{} is private to {readers}", channel.name));
            });
        });
    }

    /// Who reads it and its other topics, at the top of `area`. Returns the room below them.
    pub(super) fn draw_channel_notes(&self, canvas: &mut Canvas, name: &str, area: Rect) -> Rect {
        let (Some(channel), theme) = (self.mesh.channel(name), self.theme) else { return area };
        let readers = channel.readers.iter().map(|readers| {
            let mut line = spans![format!("private to {}", readers.join(", ")) => theme.accent()];
            if choose(&channel.actions, &[Act::Readers], name).allows() {
                let advice = format!(" · {} changes who", self.chord(Action::Readers));
                line.extend(spans![advice => theme.faint()]);
            }
            line
        });
        let topics = channel.other_topics.iter().map(|topic| -> Line {
            spans![format!("another topic, set meanwhile: {}", text::opening(topic)) => theme.warning()]
        });
        readers.chain(topics).fold(area, |area, line| {
            let (row, rest) = take_top(area, 1);
            canvas.put(inset(row), line);
            rest
        })
    }
}
