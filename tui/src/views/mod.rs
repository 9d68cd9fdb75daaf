//! Each thing that the screen can show: its state, what keys do to it, and how it is drawn.

mod agents;
mod approval;
mod budgets;
mod chart;
pub mod chat;
mod chrome;
mod claims;
pub mod dialog;
mod hints;
pub mod list;
pub mod mail;
pub mod pager;
pub mod people;
pub mod plugins;
pub mod tab;
mod tasks;
mod work;

use ratatui::text::Span;
use tabmesh_protocol::reply::{Agent, AgentState, Channel};

use crate::theme::Theme;

/// A shape for each state as well as a colour.
fn lamp(state: AgentState, theme: Theme) -> Span<'static> {
    match state {
        AgentState::Idle => Span::styled("○", theme.good()),
        AgentState::Working => Span::styled("●", theme.good()),
        AgentState::Blocked => Span::styled("▲", theme.warning()),
        AgentState::Undeclared => Span::styled("◇", theme.faint()),
        AgentState::Stopped => Span::styled("■", theme.faint()),
        AgentState::Unreachable => Span::styled("✕", theme.bad()),
    }
}

/// For use under its project's heading.
pub fn short_name(agent: &Agent) -> &str {
    let short = |project: &String| agent.name.strip_prefix(&**project)?.strip_prefix('/');
    agent.project.as_ref().and_then(short).unwrap_or(&agent.name)
}

/// Follows a channel's name.
fn privacy(channel: &Channel) -> &'static str {
    if channel.readers.is_some() { " (private)" } else { "" }
}

/// How many posts are unread, if any are. The node counts only so far.
fn unread(channel: &Channel) -> Option<String> {
    match channel.unread {
        0 => None,
        Channel::MOST_UNREAD.. => Some(format!("{}+", Channel::MOST_UNREAD)),
        count => Some(count.to_string()),
    }
}

/// A line of spans, each a text or `text => style`.
macro_rules! spans {
    ($($text:expr $(=> $style:expr)?),* $(,)?) => {
        ratatui::text::Line::from(vec![$(ratatui::text::Span::from($text)$(.style($style))?),*])
    };
}
use spans;
