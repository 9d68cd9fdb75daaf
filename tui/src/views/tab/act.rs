//! What keys and the mouse do in a tab.

use alacritty_terminal::term::TermMode;
use ratatui::layout::Position;
use tabmesh_protocol::request::{Close, Find};

use super::{Placed, Tab, Trouble};
use crate::{
    action::{Action, Scope},
    app::{App, Outbox},
    input::{Code, Gesture, KeyPress, Motion, Mouse},
};

impl Tab {
    /// Even while its link is down: what was meant for the program must not become commands.
    pub fn takes_keys(&self) -> bool {
        self.focus == 0 && !self.emulator.is_browsing() && !self.has_ended()
    }

    /// The keyboard is in its terminal, where no program is left to take it.
    pub fn is_at_end(&self) -> bool {
        self.focus == 0 && !self.emulator.is_browsing() && self.has_ended()
    }

    fn has_ended(&self) -> bool {
        matches!(self.trouble, Some(Trouble::Exited(_) | Trouble::Stopped | Trouble::Refused(_)))
    }

    pub fn type_in(&mut self, gesture: &Gesture, out: &mut Outbox) -> bool {
        if !self.takes_keys() {
            return false;
        }
        if let Some(typed) = &mut self.typed_ahead {
            typed.push(gesture.clone());
            return true;
        }
        let input = match gesture {
            Gesture::Key(key) => self.emulator.modes().key(*key),
            Gesture::Paste(text) => self.emulator.modes().paste(text),
            _ => return false,
        };
        self.emulator.return_to_live();
        self.send(input.as_bytes(), out);
        true
    }

    /// Returns text that has been selected.
    fn point_in_terminal(&mut self, mouse: Mouse, out: &mut Outbox) -> Option<String> {
        let (modes, live) = (self.emulator.modes(), self.takes_keys() && self.trouble.is_none());
        let paging = modes.terminal.contains(TermMode::ALT_SCREEN | TermMode::ALTERNATE_SCROLL);
        match (modes.mouse(mouse).filter(|_| live), mouse.motion()) {
            (Some(report), _) => self.send(&report, out),
            (_, Motion::Wheel(rows)) if paging && live => {
                let arrow = KeyPress::new(if rows < 0 { Code::Up } else { Code::Down }, 0);
                self.send(modes.key(arrow).repeat(rows.unsigned_abs()).as_bytes(), out);
            }
            (_, Motion::Wheel(rows)) => self.emulator.scroll(rows),
            (_, Motion::Press) => (self.pressed, self.dragged) = (mouse.at.into(), false),
            (_, Motion::Drag) => {
                if !std::mem::replace(&mut self.dragged, true) {
                    self.emulator.drag(self.pressed, true);
                }
                self.emulator.drag(mouse.at.into(), false);
            }
            (_, Motion::Release) if std::mem::take(&mut self.dragged) => {
                return self.emulator.take_selection();
            }
            _ => {}
        }
        None
    }
}

