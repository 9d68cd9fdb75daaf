//! Making, joining and archiving a channel, and saying who reads a private one.

use ratatui::{layout::Rect, text::Line};
use tabmesh_protocol::{
    reply::{Action as Act, Channel},
    request::{ChannelCreate, ChannelReaders, ChannelSet},
};

use super::Room;
use crate::{
    action::Action,
    app::{App, Verdict, View, choose, verb},
    canvas::{Canvas, inset, take_top},
    text,
    views::{dialog::Choice, spans},
};

/// Those that share one key.
pub const CHANNEL_ACTS: [Act; 4] = [Act::Join, Act::Leave, Act::Archive, Act::Unarchive];

impl App {
    pub fn new_channel(&mut self, private: bool) {
        let (title, about) = match private {
            true => ("Make a private channel", "Only you, and the people you add, can read it."),
            false => ("Make a channel", "Every member can read it, with its history."),
        };
        let fields = [("Name", "", ""), ("Topic", "", "none")];
        self.form_about(title, title, about, fields, move |app, [channel, topic]| {
            let channel = channel.trim().into();
            let create = ChannelCreate { channel, topic: text::given(topic), private };
            app.request(create, |app, channel| app.show(View::Chat(Room::Channel(channel.name))));
        });
    }

    pub fn channel_menu(&mut self) {
        let Some(Channel { name, actions, .. }) = self.selected().channel else { return };
        let offered =
            CHANNEL_ACTS.into_iter().filter_map(|act| match choose(actions, &[act], name) {
                Verdict::Offered(_, offer) => Some((act, verb(act)?, offer.if_match.clone())),
                _ => None,
            });
        let choices = Vec::from_iter(offered.zip('1'..).map(|((act, verb, if_match), key)| {
            let name = name.clone();
            Choice::new(key, format!("{verb} it"), move |app| {
                app.under(if_match, |app| app.set_channel(act, name));
            })
        }));
        self.menu(&format!("#{name}"), "", choices);
    }

    /// `act` is one of [`CHANNEL_ACTS`].
    pub fn set_channel(&mut self, act: Act, channel: String) {
        let (joined, archived, done) = match act {
            Act::Join => (Some(true), None, "joined"),
            Act::Leave => (Some(false), None, "left"),
            Act::Archive => (None, Some(true), "archived"),
            Act::Unarchive => (None, Some(false), "unarchived"),
            _ => return,
        };
        let set = ChannelSet { channel, joined, archived, ..ChannelSet::default() };
        self.request(set, move |app, it| {
            app.tell(format!("{done} #{}", it.name));
            if matches!(act, Act::Join | Act::Unarchive) {
                app.show(View::Chat(Room::Channel(it.name)));
            }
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
        let title = format!("Who reads #{name}");
        self.form_about(&title, &title, &about, fields, move |app, names| {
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
