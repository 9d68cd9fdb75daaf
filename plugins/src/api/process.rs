//! Processes, and model calls, which are processes too.

use std::{
    ffi::OsString,
    os::unix::{ffi::OsStringExt, process::ExitStatusExt},
    path::PathBuf,
    rc::Rc,
    time::Duration,
};

use mlua::{BString, IntoLua, Lua, Table, Value};
use tabmesh_protocol::Client;
use tokio::time::timeout;

use super::{requests::said, wait};
use crate::{
    group::{self, Finished},
    lua::{
        Plugin, Result, Waiting,
        values::{Arguments, Fields, expect, invalid},
    },
};

const PROCESS_TIME: Duration = Duration::from_secs(60);
const MODEL_TIME: Duration = Duration::from_secs(300);

#[derive(Default)]
struct Launch {
    program: OsString,
    arguments: Vec<OsString>,
    stdin: Vec<u8>,
    cwd: Option<PathBuf>,
    /// A variable with no value is removed.
    variables: Vec<(String, Option<OsString>)>,
    inherits_from_node: bool,
    patience: Duration,
    lingers: bool,
}

pub fn run(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<Waiting> {
    if arguments.shorthand().is_some() {
        return Err(invalid(
            r#"give a list, such as { "git", "status" }, or for a shell { "sh", "-c", script }"#,
        ));
    }
    let mut argv = arguments.next::<Vec<BString>>("argv")?.into_iter().map(os_string);
    let options =
        arguments.fields("options", &["stdin", "cwd", "env", "inherit", "timeout", "linger"])?;
    let launch = Launch {
        program: argv.next().ok_or_else(|| invalid("`argv` must name a program"))?,
        arguments: argv.collect(),
        stdin: options.or("stdin", BString::default())?.into(),
        cwd: options.get("cwd")?,
        variables: variables(&options)?,
        inherits_from_node: match options.get::<Option<String>>("inherit")?.as_deref() {
            None | Some("terminal") => false,
            Some("node") => true,
            Some(other) => {
                return Err(invalid(format!(
                    r#"`inherit` must be "terminal" or "node", not {other:?}"#
                )));
            }
        },
        patience: options.or("timeout", PROCESS_TIME)?,
        lingers: options.or("linger", false)?,
    };
    wait(plugin, async move |plugin| launch.run(plugin).await)
}

pub fn model(plugin: &Rc<Plugin>, mut arguments: Arguments) -> Result<Waiting> {
    let (prompt, call) = match arguments.shorthand() {
        Some(prompt) => (prompt, Fields::NONE),
        None => {
            let call =
                arguments.fields("call", &["prompt", "system", "model", "mock", "timeout"])?;
            (call.get("prompt")?, call)
        }
    };
    let mut launch = Launch {
        program: plugin.host.options.exe.clone().into(),
        arguments: vec!["agent".into(), "--bare".into()],
        stdin: prompt.into(),
        patience: call.or("timeout", MODEL_TIME)?,
        ..Launch::default()
    };
    for option in ["system", "model", "mock"] {
        launch.arguments.extend(
            call.get::<Option<String>>(option)?.map(|it| format!("--{option}={it}").into()),
        );
    }
    wait(plugin, async move |plugin| {
        let Finished { status, stdout, stderr } = launch.run(plugin).await?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
        match text(&stderr.bytes) {
            _ if status.success() => Ok(text(&stdout.bytes)),
            error if error.is_empty() => Err(format!("the model call ended with {status}")),
            error => Err(error.trim_start_matches("error: ").replace("\nhint: ", "; ")),
        }
    })
}

impl Launch {
    async fn run(self, plugin: &Plugin) -> Result<Finished, String> {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(self.arguments);
        if !self.inherits_from_node {
            command.env_clear().envs(plugin.host.environment().await.map_err(|it| said(&it))?);
        }
        for (name, value) in self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // By this the node knows a plugin's process that has outlived its parent.
        command.envs(
            std::env::var_os(Client::PLUGIN_VARIABLE).map(|mark| (Client::PLUGIN_VARIABLE, mark)),
        );
        let usual = plugin.origin.project().map(PathBuf::from).or_else(std::env::home_dir);
        let cwd = usual
            .filter(|it| it.is_dir())
            .unwrap_or_else(|| "/".into())
            .join(self.cwd.unwrap_or_default());
        let program = self.program.display();
        if !cwd.is_dir() {
            return Err(format!("cannot run {program}: there is no folder {}", cwd.display()));
        }
        command.current_dir(cwd);
        match timeout(self.patience, group::run(command, &self.stdin, self.lingers)).await {
            Ok(finished) => finished.map_err(|error| format!("cannot run {program}: {error}")),
            Err(_) => Err(format!("{program} timed out after {} s", self.patience.as_secs_f64())),
        }
    }
}

impl IntoLua for Finished {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        let Self { status, stdout, stderr } = self;
        let result = lua.create_table()?;
        result.set("ok", status.success())?;
        result.set("status", status.code().or(status.signal().map(|signal| 128 + signal)))?;
        result.set("truncated", stdout.is_cut || stderr.is_cut)?;
        result.set("stdout", lua.create_string(stdout.bytes)?)?;
        result.set("stderr", lua.create_string(stderr.bytes)?)?;
        Ok(Value::Table(result))
    }
}

fn variables(options: &Fields) -> Result<Vec<(String, Option<OsString>)>> {
    let variable = |(name, value): (Value, Value)| {
        let name = expect::<String>(name, "a variable's name")?;
        let is_removed = value == Value::Boolean(false);
        let value = if is_removed {
            None
        } else {
            Some(os_string(expect(value, format_args!("`{name}`"))?))
        };
        Ok((name, value))
    };
    options
        .get::<Option<Table>>("env")?
        .iter()
        .flat_map(Table::pairs)
        .map(|pair| variable(pair?))
        .collect()
}

fn os_string(bytes: BString) -> OsString {
    OsString::from_vec(bytes.into())
}
