//! The terminal UI: the whole mesh on one screen.
//!
//! It is a client like any other. It speaks only the protocol, and all that it holds but unsent
//! text can be fetched again. [`App`] is the state, [`App::update`] the reducer and [`App::draw`]
//! the picture; none of them touches a terminal, a socket or a clock. Those belong to [`run`].

mod action;
mod app;
mod canvas;
mod editor;
mod settings;
mod terminal;
mod text;
mod theme;
mod views;

use tabmesh_terminal::input;

pub use self::{
    app::{App, Draft, Effect, Input, Origin, Ticket, View},
    canvas::Canvas,
    settings::Settings,
    terminal::{Pace, changes, run},
    views::chat::Room,
};

/// The parts with which the native agent builds a screen that looks and edits like this one.
pub mod kit {
    pub use crate::{
        canvas::{Canvas, inset, take_bottom, take_left, take_top},
        editor::Editor,
        terminal::Tty,
        theme::{Base, Theme},
        views::pager::draw_row,
    };

    pub mod text {
        pub use crate::text::{count, opening, shown, wrap, wrap_line};
    }
}
