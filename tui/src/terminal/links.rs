//! Connections to the node. Each waits on a thread of its own, so that drawing never does.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    sync::mpsc::{self, Receiver, Sender, SyncSender},
    thread,
};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tabmesh_protocol::{
    Client, Code, Conditions, Error, FromViewer, Home, Line, Request, Result, limits,
    request::{People, Work},
};

use super::Wake;
use crate::app::{Input, Ticket};

type Connection = BufReader<UnixStream>;

pub struct Links {
    home: Home,
    wake: SyncSender<Wake>,
    /// Mail goes in turn, so that messages keep their order. It never waits for the network.
    mail: Sender<(Ticket, Request, Conditions)>,
    /// Dropping one ends its connection.
    followed: HashMap<Ticket, Sender<FromViewer>>,
}

impl Links {
    pub fn new(home: Home, wake: SyncSender<Wake>) -> Self {
        let (mail, letters) = mpsc::channel();
        let links = Self { home: home.clone(), wake: wake.clone(), mail, followed: HashMap::new() };
        let visited = home.clone();
        // Any request from a clone makes it known to the node, as a place where work can land.
        thread::spawn(move || Client::connect(&visited)?.in_project(None).call(People {}));
        thread::spawn(move || {
            letters.iter().for_each(|(ticket, it, conditions)| {
                call(&home, ticket, it, conditions, None, &wake)
            })
        });
        links
    }

    pub fn call(
        &mut self,
        ticket: Ticket,
        request: Request,
        conditions: Conditions,
        project: Option<String>,
    ) {
        if matches!(request, Request::Mail(_) | Request::Channels(_)) {
            let _ = self.mail.send((ticket, request, conditions));
        } else {
            let (home, wake) = (self.home.clone(), self.wake.clone());
            thread::spawn(move || call(&home, ticket, request, conditions, project, &wake));
        }
    }

    pub fn follow(&mut self, ticket: Ticket, request: Request) {
        let (home, wake, (input, inputs)) = (self.home.clone(), self.wake.clone(), mpsc::channel());
        self.followed.insert(ticket, input);
        thread::spawn(move || {
            let tell = |input| wake.send(Wake::Input(input)).map_err(|_| closed());
            let opened = open(&home, request, Conditions::default(), None);
            let Err(error) = opened.and_then(|it| follow(it, ticket, inputs, tell));
            tell(Input::Ended(ticket, error))
        });
    }

    pub fn send(&mut self, ticket: Ticket, message: FromViewer) {
        // A connection that has ended says so by itself.
        let _ = self.followed.get(&ticket).map(|input| input.send(message));
    }

    pub fn hang_up(&mut self, ticket: Ticket) {
        self.followed.remove(&ticket);
    }
}

fn open(
    home: &Home,
    request: Request,
    conditions: Conditions,
    project: Option<String>,
) -> Result<Connection> {
    let mut client = Client::connect(home)?.with_actions();
    // A new task belongs to this folder's project. What names no project is asked of them all.
    if project.is_some() || matches!(request, Request::Work(Work::TaskAdd(_))) {
        client = client.in_project(project);
    }
    let line = client.encode_if(request, conditions)?;
    let mut connection = client.into_stream();
    connection.get_mut().write_all(&line).map_err(|_| closed())?;
    Ok(connection)
}

fn call(
    home: &Home,
    ticket: Ticket,
    request: Request,
    conditions: Conditions,
    project: Option<String>,
    wake: &SyncSender<Wake>,
) {
    let reply = open(home, request, conditions, project).and_then(|mut connection| {
        let mut items = Vec::new();
        loop {
            match read(&mut connection)? {
                Line::Ok(reply) => return Ok(reply),
                Line::Item(item) => items.push(item),
                Line::End {} => return Ok(Value::Array(items)),
                Line::Error(error) => return Err(error),
            }
        }
    });
    let _ = wake.send(Wake::Input(Input::Reply(ticket, reply)));
}

fn follow(
    mut connection: Connection,
    ticket: Ticket,
    inputs: Receiver<FromViewer>,
    tell: impl Fn(Input) -> Result<()>,
) -> Result<std::convert::Infallible> {
    let mut socket = connection.get_ref().try_clone().map_err(|_| closed())?;
    thread::spawn(move || {
        let _ = inputs.iter().try_for_each(|input| {
            socket.write_all(format!("{}\n", serde_json::to_string(&input)?).as_bytes())
        });
        socket.shutdown(Shutdown::Both)
    });
    loop {
        match read(&mut connection)? {
            Line::Item(item) => tell(Input::Item(ticket, item))?,
            // Only `attach` is answered so.
            Line::Ok(_) => loop {
                tell(Input::Shown(ticket, read(&mut connection)?))?;
            },
            Line::End {} => return Err(closed()),
            Line::Error(error) => return Err(error),
        }
    }
}

/// Lines of a later version are passed over.
fn read<T: DeserializeOwned>(connection: &mut Connection) -> Result<T> {
    loop {
        let mut line = Vec::new();
        let read = connection.take(16 * limits::LINE as u64).read_until(b'\n', &mut line);
        if read.is_err() || !line.ends_with(b"\n") {
            return Err(closed());
        }
        if let Ok(value) = serde_json::from_slice(&line) {
            return Ok(value);
        }
    }
}

fn closed() -> Error {
    Error::new(
        Code::NodeDown,
        "the connection closed",
        "try again; if it has already been done, it will not be done twice",
    )
}
