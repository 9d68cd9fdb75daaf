//! Web Push (RFC 8030), for what needs a person while no page is open.

mod encryption;
mod ledger;
mod notices;
mod notifier;
mod subscription;
mod vapid;

use std::{error::Error as _, iter, sync::OnceLock, time::Duration};

use reqwest::{Client, StatusCode, header, redirect};
use serde_json::json;
use tabmesh_protocol::Error;

use self::notices::Notice;
pub use self::{
    notices::fingerprint, notifier::Notifier, subscription::Subscription, vapid::Vapid,
};

const PATIENCE: Duration = Duration::from_secs(20);
/// How long a push service keeps a notice for a device that is off.
const KEPT_SECONDS: u32 = 86_400;

pub struct Pusher {
    vapid: Vapid,
    /// Made for the first push, since a machine that sends none needs no CA certificates.
    client: OnceLock<Client>,
}

struct Failure {
    error: Error,
    /// The subscription has ended for good.
    is_gone: bool,
    retry_after: Duration,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, is_gone: false, retry_after: Duration::ZERO }
    }
}

impl Pusher {
    pub fn new(vapid: Vapid) -> Self {
        Self { vapid, client: OnceLock::new() }
    }

    pub fn public_key(&self) -> String {
        self.vapid.public_key()
    }

    async fn push(&self, to: &Subscription, notice: &Notice) -> Result<(), Failure> {
        let (url, body) = (to.url()?, to.encrypt(json!(notice).to_string().as_bytes())?);
        let failed = |cause: String| {
            let hint = "check that the machine which runs `tabmesh web` reaches that host, directly \
                or by HTTPS_PROXY, and that its clock is right";
            Error::cannot(format_args!("push to {}", to.service()), cause, hint)
        };
        let request = (self.client()?.post(url.clone()))
            .header(header::AUTHORIZATION, self.vapid.authorize(&url))
            .header(header::CONTENT_ENCODING, "aes128gcm")
            .header(header::CONTENT_TYPE, "application/octet-stream")
            .header("ttl", KEPT_SECONDS)
            .header("urgency", "high");
        let response = request.body(body).send().await.map_err(|it| failed(root_cause(it)))?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let seconds = response.headers().get(header::RETRY_AFTER);
        let seconds = seconds.and_then(|it| it.to_str().ok()?.parse().ok());
        Err(Failure {
            error: failed(format!("it answered {status}")),
            is_gone: matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE),
            retry_after: Duration::from_secs(seconds.unwrap_or(0)),
        })
    }

    fn client(&self) -> Result<&Client, Error> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        // It fails only if this has been done already.
        #[expect(
            deprecated,
            reason = "the links use ring too, and its successor is a second library"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // Pushes are hours apart, and a connection that has died meanwhile would hold one up.
        let client = Client::builder().pool_max_idle_per_host(0).timeout(PATIENCE);
        let client = client.https_only(true).redirect(redirect::Policy::none()).build();
        let client = client.map_err(|it| {
            Error::cannot("set up HTTPS", root_cause(it), "install this system's CA certificates")
        })?;
        Ok(self.client.get_or_init(|| client))
    }
}

/// Without the endpoint, which is a secret.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let root = iter::successors(error.source(), |&it| it.source()).last();
    root.map_or_else(|| error.to_string(), ToString::to_string)
}
