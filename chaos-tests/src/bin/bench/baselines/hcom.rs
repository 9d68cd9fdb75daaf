//! hcom, which keeps mail in SQLite and relays it between devices through an MQTT broker.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::SocketAddr,
    process::{Command, Stdio},
    thread,
    time::{Duration, SystemTime},
};

use tabmesh_chaos_tests::{Host, Process};

use super::Program;
use crate::timing;

pub const HCOM: Program = Program::PyPi("hcom");
pub const MOSQUITTO: Program = Program::Debian("mosquitto");

const PORT: u16 = 1883;
/// Far longer than a listener takes to start.
const LISTENER_START: Duration = Duration::from_millis(150);

/// One device, with one agent and no relay.
pub struct Hcom<'a>(&'a Host);

impl<'a> Hcom<'a> {
    pub fn start(host: &'a Host) -> Self {
        ok(host, &["start", "--as", "reader"]);
        // An agent that has never listened is taken for a failed launch.
        host.output(&mut HCOM.on(host, &["listen", "--name", "reader", "1"]));
        Self(host)
    }

    pub fn send(&self, text: &str) -> Command {
        HCOM.on(self.0, &["send", "-b", "@reader", "--", text])
    }

    /// The last messages that it has stored.
    pub fn stored(&self, count: usize) -> String {
        ok(self.0, &["events", "--type", "message", "--last", &count.to_string()])
    }
}

/// Two devices, with the broker and the agent on one of them.
pub struct Relay<'a> {
    sender: &'a Host,
    reader: &'a Host,
    _broker: Process,
}

impl<'a> Relay<'a> {
    pub fn start(sender: &'a Host, reader: &'a Host) -> Self {
        let address = reader.link().address();
        let config = format!(
            "listener {PORT} {address}\nallow_anonymous true\nset_tcp_nodelay true\nlog_type error\n"
        );
        fs::write(reader.path("user/mosquitto.conf"), config).expect("a file");
        let address = SocketAddr::from((address, PORT));
        let broker = reader.serve(&mut MOSQUITTO.on(reader, &["-c", "mosquitto.conf"]), address);
        ok(reader, &["relay", "new", "--broker", &format!("mqtt://{address}")]);
        let invitation = ok(reader, &["relay", "token"]);
        let token = invitation.split_whitespace().last().expect("a token");
        ok(sender, &["relay", "connect", token]);
        Hcom::start(reader);
        Self { sender, reader, _broker: broker }
    }

    /// From the start of `hcom send` until a waiting `hcom listen` prints the text. It goes to
    /// all, since an agent that joined by hand has no name on other devices.
    pub fn deliver(&self, text: &str) -> Duration {
        let mut listen = HCOM.on(self.reader, &["listen", "--name", "reader", "--json", "60"]);
        let mut listener = self.reader.spawn(listen.stdout(Stdio::piped()));
        let mut printed = BufReader::new(listener.child.stdout.take().expect("a pipe"));
        thread::sleep(LISTENER_START);
        let (began, _) =
            timing::run(self.sender, &mut HCOM.on(self.sender, &["send", "-b", "--", text]));
        let mut line = String::new();
        printed.read_line(&mut line).expect("a pipe");
        let took = SystemTime::now().duration_since(began).expect("a steady clock");
        assert!(line.contains(text), "hcom printed {line:?}");
        listener.child.wait().expect("the listener to end");
        took
    }
}

fn ok(host: &Host, args: &[&str]) -> String {
    host.output(&mut HCOM.on(host, args)).ok()
}
