//! Who gets a key, a paste or a click.

use super::{App, Target, View};
use crate::{
    action::{Action, Scope},
    input::{Code, Gesture, KeyPress, Motion, Mouse},
    theme::Base,
    views::{dialog::Dialog, tab::Tab},
};

impl App {
    pub(super) fn gesture(&mut self, gesture: Gesture) {
        match gesture {
            Gesture::Background { light } => {
                self.background = if light { Base::Light } else { Base::Dark };
                self.choose_theme();
            }
            Gesture::Focus(gained) => {
                if let View::Tab(name) = self.view().clone()
                    && let Some(tab) = self.tabs.get(&name)
                {
                    tab.send(tab.emulator.modes().focus(gained).as_bytes(), &mut self.out);
                }
            }
            Gesture::Mouse(mouse) if mouse.motion() != Motion::Press => self.mouse(mouse),
            _ if !self.repeat.admits(&gesture) => {
                if self.notice.is_none() {
                    self.tell("a key that is held or repeated counts once; wait a second");
                }
            }
            Gesture::Mouse(mouse) => {
                self.typed_ahead = None;
                self.plugins.prompts.note_key();
                self.mouse(mouse);
            }
            Gesture::Key(_) | Gesture::Paste(_) => {
                self.notice = None;
                self.keys += 1;
                self.tabs.values_mut().for_each(Tab::note_key);
                self.plugins.prompts.note_key();
                self.keyboard(&gesture);
            }
        }
        self.repeat.done();
    }

    fn keyboard(&mut self, gesture: &Gesture) {
        if let Some(dialog) = self.dialogs.pop() {
            return self.answer(dialog, gesture);
        }
        // A command means that the person has stopped waiting for the shell.
        self.typed_ahead.take_if(|_| *gesture == Gesture::Key(self.settings.prefix));
        if let Some(typed) = &mut self.typed_ahead {
            typed.push(gesture.clone());
            return self.tell("the shell gets these keys once it is open");
        }
        let prefixed = std::mem::take(&mut self.prefixed);
        let is_deaf = self.plugins.prompts.is_deaf() || self.tab().is_some_and(|tab| tab.is_deaf());
        match *gesture {
            // The prefix twice is the key itself.
            Gesture::Key(key) if key == self.settings.prefix && !prefixed => self.prefixed = true,
            Gesture::Key(key) if key != self.settings.prefix && prefixed => {
                self.command(key, Scope::Global);
            }
            _ if is_deaf && !prefixed => self.tell_of_deafness(),
            _ if self.type_in(gesture) => {}
            Gesture::Key(key) => self.command(key, Scope::Local),
            _ => {}
        }
    }

    pub fn tell_of_deafness(&mut self) {
        self.tell(match self.plugins.prompts.is_deaf() {
            true => "answered elsewhere, or withdrawn; keys pause for 2 s",
            false => "the panel was closed or lost the focus; keys pause for 2 s",
        });
    }

    /// Returns whether the view took it as text.
    fn type_in(&mut self, gesture: &Gesture) -> bool {
        match self.view().clone() {
            View::Tab(name) => {
                self.tabs.get_mut(&name).is_some_and(|tab| tab.type_in(gesture, &mut self.out))
            }
            View::Chat(room) => self.compose(&room, gesture),
            View::List(_) | View::Page(_) => false,
        }
    }

