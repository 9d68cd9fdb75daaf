//! The channel between tasks and the thread that steps the hub.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use serde::de::DeserializeOwned;
use tabmesh_protocol::{Call, Code, Envelope, Error, Result};
use tokio::sync::{mpsc, oneshot};

use crate::{
    hub::{ClientId, Input, Origin, Response, code_job::Step},
    mutex::lock,
};

/// Inputs that may wait for the hub. A task that finds no room waits, and so does its client.
const QUEUE: usize = 1_024;

/// The tasks' end.
#[derive(Clone)]
pub struct HubHandle {
    inputs: mpsc::Sender<Input>,
    next_client: Arc<AtomicU64>,
    pending: Pending,
}

/// The hub's end.
pub struct Inbox {
    inputs: mpsc::Receiver<Input>,
    pending: Pending,
}

/// The requests that have no response yet.
type Pending = Arc<Mutex<HashMap<ClientId, oneshot::Sender<Response>>>>;

pub fn channel() -> (HubHandle, Inbox) {
    let ((sender, receiver), pending) = (mpsc::channel(QUEUE), Pending::default());
    let handle =
        HubHandle { inputs: sender, next_client: Arc::default(), pending: pending.clone() };
    (handle, Inbox { inputs: receiver, pending })
}

impl HubHandle {
    pub async fn tell(&self, input: Input) {
        // It fails only when the node is ending.
        let _ = self.inputs.send(input).await;
    }

    /// `T` is what the step says that it gives.
    pub async fn step<T: DeserializeOwned>(&self, step: Step) -> Result<T> {
        self.reply(|client| Input::Step { client, step: Box::new(step) }).await
    }

    /// Makes a request as the operator, for a caller that has been admitted already.
    pub async fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        let (origin, envelope) = (Origin::Local(None), Box::new(Envelope::new(call)));
        self.reply(|client| Input::Request { client, origin, envelope }).await
    }

    async fn reply<T: DeserializeOwned>(&self, input: impl FnOnce(ClientId) -> Input) -> Result<T> {
        let ending =
            || Error::new(Code::NodeDown, "the node is ending", "try again once it is back");
        match self.ask(input, std::future::pending()).await {
            Some(Response::Reply(reply)) => serde_json::from_value(reply?).map_err(|_| ending()),
            _ => Err(ending()),
        }
    }

    /// The hub's response, unless `gone` comes first.
    pub async fn ask(
        &self,
        input: impl FnOnce(ClientId) -> Input,
        gone: impl Future<Output = ()>,
    ) -> Option<Response> {
        let client = ClientId(self.next_client.fetch_add(1, Ordering::Relaxed));
        let (sender, response) = oneshot::channel();
        lock(&self.pending).insert(client, sender);
        self.tell(input(client)).await;
        tokio::select! {
            biased;
            response = response => response.ok(),
            () = gone => {
                lock(&self.pending).remove(&client);
                self.tell(Input::ClientGone(client)).await;
                None
            }
        }
    }
}

impl Inbox {
    pub async fn recv(&mut self) -> Option<Input> {
        self.inputs.recv().await
    }

    /// The inputs that are waiting already.
    pub fn drain(&mut self) -> impl Iterator<Item = Input> {
        std::iter::from_fn(|| self.inputs.try_recv().ok())
    }

    pub fn respond(&self, client: ClientId, response: Response) {
        if let Some(sender) = lock(&self.pending).remove(&client) {
            let _ = sender.send(response);
        }
    }
}
