//! From a panel's text to rows of spans. Nothing here reads a file or a clock.
//!
//! A text is parsed once into a [`Doc`]. A width costs one count of rows, and only the rows
//! that are asked for are cut and coloured.

mod anchor;
mod doc;
mod line;
mod lines;
mod markdown;
mod names;
mod parse;
mod patch;
mod selection;
mod sheet;
mod syntax;
#[cfg(test)]
mod tests;

pub use self::{
    anchor::Anchor,
    doc::Doc,
    lines::Lines,
    names::{extension, shown},
    patch::colour as colour_patch,
    sheet::Sheet,
};
