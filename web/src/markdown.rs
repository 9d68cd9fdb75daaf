//! Markdown as a tree that the page builds element by element, so that no text is ever parsed as
//! markup. Every tag and attribute name comes from this file.

use linkify::{LinkFinder, LinkKind};
use pulldown_cmark::{Alignment, Event, LinkType, Options, Parser, Tag};
use serde::Serialize;

/// Past any of these, a text is shown as it was written.
const LONGEST: usize = 128 << 10;
const MOST_EVENTS: usize = 20_000;
const DEEPEST: usize = 32;

const HEADINGS: [&str; 6] = ["h1", "h2", "h3", "h4", "h5", "h6"];
const SCHEMES: [&str; 3] = ["http://", "https://", "mailto:"];

#[derive(Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Default, Serialize)]
pub struct Element {
    tag: &'static str,
    #[serde(flatten)]
    attribute: Option<Attribute>,
    children: Vec<Node>,
    /// The target of a link that may not be one, to follow its text.
    #[serde(skip)]
    refused: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Attribute {
    Href(String),
    Start(u64),
    Class(&'static str),
}

impl Element {
    fn new(tag: &'static str) -> Self {
        Self { tag, ..Self::default() }
    }

    fn with(self, attribute: Attribute) -> Self {
        Self { attribute: Some(attribute), ..self }
    }

    fn push(&mut self, child: Self) {
        self.children.push(Node::Element(child));
    }

    fn write(&mut self, text: &str) {
        match self.children.last_mut() {
            Some(Node::Text(before)) => before.push_str(text),
            _ => self.children.push(Node::Text(text.into())),
        }
    }

    fn close(mut self) -> Self {
        match (self.refused.take(), &self.children[..]) {
            (Some(target), []) => self.write(&target),
            (Some(target), [Node::Text(text)]) if *text == target => {}
            (Some(target), _) if !target.is_empty() => self.write(&format!(" ({target})")),
            _ => {}
        }
        self
    }

    /// Links the addresses in its text, other than in code and in what was written as a link.
    fn link_addresses(&mut self, finder: &LinkFinder) {
        if matches!(self.tag, "a" | "span" | "code" | "pre") {
            return;
        }
        for child in std::mem::take(&mut self.children) {
            match child {
                Node::Element(mut inner) => {
                    inner.link_addresses(finder);
                    self.push(inner);
                }
                Node::Text(text) => {
                    for span in finder.spans(&text) {
                        let text = span.as_str();
                        if span.kind().is_some() && may_link(text) {
                            let children = vec![Node::Text(text.into())];
                            self.push(Self { children, ..link(text.into()) });
                        } else {
                            self.write(text);
                        }
                    }
                }
            }
        }
    }
}

pub fn parse(text: &str) -> Option<Vec<Node>> {
    if text.len() > LONGEST {
        return None;
    }
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut current, mut parents, mut columns) =
        (Element::default(), Vec::<Element>::new(), Vec::new());
    for (count, event) in Parser::new_ext(text.trim_start_matches('\u{feff}'), options).enumerate()
    {
        if count >= MOST_EVENTS || parents.len() > DEEPEST {
            return None;
        }
        match event {
            Event::Start(tag) => {
                let child = element(tag, &current, &mut columns);
                parents.push(std::mem::replace(&mut current, child));
            }
            Event::End(_) => {
                let child = std::mem::replace(&mut current, parents.pop()?);
                current.push(child.close());
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => current.write(&text),
            Event::Code(text) => {
                let children = vec![Node::Text(text.into_string())];
                current.push(Element { children, ..Element::new("code") });
            }
            // In a message, a new line is meant as one.
            Event::SoftBreak | Event::HardBreak => current.push(Element::new("br")),
            Event::Rule => current.push(Element::new("hr")),
            Event::TaskListMarker(done) => {
                let item =
                    [&mut current].into_iter().chain(parents.last_mut()).find(|it| it.tag == "li");
                item?.attribute = Some(Attribute::Class(if done { "done" } else { "todo" }));
            }
            _ => {}
        }
    }
    current.link_addresses(LinkFinder::new().kinds(&[LinkKind::Url]));
    Some(current.children)
}

/// `columns` are those of the table that was opened last.
fn element(tag: Tag, parent: &Element, columns: &mut Vec<Alignment>) -> Element {
    match tag {
        Tag::Paragraph => Element::new("p"),
        Tag::HtmlBlock => Element::new("p").with(Attribute::Class("verbatim")),
        Tag::Heading { level, .. } => Element::new(HEADINGS[level as usize - 1]),
        Tag::BlockQuote(_) => Element::new("blockquote"),
        Tag::CodeBlock(_) => Element::new("pre"),
        Tag::List(None) => Element::new("ul"),
        Tag::List(Some(start)) => Element::new("ol").with(Attribute::Start(start)),
        Tag::Item => Element::new("li"),
        Tag::Emphasis => Element::new("em"),
        Tag::Strong => Element::new("strong"),
        Tag::Strikethrough => Element::new("del"),
        Tag::Table(alignments) => {
            *columns = alignments;
            Element::new("table")
        }
        Tag::TableHead | Tag::TableRow => Element::new("tr"),
        Tag::TableCell => match columns.get(parent.children.len()) {
            Some(Alignment::Center) => Element::new("td").with(Attribute::Class("centre")),
            Some(Alignment::Right) => Element::new("td").with(Attribute::Class("right")),
            _ => Element::new("td"),
        },
        Tag::Link { link_type: LinkType::Email, dest_url, .. } => {
            link(format!("mailto:{dest_url}"))
        }
        // To load an image would tell its server who is reading.
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => link(dest_url.into_string()),
        _ => Element::new("span"),
    }
}

fn may_link(address: &str) -> bool {
    let lower = address.to_ascii_lowercase();
    SCHEMES.iter().any(|scheme| lower.starts_with(scheme))
}

fn link(address: String) -> Element {
    match may_link(&address) {
        true => Element::new("a").with(Attribute::Href(address)),
        false => Element { refused: Some(address), ..Element::new("span") },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn tree(text: &str) -> Value {
        json!(super::parse(text))
    }

    fn inline(text: &str) -> Value {
        tree(text)[0]["children"].take()
    }

    #[test]
    fn markup_stays_text() {
        for text in ["a <img src=x onerror=alert(1)> b", "<script>alert(1)</script>"] {
            assert_eq!(inline(text), json!([text]));
        }
    }

    #[test]
    fn only_the_web_and_mail_are_linked_and_no_image_loads() {
        for address in
            ["javascript:alert(1)", "JAVA&#83;CRIPT:x", "data:text/html,x", "/api", "//a"]
        {
            let text = format!("x ({})", address.replace("&#83;", "S"));
            let expected = json!([{ "tag": "span", "children": [text] }]);
            assert_eq!(inline(&format!("[x]({address})")), expected, "{address}");
        }
        let expected = json!([{ "tag": "a", "href": "https://example.org/a", "children": ["x"] }]);
        assert_eq!(inline("![x](https://example.org/a)"), expected);
    }

    #[test]
    fn a_bare_web_address_is_linked_but_not_in_code() {
        let address = "https://example.org/a_b_c?d=1&e";
        let link = json!({ "tag": "a", "href": address, "children": [address] });
        let text = format!("see ({address}), not ftp://example.org");
        assert_eq!(inline(&text), json!(["see (", link, "), not ftp://example.org"]));
        assert_eq!(inline(&format!("<{address}>")), json!([link]));
        assert_eq!(inline(&format!("`{address}`"))[0]["children"], json!([address]));
    }

    #[test]
    fn lists_and_tables_keep_their_numbers_ticks_and_alignment() {
        assert_eq!(tree("3. a")[0]["start"], 3);
        for list in ["- [x] a\n- [ ] b", "- [x] a\n\n- [ ] b"] {
            assert_eq!([&inline(list)[0]["class"], &inline(list)[1]["class"]], ["done", "todo"]);
        }
        let row = &inline("a|b\n-|-:\n1|2")[1]["children"];
        assert_eq!([&row[0]["class"], &row[1]["class"]], [&Value::Null, &json!("right")]);
    }

    #[test]
    fn a_bom_and_crlf_change_nothing() {
        assert_eq!(tree("\u{feff}# a\r\n\r\nb\r\nc\r\n"), tree("# a\n\nb\nc\n"));
    }

    #[test]
    fn what_would_stall_a_page_has_no_tree() {
        for text in [">".repeat(1_000), "*a* ".repeat(10_000), "a".repeat(200_000)] {
            assert_eq!(tree(&text), Value::Null);
        }
    }
}
