//! The page's files, which are part of the binary.

use axum::{
    extract::Path,
    http::{HeaderMap, StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use data_encoding::HEXLOWER;
use include_dir::{Dir, include_dir};
use sha2::{Digest, Sha256};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets");
const PAGE: &str = include_str!("../index.html");
const INSTALLABLE: &str = r#"
    <link rel="manifest" href="/manifest.json">
    <link rel="apple-touch-icon" href="/icons/maskable-512.png">"#;

pub fn page() -> Html<&'static str> {
    Html(PAGE)
}

/// Only a paired device may install the page, since any other is admitted for one run.
pub fn installable_page() -> Html<String> {
    Html(PAGE.replacen("</title>", &format!("</title>{INSTALLABLE}"), 1))
}

/// The one script that has to stand in the page itself.
pub fn import_map() -> &'static str {
    let rest = PAGE.split_once(r#"<script type="importmap">"#).map(|(_, rest)| rest);
    rest.and_then(|rest| rest.split_once("</script>")).expect("the page has an import map").0
}

/// A browser may keep a file, which spares a phone most of a megabyte, but must ask before each use.
pub async fn file(Path(path): Path<String>, asked: HeaderMap) -> Response {
    let Some(file) = FILES.get_file(&path) else { return StatusCode::NOT_FOUND.into_response() };
    let kind = match path.rsplit('.').next() {
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        Some("json") => "application/json",
        _ => "text/plain; charset=utf-8",
    };
    let hash = HEXLOWER.encode(&Sha256::digest(file.contents())[..16]);
    // A proxy that compresses may have added to the tag.
    let kept = asked.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
    let is_kept = kept.is_some_and(|tags| tags.contains(&hash));
    let caching =
        [(header::ETAG, format!("\"{hash}\"")), (header::CACHE_CONTROL, "no-cache".into())];
    match is_kept {
        true => (StatusCode::NOT_MODIFIED, caching).into_response(),
        false => (caching, [(header::CONTENT_TYPE, kind)], file.contents()).into_response(),
    }
}
