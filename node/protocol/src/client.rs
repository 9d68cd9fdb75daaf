//! A blocking connection to the node. No runtime starts, so a verb costs little more than
//! its process.

use std::{
    env,
    io::{self, BufRead, BufReader, Write},
    marker::PhantomData,
    os::unix::net::UnixStream,
    path::PathBuf,
    time::Duration,
};

use serde::de::DeserializeOwned;

use crate::{Call, Code, Conditions, Envelope, Error, Home, Line, Request, Result, limits, socket};

/// Enough for a flood of output to a viewer.
const READ_BYTES: usize = 64 << 10;

pub struct Client {
    stream: BufReader<UnixStream>,
    tab: Option<String>,
    acting_as: Option<String>,
    folder: Option<PathBuf>,
    project: Option<String>,
    actions: bool,
}

impl Client {
    /// The variable that names the tab in which a process runs.
    pub const TAB_VARIABLE: &str = "TABMESH_TAB";
    /// The variable that names the agent in whose driven turn a process was started.
    pub const DRIVEN_VARIABLE: &str = "TABMESH_DRIVEN";
    /// The variable that the plugin host has, and so all that plugins start.
    pub const PLUGIN_VARIABLE: &str = "TABMESH_PLUGIN";
    /// Comes before that name, where a request gives it in place of a tab.
    pub const DRIVEN_MARK: char = '@';
    /// Far longer than a working node takes over a request that waits for nothing.
    pub const MOMENT: Duration = Duration::from_secs(10);

    /// Fails with [`Code::NodeDown`] if no node runs in `home`.
    pub fn connect(home: &Home) -> Result<Self> {
        let path = home.node_socket();
        let stream = socket::connect(&path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
                Error::new(Code::NodeDown, "the node is not running", "`tabmesh up` starts it")
            }
            _ => Error::cannot(
                format_args!("reach the node at {}", path.display()),
                error,
                "only the node's own user can; from an agent's sandbox, use the MCP tools",
            ),
        })?;
        let (stream, tab) = (BufReader::with_capacity(READ_BYTES, stream), Self::own_tab());
        Ok(Self { stream, tab, acting_as: None, folder: None, project: None, actions: false })
    }

    /// What this process gives as an [`Envelope`]'s `tab`.
    pub fn own_tab() -> Option<String> {
        let driven = |name| format!("{}{name}", Self::DRIVEN_MARK);
        env::var(Self::TAB_VARIABLE).or_else(|_| env::var(Self::DRIVEN_VARIABLE).map(driven)).ok()
    }

    /// Makes later requests as an agent of this node.
    pub fn acting_as(self, agent: Option<String>) -> Self {
        Self { acting_as: agent, ..self }
    }

    /// Makes later requests in this project, or else in that of this process's folder.
    pub fn in_project(self, project: Option<String>) -> Self {
        let folder = env::current_dir().ok().filter(|folder| folder.to_str().is_some());
        Self { folder, project, ..self }
    }

    /// Has later replies say what each item lets the caller do.
    pub fn with_actions(self) -> Self {
        Self { actions: true, ..self }
    }

    /// Has later requests fail with [`Code::TimedOut`] after this long.
    pub fn patient_for(self, time: Duration) -> Self {
        // It fails only once the node has gone, which the request will find.
        let _ = self.stream.get_ref().set_read_timeout(Some(time));
        self
    }

    pub fn call<C: Call>(&mut self, call: C) -> Result<C::Reply> {
        self.call_if(call, Conditions::default())
    }

    pub fn call_if<C: Call>(&mut self, call: C, conditions: Conditions) -> Result<C::Reply> {
        self.write(call.into(), conditions)?;
        Self::decode_reply(&self.read()?)
    }

    /// For the requests that are answered by a stream.
    pub fn stream<C: Call>(&mut self, call: C) -> Result<Items<'_, C::Reply>> {
        self.write(call.into(), Conditions::default())?;
        Ok(Items { client: Some(self), item: PhantomData })
    }

    /// The connection itself, as a successful `attach` leaves it.
    pub fn into_stream(self) -> BufReader<UnixStream> {
        self.stream
    }

    /// The line that makes a request, for a caller that drives the connection itself.
    pub fn encode(&self, request: Request) -> Result<Vec<u8>> {
        self.encode_if(request, Conditions::default())
    }

    pub fn encode_if(&self, request: Request, conditions: Conditions) -> Result<Vec<u8>> {
        let (tab, acting_as) = (self.tab.clone(), self.acting_as.clone());
        let (folder, project) = (self.folder.clone(), self.project.clone());
        let mut line = serde_json::to_vec(&Envelope {
            tab,
            acting_as,
            folder,
            project,
            actions: self.actions,
            conditions,
            ..Envelope::new(request)
        })
        .map_err(|e| Error::cannot("encode the request", e, "paths must be valid UTF-8"))?;
        if line.len() > limits::LINE {
            return Err(Error::request_too_large());
        }
        line.push(b'\n');
        Ok(line)
    }

    /// What a line from the node holds, or `None` at the end of a stream. A line without its
    /// end means that the node has gone.
    pub fn decode<T: DeserializeOwned>(line: &[u8]) -> Result<Option<T>> {
        if !line.ends_with(b"\n") {
            return Err(gone());
        }
        match serde_json::from_slice(line).map_err(garbled)? {
            Line::Ok(value) | Line::Item(value) => Ok(Some(value)),
            Line::Error(error) => Err(error),
            Line::End {} => Ok(None),
        }
    }

    /// As [`Client::decode`], for a request that has one reply.
    pub fn decode_reply<T: DeserializeOwned>(line: &[u8]) -> Result<T> {
        Self::decode(line)?.ok_or_else(|| garbled("a stream in place of a reply"))
    }

    fn write(&mut self, request: Request, conditions: Conditions) -> Result<()> {
        let line = self.encode_if(request, conditions)?;
        self.stream.get_mut().write_all(&line).map_err(|_| gone())
    }

    fn read(&mut self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        match self.stream.read_until(b'\n', &mut line) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let hint = "it may be suspended; resume or kill `tabmesh up --foreground`, which ends no agent";
                Err(Error::new(Code::TimedOut, "the node does not answer", hint))
            }
            _ => Ok(line),
        }
    }
}

/// The items of a stream. It ends after its first error.
pub struct Items<'a, T> {
    client: Option<&'a mut Client>,
    item: PhantomData<T>,
}

impl<T: DeserializeOwned> Iterator for Items<'_, T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let item = self.client.as_mut()?.read().and_then(|line| Client::decode(&line)).transpose();
        if !matches!(item, Some(Ok(_))) {
            self.client = None;
        }
        item
    }
}

fn gone() -> Error {
    let hint = "the request may or may not have taken effect; look before you repeat it, unless it had a `--key`";
    Error::new(Code::NodeDown, "the node went away before it answered", hint)
}

fn garbled(cause: impl std::fmt::Display) -> Error {
    let message = format!("cannot read the node's answer: {cause}");
    Error::new(Code::Version, message, "after an upgrade, run `tabmesh restart`")
}
