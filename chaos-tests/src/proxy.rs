//! An HTTP proxy that only tunnels: Debian's tinyproxy.

use std::{fs, net::SocketAddr, path::PathBuf};

use crate::{Host, Process};

pub struct Proxy {
    pub address: SocketAddr,
    log: PathBuf,
    _server: Process,
}

impl Proxy {
    /// It asks for this user name and password, and allows `CONNECT` to the relays' port alone.
    pub fn start(host: &Host, user: &str, password: &str) -> Self {
        let address = SocketAddr::from((host.link().address(), 3128));
        let [config, filter, log] =
            ["proxy.conf", "proxy.filter", "proxy.log"].map(|it| host.path(it));
        let settings = format!(
            "Port {}\nConnectPort 8226\nBasicAuth {user} {password}\nLogFile {log:?}\n\
             LogLevel Connect\nFilter {filter:?}\nFilterURLs On\n",
            address.port()
        );
        fs::write(&config, settings).expect("a folder");
        fs::write(&filter, "^http://\n").expect("a folder");
        let server = host.serve(host.program("tinyproxy").args(["-d", "-c"]).arg(config), address);
        Self { address, log, _server: server }
    }

    /// The line of each request that it has had.
    pub fn requests(&self) -> Vec<String> {
        let log = fs::read_to_string(&self.log).expect("a log");
        let requests = log.lines().filter(|line| line.contains("Request (file descriptor"));
        requests.filter_map(|line| Some(line.split_once("): ")?.1.into())).collect()
    }
}
