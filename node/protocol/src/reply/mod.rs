//! Everything that a node can answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;

/// One line from the node. A request gets `ok` or `error`; a stream sends items first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Line<T> {
    Ok(T),
    Item(T),
    Error(Error),
    /// The end of a stream.
    End {},
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Done {}

/// An enum whose variants read the same in JSON and in prose.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$meaning:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        pub enum $name {
            $($(#[$meaning])* #[serde(rename = $word)] $variant,)*
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)*
                })
            }
        }
    };
}

mod actions;
mod branches;
mod budgets;
mod mail;
mod mesh;
mod panes;
mod people;
mod plan;
mod plugins;
mod project;
mod report;
mod sessions;
mod shared;
mod tabs;
mod transfers;
mod usage;
mod why;
mod work;

pub use self::{
    actions::*, branches::*, budgets::*, mail::*, mesh::*, panes::*, people::*, plan::*,
    plugins::*, project::*, report::*, sessions::*, shared::*, tabs::*, transfers::*, usage::*,
    why::*, work::*,
};
