//! Everything that a key can do. Help, the palette and the settings all read this one table.

/// Where an action's keys work without the prefix.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Outside tabs, wherever nothing is being typed, unless a local action has the same key.
    Global,
    /// On the selection, wherever nothing is being typed.
    Local,
}

macro_rules! actions {
    ($($scope:ident { $($variant:ident $name:literal $keys:literal $about:literal,)* })*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Action {
            $($($variant,)*)*
        }

        pub const ACTIONS: &[Entry] = &[$($(
            Entry {
                action: Action::$variant,
                scope: Scope::$scope,
                name: $name,
                keys: $keys,
                about: $about,
            },
        )*)*];
    };
}

pub struct Entry {
    pub action: Action,
    pub scope: Scope,
    /// In the settings.
    pub name: &'static str,
    /// The defaults, between spaces.
    pub keys: &'static str,
    pub about: &'static str,
}

actions! {
    Global {
        Attention "attention" "a" "Go to what needs you",
        Palette "palette" "space" "Find an agent, channel or command",
        CommandLine "command-line" ":" "Run a command by its name",
        Help "help" "?" "Show the keys",
        Overview "overview" "w" "Overview",
        Inbox "inbox" "i" "Inbox",
        Tasks "tasks" "t" "Task board",
        Claims "claims" "C" "Claims",
        People "people" "P" "People, and whom you accept",
        Report "report" "Y" "Report on what your agents did",
        Channel "channel" "#" "Next channel",
        NextTab "next-tab" "n" "Next tab",
        PreviousTab "previous-tab" "p" "Previous tab",
        Last "last" "l" "The view before this one",
        Split "split" "%" "Open something side by side",
        SplitBelow "split-below" "\"" "Open something below",
        Shell "shell" "$" "Open a shell beside this agent",
        NextPane "next-pane" "o" "Next pane or side",
        Zoom "zoom" "z" "Zoom this pane or side, and back",
        Close "close" "X" "Close this pane or side",
        Sidebar "sidebar" "b" "Show or hide the sidebar",
        Scroll "scroll" "[" "Scroll back through this tab",
        Start "start" "c" "Start an agent",
        Stop "stop" "&" "Stop this agent",
        Interrupt "interrupt" "!" "Cancel this agent's turn",
        Pause "pause" "H" "Pause this agent",
        Resume "resume" "u" "Resume this agent",
        PauseAll "pause-all" "(" "Pause all your agents",
        ResumeAll "resume-all" ")" "Resume all your agents",
        Budget "budget" "Q" "Set a budget",
        Message "message" "m" "Direct messages of this agent",
        Deliver "deliver" "D" "Release this agent's held mail",
        OpenFile "open-file" "e" "Open a file in this tab",
        Submit "submit" "S" "Submit this tab's review",
        Diff "diff" "V" "Review this agent's or task's work",
        Land "land" "L" "Land this agent's or task's work",
        Move "move" ">" "Move this agent to another machine",
        Search "search" "f" "Search all messages",
        NewChannel "new-channel" "+" "Make a channel",
        NewPrivateChannel "new-private" "*" "Make a private channel",
        Readers "readers" "M" "Change who reads this private channel",
        ChannelMenu "channel-menu" "=" "Join, leave or archive this channel",
        NewTask "new-task" "T" "Add a task",
        EditTask "edit-task" "E" "Edit this task",
        Take "take" "K" "Take this task",
        Finish "finish" "F" "Finish this task",
        Release "release" "U" "Release this task or claim",
        Reopen "reopen" "O" "Reopen this task",
        Invite "invite" "I" "Invite a machine",
        Quit "quit" "d" "Quit; agents keep running",
    }
    Local {
        Up "up" "k up" "Up",
        Down "down" "j down" "Down",
        Left "left" "h left" "Left",
        Right "right" "l right" "Right",
        PageUp "page-up" "pageup ctrl-u" "A page up",
        PageDown "page-down" "pagedown ctrl-d" "A page down",
        Top "top" "g home" "To the top",
        Bottom "bottom" "G end" "To the end",
        Open "open" "enter" "Open",
        Beside "beside" "s" "Open side by side",
        Back "back" "esc q ctrl-c" "Back",
        Find "find" "/" "Find text",
        NextMatch "next-match" "n" "Next match",
        PreviousMatch "previous-match" "N" "Previous match",
        Select "select" "v" "Start or drop a selection",
        Copy "copy" "y" "Copy",
        Reply "reply" "r" "Reply, or comment on these lines",
        Dismiss "dismiss" "x" "Decline, resolve, mark read or delete",
        Accept "accept" "A" "Accept this person for all your agents",
        Retract "retract" "R" "Erase this message on every node",
        Older "older" "." "Older tasks, or the report's period",
    }
}

impl Action {
    pub fn entry(self) -> &'static Entry {
        &ACTIONS[self as usize]
    }

    /// How many rows it moves down, where a page has so many.
    pub fn rows(self, page: u16) -> Option<isize> {
        let page = page.saturating_sub(2).max(1) as isize;
        Some(match self {
            Self::Up => -1,
            Self::Down => 1,
            Self::PageUp => -page,
            Self::PageDown => page,
            Self::Top => -(1 << 30),
            Self::Bottom => 1 << 30,
            _ => return None,
        })
    }
}