impl App {
    pub fn act_in_tab(&mut self, name: &str, action: Action) {
        let Some(tab) = self.tabs.get_mut(name) else { return };
        if let Some(panel) = tab.panels.get_mut(&tab.focus)
            && panel.pager.act(action, panel.height)
        {
            return;
        }
        if let Some(mount) = tab.mount(tab.focus) {
            match action {
                Action::Back => return tab.focus = 0,
                Action::Scroll => return,
                _ if action.entry().scope == Scope::Local => {
                    return self.act_in_plan(&mount, action);
                }
                _ => {}
            }
        }
        let ended = tab.has_ended();
        match (action, tab.panels.get_mut(&tab.focus)) {
            (Action::OpenFile, _) => self.open_file(name),
            (Action::Submit, _) => self.submit_review(name),
            (Action::Find, _) => {
                let name = name.to_owned();
                self.prompt("Find", "Text", move |app, text| {
                    app.tabs.get_mut(&name).into_iter().for_each(|tab| tab.sought = text.clone());
                    app.find(&name, true);
                });
            }
            (Action::NextMatch | Action::PreviousMatch, _) => {
                self.find(name, action == Action::NextMatch);
            }

            (Action::Close, _) => {
                let close = Close { agent: tab.address(), pane: tab.focus.to_string() };
                tab.focus = 0;
                self.request(close, |_, _| {});
            }
            (Action::Back, Some(_)) => tab.focus = 0,
            (Action::Reply | Action::Open, Some(_)) => self.comment(name),
            (Action::Dismiss, Some(_)) => self.remove_comment(name),
            (Action::Copy, Some(panel)) => match panel.pager.selected_text() {
                Some(text) => {
                    panel.pager.anchor = None;
                    self.copy(text);
                }
                None => self.tell(super::review::TOO_MANY),
            },
            (_, Some(_)) => {}

            (Action::Back, None) if tab.emulator.is_browsing() => tab.emulator.return_to_live(),
            (Action::Copy | Action::Open, None) if tab.emulator.is_browsing() => {
                let text = tab.emulator.take_selection();
                tab.emulator.return_to_live();
                self.copy(text.unwrap_or_default());
            }
            (Action::Open, None) if ended => {
                let node = self.mesh.agent(name).map(|agent| agent.node.clone());
                self.start(name, &node.unwrap_or_default());
            }
            (Action::Back | Action::Open | Action::Reply | Action::Dismiss, None) => {}
            (_, None) => tab.emulator.act(action),
        }
    }

    /// Onwards is up through a terminal's past, and down through a panel.
    fn find(&mut self, name: &str, onwards: bool) {
        let Some(tab) = self.tabs.get_mut(name).filter(|tab| !tab.sought.is_empty()) else {
            return;
        };
        let (text, id) = (tab.sought.clone(), tab.focus);
        let missing = format!("{text:?} is not here");
        let Some(panel) = tab.panels.get(&id) else {
            return tab.emulator.find(&text, onwards).unwrap_or_else(|| self.tell(missing));
        };
        let (width, from, name) = (Some(panel.width), panel.pager.cursor, name.to_owned());
        let find = Find {
            agent: tab.address(),
            pane: id.to_string(),
            width,
            text,
            from,
            backwards: !onwards,
        };
        self.request(find, move |app, found| {
            match (found, app.tabs.get_mut(&name).and_then(|tab| tab.panels.get_mut(&id))) {
                (Some(row), Some(panel)) => {
                    panel.pager.top = row.saturating_sub(usize::from(panel.height) / 2);
                    panel.pager.go_to(row, panel.height);
                }
                _ => app.tell(missing),
            }
        });
    }

    pub fn point_in_tab(&mut self, name: &str, mouse: Mouse) {
        let (room, motion) = (self.body(), mouse.motion());
        let Some(tab) = self.tabs.get_mut(name) else { return };
        let is_meant = |placed: &Placed| match motion {
            Motion::Drag | Motion::Release => placed.pane.id == tab.focus,
            _ => placed.rect.contains(mouse.at.into()),
        };
        let Some(Placed { pane, inner, .. }) =
            tab.place(room, self.zoomed).into_iter().find(is_meant)
        else {
            return;
        };
        if motion == Motion::Press {
            tab.focus = pane.id;
        }
        if let Some(mount) = tab.mount(pane.id) {
            if let Motion::Wheel(rows) = motion {
                self.act_in_plan(&mount, if rows < 0 { Action::Up } else { Action::Down });
            }
            return;
        }
        let within =
            |at: u16, start, length: u16| at.saturating_sub(start).min(length.saturating_sub(1));
        let at = Position::new(
            within(mouse.at.0, inner.x, inner.width),
            within(mouse.at.1, inner.y, inner.height),
        );
        let Some(panel) = tab.panels.get_mut(&pane.id) else {
            let selected = tab.point_in_terminal(Mouse { at: at.into(), ..mouse }, &mut self.out);
            return selected.into_iter().for_each(|text| self.copy(text));
        };
        let pager = &mut panel.pager;
        match motion {
            Motion::Wheel(rows) => return pager.scroll(rows, inner.height),
            Motion::Press => pager.anchor = None,
            Motion::Drag => pager.anchor = pager.anchor.or(Some(pager.cursor)),
            _ => return,
        }
        pager.go_to(pager.top + usize::from(at.y), inner.height);
    }
}