    fn command(&mut self, key: KeyPress, first: Scope) {
        let line = self.plugin_keys().find(|it| it.0 == key).map(|it| it.1.to_owned());
        if let Some(action) = self.settings.action(key, first) {
            if first == Scope::Local && self.is_guarded(action) {
                return self.tell(format!("in a tab, that is {}", self.chord(action)));
            }
            self.perform(action);
        } else if let Some(digit @ 1..) = key.text().and_then(|c| c.to_digit(10))
            && let Some(view) = self.tab_views().into_iter().nth(digit as usize - 1)
        {
            if first == Scope::Local && matches!(self.view(), View::Tab(_)) {
                return self.tell(format!("in a tab, that is {} {key}", self.settings.prefix));
            }
            self.show(view);
        } else if let Some(line) = line {
            if first == Scope::Local && self.plugin_keys_need_prefix() {
                return self.tell(format!("here, that is {}", self.plugin_chord(key)));
            }
            self.run_line(&line);
        } else if key.code != Code::Esc {
            self.tell(format!("{key} does nothing; {} shows the keys", self.chord(Action::Help)));
        }
    }

    /// A tab can stop taking keys in the middle of a word, as when its program ends or its agent
    /// moves the focus. So there, whatever could lead out of it needs the prefix.
    fn is_guarded(&self, action: Action) -> bool {
        matches!(self.view(), View::Tab(_)) && action.entry().scope == Scope::Global
    }

    /// Like a global action, one could lead out of a tab.
    fn plugin_keys_need_prefix(&self) -> bool {
        self.is_typing() || matches!(self.view(), View::Tab(_))
    }

    pub fn plugin_chord(&self, key: KeyPress) -> String {
        if self.plugin_keys_need_prefix() {
            format!("{} {key}", self.settings.prefix)
        } else {
            key.to_string()
        }
    }

    fn mouse(&mut self, mouse: Mouse) {
        let motion = mouse.motion();
        let clicked = (motion == Motion::Press).then(|| self.draw().targets).and_then(|targets| {
            targets.into_iter().rfind(|(area, _)| area.contains(mouse.at.into())).map(|(_, it)| it)
        });
        if let Some(dialog) = self.dialogs.pop() {
            return self.point_at(dialog, motion, clicked);
        }
        // A drag belongs to where it began.
        if matches!(motion, Motion::Press | Motion::Wheel(_) | Motion::Other) {
            let side =
                self.arrange().sides.into_iter().find(|side| side.area.contains(mouse.at.into()));
            match (side, &clicked) {
                (Some(side), _) => self.focus = side.index,
                (None, None) => return,
                (None, Some(_)) => {}
            }
        }
        match (clicked, self.view().clone(), motion) {
            (Some(Target::View(view)), ..) => self.show(view),
            (Some(Target::Action(action)), ..) => self.perform(action),
            (Some(Target::Row(subject)), View::List(list), _) => self.click_row(list, subject),
            (Some(Target::Row(subject)), View::Chat(room), _) => {
                self.click_message(&room, &subject)
            }
            (Some(Target::PlanRow { mount, index, is_selected }), ..) => {
                self.click_plan_row(&mount, index, is_selected)
            }
            (Some(Target::Error(text)), ..) => self.read("A plugin has failed", &text),
            (_, View::Tab(name), _) => self.point_in_tab(&name, mouse),
            (_, _, Motion::Wheel(..0)) => self.perform(Action::Up),
            (_, _, Motion::Wheel(_)) => self.perform(Action::Down),
            _ => {}
        }
    }

    /// Whether plain keys are text here, so that a command needs the prefix.
    pub fn is_typing(&self) -> bool {
        match self.view() {
            _ if matches!(self.dialogs.last(), Some(Dialog::Plugin(_))) => true,
            View::Tab(name) => self.tabs.get(name).is_some_and(|tab| tab.takes_keys()),
            View::Chat(room) => self.chats.get(room).is_some_and(|chat| chat.is_composing()),
            View::List(_) | View::Page(_) => false,
        }
    }

    /// The keys that perform an action from where the person is.
    pub fn chord(&self, action: Action) -> String {
        let Some(key) = self.settings.keys(action).next() else { return "(no key)".into() };
        let shadowed = self.settings.action(key, Scope::Local) != Some(action);
        if self.is_typing() || shadowed || self.is_guarded(action) {
            format!("{} {key}", self.settings.prefix)
        } else {
            key.to_string()
        }
    }
}
