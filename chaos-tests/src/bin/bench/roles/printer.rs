//! A program that prints a file on request, as `cat` would, and knows when its terminal has
//! taken it all in.

use std::{
    env, fs,
    io::{self, BufRead, Write},
    os::unix::net::UnixDatagram,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, SystemTime},
};

use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use tabmesh_chaos_tests::{Host, tabmesh, until_true};
use tabmesh_protocol::Client;

use super::Role;

/// On its screen once it has started.
pub const GREETING: &str = "printer";
/// What `cat` writes at a time.
const BLOCK: usize = 128 << 10;
/// A terminal answers this only when it has dealt with all that came before.
const WHERE_IS_THE_CURSOR: &str = "\x1b[6n";

/// The row's end.
pub struct Printer {
    socket: UnixDatagram,
    file: PathBuf,
    orders: PathBuf,
}

impl Printer {
    /// One that has yet to be started, by [`Self::command`].
    pub fn new(host: &Host, name: &str, file: &Path) -> Self {
        let socket = UnixDatagram::bind(host.path(format!("{name}.done"))).expect("a socket");
        Self { socket, file: file.into(), orders: host.path(format!("{name}.orders")) }
    }

    pub fn command(&self) -> [String; 3] {
        Role::Printer { file: self.file.clone(), orders: self.orders.clone() }.command()
    }

    pub fn await_start(&self) {
        until_true("the printer to start", || self.orders.exists());
    }

    /// Prints the file and then `mark`. Returns when it began, and how long the terminal took.
    pub fn print(&self, mark: &str) -> (SystemTime, Duration) {
        self.socket.send_to(mark.as_bytes(), &self.orders).expect("a running printer");
        let mut reply = [0; 256];
        let length = self.socket.recv(&mut reply).expect("a running printer");
        serde_json::from_slice(&reply[..length]).expect("JSON")
    }
}

pub fn play(file: &Path, orders: &Path) {
    // A tab works harder for a program that can be given mail.
    if env::var_os(Client::TAB_VARIABLE).is_some() {
        assert!(Command::new(tabmesh()).arg("ready").output().is_ok_and(|it| it.status.success()));
    }
    let mut modes = tcgetattr(io::stdin()).expect("a terminal");
    modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
    tcsetattr(io::stdin(), OptionalActions::Now, &modes).expect("a terminal");
    let (text, mut terminal) = (fs::read(file).expect("a file"), io::stdout());
    println!("{GREETING}");

    let (orders, mut order) = (UnixDatagram::bind(orders).expect("a socket"), [0; 256]);
    while let Ok((length, row)) = orders.recv_from(&mut order) {
        let began = SystemTime::now();
        let end = [&order[..length], b"\n", WHERE_IS_THE_CURSOR.as_bytes()];
        let mut blocks = text.chunks(BLOCK).chain(end);
        blocks.try_for_each(|block| terminal.write_all(block)).expect("a terminal");
        terminal.flush().expect("a terminal");
        io::stdin().lock().skip_until(b'R').expect("an answer");
        let reply = serde_json::to_vec(&(began, began.elapsed().expect("a steady clock")));
        orders.send_to_addr(&reply.expect("JSON"), &row).expect("a row");
    }
}
