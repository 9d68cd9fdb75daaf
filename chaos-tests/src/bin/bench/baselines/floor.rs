//! The least that a durable message between two hosts can cost: a commit, an open QUIC stream,
//! and a commit. It has no client process, no signature and no terminal.

use std::{
    net::UdpSocket,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use quinn::{
    ClientConfig, Endpoint, EndpointConfig, ServerConfig, TokioRuntime,
    rustls::{RootCertStore, pki_types::PrivatePkcs8KeyDer},
};
use rusqlite::Connection;
use tabmesh_chaos_tests::{Host, PATIENCE};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    sync::mpsc::{UnboundedSender, unbounded_channel},
};

/// Enough for SQLite to start its log over. Until then, each commit also grows a file.
const WARM_UP: usize = 1_100;

pub struct Floor {
    texts: UnboundedSender<String>,
    starts: mpsc::Receiver<Instant>,
    arrivals: mpsc::Receiver<(Instant, String)>,
}

impl Floor {
    pub fn start(sender: &Host, receiver: &Host) -> Self {
        let identity = rcgen::generate_simple_self_signed(["floor".to_owned()]).expect("a key");
        let certificate = identity.cert.der().clone();
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone()).expect("a certificate");
        let client = ClientConfig::with_root_certificates(Arc::new(roots)).expect("TLS");
        let server = ServerConfig::with_single_cert(vec![certificate], key.into()).expect("TLS");
        let (near, far) = (End::on(sender), End::on(receiver));
        let address = far.socket.local_addr().expect("an address");

        let (arrived, arrivals) = mpsc::channel();
        far.run(Some(server), async move |endpoint, store| {
            let connection = endpoint.accept().await?.await.ok()?;
            let mut lines = BufReader::new(connection.accept_uni().await.ok()?).lines();
            loop {
                let text = lines.next_line().await.ok()??;
                commit(store, &text);
                arrived.send((Instant::now(), text)).ok()?;
            }
        });
        let ((texts, mut to_send), (started, starts)) = (unbounded_channel(), mpsc::channel());
        near.run(None, async move |endpoint, store| {
            let connection = endpoint.connect_with(client, address, "floor").ok()?.await.ok()?;
            let mut stream = connection.open_uni().await.ok()?;
            loop {
                let text: String = to_send.recv().await?;
                started.send(Instant::now()).ok()?;
                commit(store, &text);
                stream.write_all((text + "\n").as_bytes()).await.ok()?;
            }
        });
        Self { texts, starts, arrivals }
    }

    /// From the start of the first commit to the end of the second.
    pub fn deliver(&self, text: &str) -> Duration {
        self.texts.send(text.into()).expect("a sender");
        let (stored, arrived) = self.arrivals.recv_timeout(PATIENCE).expect("a receiver");
        assert_eq!(arrived, text);
        stored - self.starts.recv().expect("a sender")
    }
}

struct End {
    socket: UdpSocket,
    store: Connection,
}

impl End {
    fn on(host: &Host) -> Self {
        let address = (host.link().address(), 0);
        let socket = host.enter(|| UdpSocket::bind(address)).expect("a socket");
        let store = Connection::open(host.path("disk/floor.db")).expect("a database");
        let schema =
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE mail (body)";
        store.execute_batch(schema).expect("a database");
        (0..WARM_UP).for_each(|_| commit(&store, ""));
        Self { socket, store }
    }

    /// On one thread, so that nothing is handed from one to another.
    fn run(
        self,
        server: Option<ServerConfig>,
        work: impl AsyncFnOnce(&Endpoint, &Connection) -> Option<()> + Send + 'static,
    ) {
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.expect("a runtime").block_on(async {
                let config = EndpointConfig::default();
                let endpoint = Endpoint::new(config, server, self.socket, Arc::new(TokioRuntime));
                work(&endpoint.expect("an endpoint"), &self.store).await
            })
        });
    }
}

fn commit(store: &Connection, text: &str) {
    let mut insert = store.prepare_cached("INSERT INTO mail VALUES (?)").expect("a statement");
    insert.execute([text]).expect("a disk");
}
