//! `tabmesh` with no verb.

use std::{
    env,
    io::{self, IsTerminal},
};

use tabmesh_protocol::{Home, Result};
use tabmesh_tui::{Origin, Settings, View};

use crate::{context, daemon};

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Opens on these views or, with none, on the overview.
pub fn open(home: Home, settings: Settings, views: Vec<View>) -> Result<()> {
    daemon::connect(&home)?;
    let origin = Origin {
        cwd: env::current_dir().ok(),
        env: context::environment(),
        key: context::fresh_key(),
        views,
    };
    tabmesh_tui::run(home, settings, origin)
}
