//! What keeps other sites out, and what every response forbids the browser.

use std::sync::LazyLock;

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use data_encoding::BASE64;
use sha2::{Digest, Sha256};

use crate::assets;

/// Names that no site can point at itself. The port is free, since a tunnel may change it.
const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

const FIXED: [(&str, &str); 6] = [
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// With trusted types required and none allowed, the page cannot turn a string into markup.
static POLICY: LazyLock<HeaderValue> = LazyLock::new(|| {
    let import_map = BASE64.encode(&Sha256::digest(assets::import_map()));
    let policy = format!(
        "default-src 'none'; script-src 'self' 'sha256-{import_map}'; style-src 'self'; \
         img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    );
    policy.try_into().expect("the policy is ASCII")
});

pub async fn guard(request: Request, next: Next) -> Response {
    let mut response = match check(&request) {
        Ok(()) => next.run(request).await,
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
    };
    let headers = response.headers_mut();
    headers.entry(header::CONTENT_SECURITY_POLICY).or_insert_with(|| POLICY.clone());
    for (name, value) in FIXED {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The server as the browser names it, if that is a loopback name.
pub fn host(headers: &HeaderMap) -> Option<Authority> {
    let host = Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()?;
    let is_loopback = LOOPBACK.iter().any(|name| name.eq_ignore_ascii_case(host.host()));
    (is_loopback && !host.as_str().contains('@')).then_some(host)
}

fn check(request: &Request) -> Result<(), &'static str> {
    let headers = request.headers();
    let host = host(headers).ok_or("tabmesh answers only to 127.0.0.1 and localhost.\n")?;
    let is_own = match headers.get(header::ORIGIN) {
        Some(origin) => *origin == format!("http://{host}"),
        // A browser leaves it out only when it reads.
        None => request.method().is_safe() && !headers.contains_key(header::UPGRADE),
    };
    is_own.then_some(()).ok_or("tabmesh answers only its own page.\n")
}
