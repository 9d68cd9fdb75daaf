//! Colours. Text takes the terminal's own palette wherever that is legible, unless a plugin's theme
//! gives another.

use std::collections::BTreeMap;

use ratatui::style::{Color, Style};
use tabmesh_protocol::reply::{self, Hue};

const HUES: usize = Hue::Bad as usize + 1;

/// A built-in theme.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Base {
    #[default]
    Dark,
    Light,
    /// No colour at all, as `NO_COLOR` asks.
    Plain,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Theme {
    base: Base,
    /// By a plugin, for each [`Hue`].
    given: [Option<Color>; HUES],
    has_true_colour: bool,
    /// It is dark and the terminal light, or the other way round.
    is_contrary: bool,
}

impl Theme {
    /// `set` is from the settings, and `seen` from the terminal's background.
    pub fn choose(
        set: Option<Base>,
        seen: Base,
        plugin: Option<&reply::Theme>,
        env: &BTreeMap<String, String>,
    ) -> Self {
        let variable = |name: &str| env.get(name).map_or("", String::as_str);
        let has_true_colour = matches!(variable("COLORTERM"), "truecolor" | "24bit");
        let no_colour = !variable("NO_COLOR").is_empty();
        let base = set.unwrap_or(if no_colour { Base::Plain } else { seen });
        let mut theme = Self { base, has_true_colour, ..Self::default() };
        if let Some(plugin) = plugin.filter(|_| base != Base::Plain && !no_colour) {
            theme.base = if plugin.dark { Base::Dark } else { Base::Light };
            theme.is_contrary = theme.base != base;
            for (&hue, colour) in &plugin.colours {
                let fit = |[r, g, b]: [u8; 3]| match has_true_colour {
                    true => Color::Rgb(r, g, b),
                    false => nearest([r, g, b]),
                };
                theme.given[hue as usize] = parse(colour).map(fit);
            }
        }
        theme
    }

    fn given(self, hue: Hue) -> Option<Color> {
        self.given[hue as usize]
    }

    fn ink(self, dark: Color, light: Color, plain: Style) -> Style {
        match self.base {
            Base::Dark => Style::new().fg(dark),
            Base::Light => Style::new().fg(light),
            Base::Plain => plain,
        }
    }

    fn given_ink(self, hue: Hue) -> Style {
        Style { fg: self.given(hue), ..Style::new() }
    }

    fn given_wash(self, hue: Hue) -> Style {
        Style { bg: self.given(hue), ..Style::new() }
    }

    /// Text on a background that is not the terminal's own.
    fn text(self) -> Style {
        self.tint(253, 235).patch(self.given_ink(Hue::Text))
    }

    /// A background with its own text colour, so that it is legible even under the wrong theme.
    fn wash(self, dark: u8, light: u8, plain: Style) -> Style {
        match self.base {
            Base::Dark => self.text().bg(Color::Indexed(dark)),
            Base::Light => self.text().bg(Color::Indexed(light)),
            Base::Plain => plain,
        }
    }

    /// In place of the terminal's default colours.
    pub fn ground(self) -> Style {
        match self.given(Hue::Background) {
            Some(background) => self.text().bg(background),
            None => self.given_ink(Hue::Text),
        }
    }

    /// The same, inside a dialog.
    pub fn surface(self) -> Style {
        self.given(Hue::Surface).map_or(self.ground(), |surface| self.text().bg(surface))
    }

    /// The same, in a tab. Its program may have chosen its other colours for the terminal's own
    /// background, and those must stay legible.
    pub fn program_ground(self) -> Style {
        if self.is_contrary { Style::new() } else { self.ground() }
    }

    pub fn hue(self, colour: Color) -> Style {
        let (hue, dark, light) = match colour {
            Color::Blue => (Some(Hue::Accent), 111, 25),
            Color::Green => (Some(Hue::Good), 114, 28),
            Color::Yellow => (Some(Hue::Warning), 179, 130),
            Color::Red => (Some(Hue::Bad), 210, 124),
            Color::Cyan => (None, 116, 30),
            _ => (None, 176, 90),
        };
        match hue.and_then(|hue| self.given(hue)) {
            Some(given) => Style::new().fg(given),
            // The terminal's palette was made for its own background.
            None if self.given(Hue::Background).is_some() => self.tint(dark, light),
            None if colour == Color::Yellow => {
                self.ink(colour, Color::Indexed(light), Style::new())
            }
            None => self.ink(colour, colour, Style::new()),
        }
    }

    pub fn faint(self) -> Style {
        let usual = self.ink(Color::Indexed(245), Color::Indexed(242), Style::new().dim());
        usual.patch(self.given_ink(Hue::Faint))
    }

    pub fn rule(self) -> Style {
        let usual = self.ink(Color::Indexed(239), Color::Indexed(250), Style::new().dim());
        usual.patch(self.given_ink(Hue::Border))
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
        self.wash(235, 254, Style::new()).patch(self.given_wash(Hue::Surface))
    }

    pub fn selected(self) -> Style {
        self.wash(237, 253, Style::new().reversed()).patch(self.given_wash(Hue::Selection))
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
        if self.base == Base::Dark && self.has_true_colour {
            wash.bg(Color::from_u32(softer))
        } else {
            wash
        }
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

/// `#rrggbb`.
fn parse(colour: &str) -> Option<[u8; 3]> {
    let digits = colour.trim().strip_prefix('#').filter(|digits| digits.len() == 6)?;
    let [_, rgb @ ..] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
    Some(rgb)
}

/// Of xterm's colour cube and greys. The first 16 colours differ from terminal to terminal.
fn nearest(wanted: [u8; 3]) -> Color {
    let rgb = |index: u8| match index.checked_sub(232) {
        Some(grey) => [8 + 10 * grey; 3],
        None => {
            [36, 6, 1].map(|step| [0, 95, 135, 175, 215, 255][usize::from((index - 16) / step % 6)])
        }
    };
    let distance = |&index: &u8| {
        let channels = rgb(index).into_iter().zip(wanted);
        channels.map(|(a, b): (u8, u8)| u32::from(a.abs_diff(b)).pow(2)).sum::<u32>()
    };
    (16..=255).min_by_key(distance).map_or(Color::Reset, Color::Indexed)
}
