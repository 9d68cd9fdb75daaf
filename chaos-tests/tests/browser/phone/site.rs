//! A host with `tabmesh web` behind Caddy, and a stand-in push service. It has a network of its
//! own, so the ports are the usual ones and nothing can reach outside.

use std::{
    fs,
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tabmesh_chaos_tests::{Host, Process, until};

use crate::browser::{Browser, CHROMIUM};

const HOST: &str = "desk.test";
pub const ORIGIN: &str = "https://desk.test";
const PUSH_SERVICE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../web/scripts/push-service.js");
const PUSH_CONTROLS: &str = "127.0.0.1:8444";

/// The site's last line is all that docs/phone.md asks for.
const CADDYFILE: &str = "{
    admin off
    auto_https off
}
https://desk.test {
    bind 127.0.0.1
    tls site.pem site.key
    log {
        output file access.log
    }
    reverse_proxy 127.0.0.1:7420
}";

pub struct Site<'a> {
    host: &'a Host,
    server: Option<Process>,
    _others: [Process; 2],
}

/// One whose signature the push service has checked, and which it has decrypted.
#[derive(Debug, Deserialize)]
pub struct Push {
    pub endpoint: String,
    pub contact: String,
    pub length: usize,
    pub status: u16,
    pub notice: Value,
}

impl<'a> Site<'a> {
    pub fn on(host: &'a Host) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "The tests' authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap());
        let (authority, key) = (authority.unwrap(), KeyPair::generate().unwrap());
        let site = CertificateParams::new([HOST, "127.0.0.1"].map(String::from)).unwrap();
        let site = site.signed_by(&key, &authority).unwrap();
        for (name, text) in [
            ("authority.pem", pem("CERTIFICATE", authority.der())),
            ("site.pem", pem("CERTIFICATE", site.der())),
            ("site.key", pem("PRIVATE KEY", &key.serialize_der())),
            ("Caddyfile", CADDYFILE.into()),
        ] {
            fs::write(host.path("user").join(name), text).unwrap();
        }
        let mut caddy = host.program("caddy");
        caddy.arg("run").stderr(fs::File::create(host.path("user/caddy.log")).unwrap());
        let mut pushes = host.program("node");
        pushes.args([PUSH_SERVICE, "site.pem", "site.key", "8443"]);
        let others = [
            host.serve(&mut caddy, SocketAddr::from(([127, 0, 0, 1], 443))),
            host.serve(&mut pushes, PUSH_CONTROLS.parse().unwrap()),
        ];
        let mut site = Self { host, server: None, _others: others };
        site.start();
        site
    }

    pub fn start(&mut self) {
        let mut web = self.host.verb(&["web", "--origin", ORIGIN]);
        web.env("SSL_CERT_FILE", "authority.pem");
        self.server = Some(self.host.serve(&mut web, SocketAddr::from(([127, 0, 0, 1], 7420))));
        // It has opened its devices once it answers.
        self.post("127.0.0.1:7420", "/", "");
    }

    pub fn kill(&mut self) {
        self.server = None;
    }

    /// A browser whose storage lasts under this name. It has opened nothing yet.
    pub fn phone(&self, profile: &str) -> Browser {
        let phone = json!({
            "profile": self.host.path(profile),
            "certificate": "site.pem",
            "host": HOST,
            "pushes": format!("http://{PUSH_CONTROLS}"),
        });
        Browser::launch(&[CHROMIUM, &phone.to_string()], self.host)
    }

    pub fn proxy_logs(&self) -> String {
        self.host.sh("cat access.log caddy.log")
    }

    /// Sets the status that pushes get from now on.
    pub fn answer(&self, status: u16) {
        self.control::<u16>("/answer", &status.to_string());
    }

    /// All so far. Any that the service found fault with fails the test.
    #[track_caller]
    pub fn pushes(&self) -> Vec<Push> {
        let pushes: Value = self.control("/pushes", "");
        serde_json::from_value(pushes.clone()).unwrap_or_else(|_| panic!("{pushes:#}"))
    }

    #[track_caller]
    pub fn await_push(&self, status: u16, body: &str) -> Push {
        let is_it = |it: &Push| it.notice["body"].as_str().unwrap().contains(body);
        until(&format!("a push of {body:?} that gets {status}"), || {
            self.pushes().into_iter().find(|it| it.status == status && is_it(it))
        })
    }

    fn control<T: DeserializeOwned>(&self, path: &str, body: &str) -> T {
        serde_json::from_str(&self.post(PUSH_CONTROLS, path, body)).unwrap()
    }

    fn post(&self, address: &str, path: &str, body: &str) -> String {
        let (mut socket, mut answer) =
            (self.host.enter(|| TcpStream::connect(address)).unwrap(), String::new());
        let request =
            format!("POST {path} HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        socket.write_all(request.as_bytes()).unwrap();
        socket.read_to_string(&mut answer).unwrap();
        answer.split_once("\r\n\r\n").unwrap().1.into()
    }
}

fn pem(label: &str, der: &[u8]) -> String {
    format!(
        "-----BEGIN {label}-----\n{}\n-----END {label}-----\n",
        data_encoding::BASE64.encode(der)
    )
}
