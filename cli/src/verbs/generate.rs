use std::path::PathBuf;

use tabmesh_node::Settings;
use tabmesh_protocol::Error;

use crate::{
    context::Context,
    failure::Outcome,
    manual::{complete, man},
    output,
    render::inline,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the script by which a shell completes verbs, agents, channels, nodes and personas
    ///
    /// Load it at each start, so that it fits the version that is installed. In ~/.bashrc, that
    /// is `eval "$(tabmesh generate completions bash)"`, and likewise in ~/.zshrc after compinit.
    Completions {
        #[arg(ignore_case = true)]
        shell: complete::Shell,
    },
    /// Write the man pages into a folder
    Man { dir: PathBuf },
    /// Print a config.toml that explains every setting and changes none
    Config,
    /// Print the JSON Schema of the node's protocol
    Schema,
}

pub fn run(cx: &Context, Args { action }: Args) -> Outcome {
    match action {
        Action::Completions { shell } => {
            let script = complete::script(shell);
            output::write(&script.map_err(|e| Error::cannot("write the script", e, "try again"))?)
        }
        Action::Man { dir } => {
            let (name, hint) = (dir.display(), "name a folder that you can write to");
            let pages = man::write_all(&dir)
                .map_err(|e| Error::cannot(format_args!("write into {name}"), e, hint))?;
            cx.print(&pages, |pages| inline(&format!("wrote {} pages into {name}", pages.len())))
        }
        Action::Config => output::write(Settings::EXPLAINED),
        Action::Schema => cx.print(&tabmesh_protocol::schema(), |schema| format!("{schema:#}")),
    }
}
