//! The page's files, which are part of the binary.

use axum::{
    extract::Path,
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use include_dir::{Dir, include_dir};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets");
const PAGE: &str = include_str!("../index.html");

pub fn page() -> Html<&'static str> {
    Html(PAGE)
}

/// The one script that has to stand in the page itself.
pub fn import_map() -> &'static str {
    let rest = PAGE.split_once(r#"<script type="importmap">"#).map(|(_, rest)| rest);
    rest.and_then(|rest| rest.split_once("</script>")).expect("the page has an import map").0
}

pub async fn file(Path(path): Path<String>) -> Response {
    let Some(file) = FILES.get_file(&path) else { return StatusCode::NOT_FOUND.into_response() };
    let kind = match path.rsplit('.').next() {
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, kind)], file.contents()).into_response()
}
