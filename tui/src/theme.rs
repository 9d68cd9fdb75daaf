//! Colours. Text takes the terminal's own palette wherever that is legible.

use std::{env, sync::LazyLock};

use ratatui::style::{Color, Style};

static HAS_TRUE_COLOUR: LazyLock<bool> =
    LazyLock::new(|| env::var("COLORTERM").is_ok_and(|it| it == "truecolor" || it == "24bit"));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Theme {
    Dark,
    Light,
    /// No colour at all, as `NO_COLOR` asks.
    Plain,
}

impl Theme {
    fn ink(self, dark: Color, light: Color, plain: Style) -> Style {
        match self {
            Self::Dark => Style::new().fg(dark),
            Self::Light => Style::new().fg(light),
            Self::Plain => plain,
        }
    }

    /// A background with its own text colour, so that it is legible even under the wrong theme.
    fn wash(self, dark: u8, light: u8, plain: Style) -> Style {
        let pair = |fg, bg| Style::new().fg(Color::Indexed(fg)).bg(Color::Indexed(bg));
        match self {
            Self::Dark => pair(253, dark),
            Self::Light => pair(235, light),
            Self::Plain => plain,
        }
    }

    pub fn hue(self, colour: Color) -> Style {
        let light = if colour == Color::Yellow { Color::Indexed(130) } else { colour };
        self.ink(colour, light, Style::new())
    }

    pub fn faint(self) -> Style {
        self.ink(Color::Indexed(245), Color::Indexed(242), Style::new().dim())
    }

    pub fn rule(self) -> Style {
        self.ink(Color::Indexed(239), Color::Indexed(250), Style::new().dim())
    }

    pub fn accent(self) -> Style {
        self.hue(Color::Blue).bold()
    }

    pub fn good(self) -> Style {
        self.hue(Color::Green)
    }

    pub fn warning(self) -> Style {
        self.hue(Color::Yellow)
    }

    pub fn bad(self) -> Style {
        self.hue(Color::Red)
    }

    pub fn bar(self) -> Style {
        self.wash(235, 254, Style::new())
    }

    pub fn selected(self) -> Style {
        self.wash(237, 253, Style::new().reversed())
    }

    /// Lines that an agent points at.
    pub fn pointed(self) -> Style {
        self.wash(17, 189, Style::new().bold().underlined())
    }

    /// Behind a line that a diff adds.
    pub fn added(self) -> Style {
        self.change(22, 0x14331f, 194)
    }

    pub fn removed(self) -> Style {
        self.change(52, 0x3f1a1e, 224)
    }

    /// Of the 256 colours, even the darkest green and red are loud.
    fn change(self, dark: u8, softer: u32, light: u8) -> Style {
        let wash = self.wash(dark, light, Style::new());
        if self == Self::Dark && *HAS_TRUE_COLOUR { wash.bg(Color::from_u32(softer)) } else { wash }
    }

    /// Text on an added or removed line, where the terminal's own palette may not be legible.
    pub fn tint(self, dark: u8, light: u8) -> Style {
        self.ink(Color::Indexed(dark), Color::Indexed(light), Style::new())
    }

    pub fn alert(self) -> Style {
        self.warning().reversed().bold()
    }

    /// Each name keeps one colour.
    pub fn person(self, name: &str) -> Style {
        let hues = [Color::Cyan, Color::Magenta, Color::Green, Color::Blue, Color::Yellow];
        let hash = name.bytes().fold(0, |hash, byte| (hash * 3 + usize::from(byte)) % 251);
        self.hue(hues[hash % hues.len()]).bold()
    }
}
