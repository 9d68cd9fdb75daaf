//! What every tool is given for one call, and its ways to reach the node.

use std::sync::{Arc, LazyLock, Mutex};

use rmcp::handler::server::router::tool::ToolRouter;
use tabmesh_protocol::{Call, Code, Result};
use tokio::sync::{OwnedMutexGuard, watch};

use super::{connection::Connection, lock, retries::Key, said};
use crate::{
    context::{Context, fresh_key},
    wiring::Wiring,
};

/// Tries of one call, when the node goes away under it.
const ATTEMPTS: usize = 3;

pub struct Tools {
    pub cx: Context,
    pub wiring: Wiring,
    /// For a tool that sends a message, or adds a task or a note.
    pub key: Option<Key>,
    /// Later calls wait for it, so calls made together reach the node in their order.
    pub turn: Mutex<Option<OwnedMutexGuard<()>>>,
    pub doing: watch::Sender<String>,
}

impl Tools {
    pub fn router() -> &'static ToolRouter<Self> {
        static ROUTER: LazyLock<ToolRouter<Tools>> = LazyLock::new(|| {
            Tools::mail_tools() + Tools::code_tools() + Tools::work_tools() + Tools::pane_tools()
        });
        &ROUTER
    }

    pub async fn take_turn(&self, queue: Arc<tokio::sync::Mutex<()>>) {
        let turn = queue.lock_owned().await;
        *lock(&self.turn) = Some(turn);
        self.report("waiting for the node");
    }

    /// For the long part of a call on which no later one can depend.
    pub fn let_others_pass(&self) {
        lock(&self.turn).take();
    }

    pub fn report(&self, doing: impl Into<String>) {
        self.doing.send_replace(doing.into());
    }

    pub async fn call<C: Call + Clone>(&self, call: C) -> Result<C::Reply, String> {
        self.repeat(call).await.map_err(said)
    }

    /// Each request has its own connection, so a restart between two costs nothing, and a key, so
    /// a restart during one cannot double it.
    pub async fn repeat<C: Call + Clone>(&self, call: C) -> Result<C::Reply> {
        self.repeat_with(call, fresh_key()).await
    }

    /// For a request that adds something, which the model's own retry must not double either.
    pub async fn add<C: Call + Clone>(&self, call: C) -> Result<C::Reply, String> {
        let key = self.key.as_ref().map_or_else(fresh_key, |key| key.text.clone());
        self.repeat_with(call, key).await.map_err(said)
    }

    async fn repeat_with<C: Call + Clone>(&self, call: C, key: String) -> Result<C::Reply> {
        for _ in 1..ATTEMPTS {
            match self.attempt(call.clone(), Some(key.clone())).await {
                Err(error) if error.code == Code::NodeDown => {}
                result => return result,
            }
        }
        self.attempt(call, Some(key)).await
    }

    /// For a request that takes no key, and that a repeat could double.
    pub async fn once<C: Call>(&self, call: C) -> Result<C::Reply, String> {
        self.attempt(call, None).await.map_err(said)
    }

    /// For a request that is answered by a stream.
    pub async fn each<C: Call>(&self, call: C, mut take: impl FnMut(C::Reply)) -> Result<()> {
        let mut connection = Connection::open(&self.cx, &self.wiring, call, None).await?;
        while let Some(item) = connection.item::<C>().await? {
            take(item);
        }
        Ok(())
    }

    async fn attempt<C: Call>(&self, call: C, key: Option<String>) -> Result<C::Reply> {
        Connection::open(&self.cx, &self.wiring, call, key).await?.reply::<C>().await
    }
}
