//! The panes of a tab, what panels show, and comments on it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Size;

words! {
    Direction {
        /// Side by side.
        Horizontal = "h",
        /// One above the other.
        Vertical = "v",
    }
}

words! {
    Side {
        /// Left or above.
        First = "first",
        Second = "second",
    }
}

words! {
    Format {
        Markdown = "markdown",
        Code = "code",
        Diff = "diff",
        Text = "text",
        /// Text of which the end matters: a viewer that is there stays there as it grows.
        Tail = "tail",
    }
}

/// In cells, from the top left of the tab.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rect {
    pub x: u16,
    pub y: u16,
    pub width: u16,
    pub height: u16,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Layout {
    pub size: Size,
    pub focus: u32,
    /// By id. Their rectangles tile the tab.
    pub panes: Vec<Pane>,
    /// The caller's unsent comments.
    pub unsent: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pane {
    /// 0 is the PTY.
    pub id: u32,
    pub rect: Rect,
    /// What is left for the content by a rule on the left and a title row, where there are any.
    pub inner: Rect,
    pub title: String,
    /// Absent for the PTY.
    pub format: Option<Format>,
    /// A plugin's panel, which has no rows: `render` composes it, at the size of `inner`.
    #[serde(default)]
    pub view: Option<String>,
    /// Rows of content at the width of `inner`.
    pub rows: usize,
    /// Those of them that do not fit.
    pub overflow_rows: usize,
    /// Differs whenever the rows do.
    pub revision: u32,
    /// Differs after each `highlight`, which a viewer then scrolls to.
    pub pointed: u32,
    /// Why the source cannot be read. The rows then say so too.
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Opened {
    pub pane: u32,
    #[serde(flatten)]
    pub layout: Layout,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rows {
    /// Of the first of `rows`. It is moved back so far that the window is full.
    pub from: usize,
    pub total: usize,
    pub revision: u32,
    pub rows: Vec<Row>,
    /// Where the lines of the request's selection are now. Absent if they have changed.
    #[serde(default)]
    pub selection: Option<Selection>,
}

/// Rows of a panel, as a viewer had them on its screen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Selection {
    /// Of the [`Rows`] in which they were selected.
    pub revision: u32,
    pub width: u16,
    /// The rows at its two ends, in either order.
    pub anchor: usize,
    pub cursor: usize,
}

/// It fits the width, and holds no control character.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    pub spans: Vec<Span>,
    /// The first line that it shows, if that can take a comment.
    pub place: Option<Place>,
    pub highlighted: bool,
    /// `added` or `removed`, on each row of a line that a diff changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Role>,
    /// The comment that it is part of.
    pub comment: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    pub text: String,
    pub role: Role,
}

/// What a span is. The viewer chooses how that looks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// What stands before the text and is no part of it: line numbers, bullets and rules.
    Gutter,
    Faint,
    Heading,
    Strong,
    Emphasis,
    Struck,
    Link,
    /// Code within prose.
    Code,
    Keyword,
    String,
    Number,
    Type,
    Function,
    /// A comment in source code.
    Remark,
    /// The sign of a line that a diff adds, and its text too unless that is coloured as code.
    Added,
    Removed,
    Hunk,
    Error,
    /// A review comment that has yet to be sent.
    Unsent,
    /// A sent review comment, or an answer to one.
    Review,
    #[default]
    #[serde(other)]
    Plain,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub path: String,
    /// Counted from 1.
    pub line: u32,
    /// A line that a diff removes, numbered as in the old file.
    pub old: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Comment {
    pub id: u32,
    pub author: String,
    /// Where the quote now begins or, if its lines have changed, where it last did.
    pub place: Place,
    pub quote: Vec<String>,
    /// Exactly as written. It may hold control characters, and so may the quote and answers.
    pub text: String,
    pub sent: bool,
    /// Who answered, and what.
    pub answers: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub text: String,
    /// The same for the same comments, so that they are sent once.
    pub key: String,
    pub comments: Vec<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    /// One request a line. In them, the panel that line N opens is pane N.
    pub contents: String,
}
