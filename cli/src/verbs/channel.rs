use tabmesh_protocol::request::{ChannelCreate, ChannelList, ChannelReaders, ChannelSet};

use crate::{context::Context, failure::Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the channels, with their members and what you have not read
    List,
    /// Make a channel, and join it
    Create {
        channel: String,
        /// What it is for
        #[arg(long)]
        topic: Option<String>,
        /// Seal it, for you and the people whom you add
        #[arg(long)]
        private: bool,
    },
    /// Let people read a private channel of yours, from now on
    Add {
        channel: String,
        /// A person, or any of their nodes
        #[arg(required = true)]
        who: Vec<String>,
    },
    /// Keep people from reading what is posted from now on
    Remove {
        channel: String,
        /// A person, or any of their nodes
        #[arg(required = true)]
        who: Vec<String>,
    },
    /// Join a channel, so that `inbox` counts what you have not read of it
    Join { channel: String },
    /// Leave a channel; a mention there still reaches you
    Leave { channel: String },
    /// Set a channel's topic, or print it
    Topic { channel: String, topic: Option<String> },
    /// Count all its posts as read
    Read { channel: String },
    /// Close a channel to new posts; it can still be read
    Archive { channel: String },
    /// Open an archived channel again
    Unarchive { channel: String },
}

pub fn run(cx: &Context, Args { action }: Args) -> Outcome {
    let same = ChannelSet::default();
    let channel = match action {
        Action::List => return cx.print(&cx.call(ChannelList {})?, |all| render::channels(all)),
        Action::Create { channel, topic, private } => {
            cx.call(ChannelCreate { channel, topic, private })
        }
        Action::Add { channel, who } => {
            cx.call(ChannelReaders { channel, add: who, remove: Vec::new() })
        }
        Action::Remove { channel, who } => {
            cx.call(ChannelReaders { channel, add: Vec::new(), remove: who })
        }
        Action::Join { channel } => cx.call(ChannelSet { channel, joined: Some(true), ..same }),
        Action::Leave { channel } => cx.call(ChannelSet { channel, joined: Some(false), ..same }),
        Action::Topic { channel, topic } => cx.call(ChannelSet { channel, topic, ..same }),
        Action::Read { channel } => cx.call(ChannelSet { channel, read: true, ..same }),
        Action::Archive { channel } => {
            cx.call(ChannelSet { channel, archived: Some(true), ..same })
        }
        Action::Unarchive { channel } => {
            cx.call(ChannelSet { channel, archived: Some(false), ..same })
        }
    };
    cx.print(&channel?, |channel| render::channels(std::slice::from_ref(channel)))
}
